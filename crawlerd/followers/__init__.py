"""Runs on the update thread: what follows the change feed, namely the linkdb, LinkRank and index documents."""
