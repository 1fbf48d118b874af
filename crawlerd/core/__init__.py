"""The core: fetch, the parse workers, update and the linkdb. It imports no feature."""
