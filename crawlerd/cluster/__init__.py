"""Shards: the engine many times over, on Ray. Only `ray_nodes` and `ray_start` import it."""
