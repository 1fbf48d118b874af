"""How a command or the Python API reaches a crawl, whether or not a daemon runs, and with or without shards."""
