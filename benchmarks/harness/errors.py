"""How a benchmark gives up."""


class BenchmarkError(SystemExit):
    """If nothing catches it, Python prints its message, with no traceback, and exits with status 1."""
