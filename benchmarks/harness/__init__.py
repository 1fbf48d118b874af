"""Running, measuring and reporting: what several benchmarks share."""
