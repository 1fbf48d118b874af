"""The crawl directory: crawldb, linkdb and segments."""
