"""Indexing pages, and answering queries."""
