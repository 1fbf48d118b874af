"""The operations on a crawl directory that no daemon holds."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

import msgspec

from crawlerd.operations.base import Control, Operation, Read, Write, needs_daemon
from crawlerd.operations.read import Reads
from crawlerd.plugins.loading import Context
from crawlerd.store.store import Store

if TYPE_CHECKING:
    from crawlerd.core.update.reducer import Reducer

R = TypeVar("R")


class OfflineCrawl:
    """Holds the directory's lock until `close`. The one thread that calls it stands in for the update thread.

    The code that writes is slow to import, so it is loaded only for a `Write`.
    """

    def __init__(
        self,
        context: Context,
        may_create: bool = False,
        before_writing: Callable[[], None] = lambda: None,
    ) -> None:
        self._context = context
        self._before_writing = before_writing
        self._store = Store(context.directory, may_create, wait_s=0.1)
        self._reads = Reads(self._store, lambda: context)
        self._reducer: Reducer | None = None

    def call(self, operation: Operation[R]) -> R:
        """The arguments are checked, and the answer passes through JSON, just as on the control socket."""
        _, arguments = operation.request()
        answer = self._run(operation.parse(arguments))
        return operation.decode_answer(msgspec.json.encode(answer))

    def _run(self, operation: Operation[R]) -> object:
        if isinstance(operation, Read):
            return operation.run(self._reads)
        if isinstance(operation, Control):
            return operation.run_offline(self._reads)
        if isinstance(operation, Write):
            from crawlerd.operations.write import Writes

            return operation.run(Writes(self.reducer()))
        raise needs_daemon(operation)

    def reducer(self) -> "Reducer":
        from crawlerd.features.wiring import open_reducer

        if self._reducer is None:
            self._before_writing()
            self._reducer = open_reducer(self._store, self._context)
        return self._reducer

    def close(self) -> None:
        if self._reducer is not None:
            self._reducer.close()
        self._store.close()
