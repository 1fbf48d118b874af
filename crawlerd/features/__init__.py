"""One folder for each feature. The core reaches a feature only through a small protocol."""
