"""Passing work between threads and event loops, and timeouts. Nothing here knows about crawling."""
