"""Index documents, the writers that take them, and search."""
