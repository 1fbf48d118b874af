"""Checking that the stores of a crawl are whole, and agree."""
