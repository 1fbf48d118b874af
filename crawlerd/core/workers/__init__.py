"""Runs in the parse worker processes, apart from `pool`, which starts and feeds them from the event loop."""
