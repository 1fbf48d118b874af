"""Benchmarks and conformance checks. Run one as `python -m benchmarks.NAME`."""
