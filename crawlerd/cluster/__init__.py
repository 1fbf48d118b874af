"""Shards: the engine many times over, each with its own hosts and its own directory."""
