"""Work that an operator asks for: compaction, purges, imports, rebuilds, backups and checking one URL."""
