"""The operations on a crawl directory that no daemon holds."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import msgspec

from crawlerd.errors import UsageError
from crawlerd.operations.admin import Care
from crawlerd.operations.read import Reads
from crawlerd.operations.registry import bind
from crawlerd.plugins import Context
from crawlerd.settings_file import flatten
from crawlerd.store.store import Store

if TYPE_CHECKING:
    from crawlerd.update.updater import Updater


class OfflineCrawl:
    def __init__(
        self, context: Context, may_create: bool = False, before_writing: Callable[[], None] = lambda: None
    ) -> None:
        self._context, self._before_writing = context, before_writing
        if may_create:  # Wrong settings must not leave a new directory behind.
            from crawlerd.plugin_setup import check_plugins

            check_plugins(self._context)
        self._store = Store(context.directory, may_create, wait_s=0.1)
        self._reads = Reads(self._store, lambda: self._context)
        self._care = Care(self._store, lambda: self._context)
        self._updater: Updater | None = None

    def call(self, name: str, arguments: dict[str, Any]) -> Any:
        if name == "settings":
            return dict(flatten(self._context.settings))
        arguments = msgspec.to_builtins(arguments)
        operation = (
            bind(self._reads, name, arguments)
            or bind(self._care, name, arguments)
            or bind(self._writes(), name, arguments)
        )
        if operation is None:
            raise UsageError(f"there is no operation {name!r}")
        return msgspec.json.decode(msgspec.json.encode(operation()))  # Just as the socket would give it.

    def _writes(self) -> object:
        from crawlerd.operations.write import Writes

        return Writes(self.updater())

    def updater(self) -> "Updater":
        from crawlerd.plugin_setup import protocols_by_scheme
        from crawlerd.update.updater import Updater

        if self._updater is None:
            self._before_writing()
            self._updater = Updater(self._store, self._context, protocols_by_scheme(self._context))
        return self._updater

    def close(self) -> None:
        if self._updater is not None:
            self._updater.tx.close()
        self._store.close()
