"""What shards send each other. Their coordinator is in daemon/shards/."""
