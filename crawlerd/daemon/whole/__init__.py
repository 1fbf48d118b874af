"""A sharded crawl, answering as one."""
