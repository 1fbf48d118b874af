"""Runs on the event loop: host queues, robots.txt and requests. Nothing here may block or write to a store."""
