"""Runs on the update thread, the only writer of the crawldb: inject, generate and update."""
