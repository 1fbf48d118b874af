"""The scoring chain and its built-in filters."""
