"""The parts of a benchmark that has several, or that runs one in a process of its own."""
