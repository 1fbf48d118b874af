"""Keeping an operation that fails on the update thread from ending the daemon."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

from crawlerd.model.errors import CrawlerdError, Refused, describe
from crawlerd.store.level import LevelError
from crawlerd.util.work_thread import WorkThread

P = ParamSpec("P")
R = TypeVar("R")


class OperationFailed(CrawlerdError):
    """An operation broke off half way. A new engine must start from the last commit."""


async def call_guarded(update: WorkThread, work: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
    """Runs an operation's work on the update thread."""

    def attempt() -> R | Refused:
        try:
            return work(*args, **kwargs)
        except Refused as refusal:  # Nothing has changed, so the update thread can go on.
            return refusal
        except (CrawlerdError, OSError, LevelError):  # The store has failed, and recovery knows what to do.
            raise
        except Exception as error:
            raise OperationFailed(f"the operation failed: {describe(error)}") from error

    answer = await update.call(attempt)
    if isinstance(answer, Refused):
        raise answer
    return answer
