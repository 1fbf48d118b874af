"""Runs on the event loop: wires fetch, parse, update and the followers together, for one set of settings."""
