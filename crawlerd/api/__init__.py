"""The Python API: running a crawl, and reading and steering one. `crawlerd/__init__.py` has its public names."""
