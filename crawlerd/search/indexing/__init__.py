"""Index documents, and the writers that take them."""
