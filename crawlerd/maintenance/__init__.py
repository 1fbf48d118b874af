"""Work that an operator asks for: compaction, purges, imports, rebuilds and checking one URL."""
