"""Putting an operation to the right shards, and merging their answers."""
