"""Errors that a person can act on. The command line prints them as one line."""


class CrawlerdError(Exception):
    """The job could not be done."""

    exit_status = 1


class Refused(CrawlerdError):
    """The job was not begun, so nothing has changed."""


class UsageError(Refused):
    """The arguments or the settings are wrong."""

    exit_status = 2


class BadQuery(UsageError):
    """A search cannot be made as it was asked for. The message repeats only the query, so anyone may see it."""


class ShardDown(CrawlerdError):
    """A shard gave no answer. What it was asked may or may not have been done."""


class DamageError(CrawlerdError):
    """Stored data cannot be read back as it was written."""

    def __init__(self, message: str, segment: str = "") -> None:
        super().__init__(message)
        self.segment = segment


def describe(error: BaseException) -> str:
    """One short line for an exception that was not written for people."""
    if isinstance(error, CrawlerdError):
        return str(error)
    return " ".join(f"{type(error).__name__}: {error}".split()).removesuffix(":")[:300]
