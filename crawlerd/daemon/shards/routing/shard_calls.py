"""Putting one question to the right shard, to all, or to each in turn."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Protocol, TypeVar

from crawlerd.model.errors import UsageError
from crawlerd.operations.base import Operation
from crawlerd.plugins.loading import Context
from crawlerd.plugins.urls.normalise import resolve
from crawlerd.plugins.urls.partition import Partition
from crawlerd.plugins.urls.seeds.lines import with_scheme

if TYPE_CHECKING:
    from crawlerd.plugins.urls.rules import UrlRules

R = TypeVar("R")
T = TypeVar("T")


class Ask(Protocol):
    def __call__(self, operations: Mapping[int, Operation[R]], /) -> dict[int, R]:
        """Puts each operation to its shard, and blocks until all have answered. Raises the first shard's error."""


class Shards:
    """Knows which shard owns what. Its calls block, so they must not be made on an event loop."""

    def __init__(self, context: Context, partition: Partition, ask: Ask) -> None:
        self.partition = partition
        self.numbers = range(partition.count)
        self.ask = ask
        self._context = context

    @cached_property
    def _rules(self) -> "UrlRules":
        from crawlerd.plugins.urls.rules import UrlRules

        return UrlRules(self._context, None)

    def owner(self, text: str) -> int:
        """The shard of a URL as typed. Text that is no URL goes to the first shard, which says what is wrong with it."""
        for spell in (self._rules.normalise, resolve):
            with suppress(ValueError, IndexError):
                return self.partition.shard_of(spell(with_scheme(text) or text))
        return 0

    def by_owner(self, items: Iterable[T], owner_of: Callable[[T], int]) -> dict[int, list[T]]:
        groups = defaultdict(list)
        for item in items:
            groups[owner_of(item)].append(item)
        return groups

    def one(self, shard: int, operation: Operation[R]) -> R:
        return self.ask({shard: operation})[shard]

    def all(self, operation: Operation[R]) -> list[R]:
        return list(self.ask(dict.fromkeys(self.numbers, operation)).values())

    def place(self, after: str) -> tuple[int, str]:
        """A long list goes shard by shard. Its `after` is a shard's number, a space and that shard's own `after`."""
        number, _, own = (after or "0").partition(" ")
        if not (number.isdecimal() and len(number) < 4 and int(number) < self.partition.count):
            raise UsageError("after: in a sharded crawl it must be the `after` of the answer before")
        return int(number), own

    def next_place(self, shard: int, own: str | None) -> str | None:
        if own is not None:
            return f"{shard} {own}"
        return str(shard + 1) if shard + 1 < self.partition.count else None
