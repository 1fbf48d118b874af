"""The stages that a URL passes through."""
