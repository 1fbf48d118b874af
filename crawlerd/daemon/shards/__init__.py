"""A crawl in several shards: their coordinator, the routing of operations, and Ray."""
