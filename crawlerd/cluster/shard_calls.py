"""Putting one question to the right shard, to all, or to each in turn."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from crawlerd.errors import UsageError
from crawlerd.plugins import Context
from crawlerd.urls.normalise import resolve
from crawlerd.urls.partition import Partition
from crawlerd.urls.seed_lines import with_scheme

if TYPE_CHECKING:
    from crawlerd.urls.rules import UrlRules

Row = dict[str, Any]
T = TypeVar("T")
# An operation, and its arguments by shard. It blocks, and answers by shard, or raises the first shard's error.
Ask = Callable[[str, dict[int, Row]], dict[int, Any]]


class Shards:
    def __init__(self, context: Context, partition: Partition, ask: Ask) -> None:
        self.partition, self.ask = partition, ask
        self._context = context

    @cached_property
    def _rules(self) -> "UrlRules":
        from crawlerd.urls.rules import UrlRules

        return UrlRules(self._context, None)

    def owner(self, text: str) -> int:
        """Of a URL as typed. One that is no URL goes to the first shard, which says what is wrong with it."""
        for spell in (self._rules.normalise, resolve):
            with suppress(ValueError, IndexError):
                return self.partition.shard_of(spell(with_scheme(text) or text))
        return 0

    def by_owner(self, items: Iterable[T], url_of: Callable[[T], str]) -> dict[int, list[T]]:
        """For URLs that the crawl has spelt."""
        groups = defaultdict(list)
        for item in items:
            groups[self.partition.shard_of(url_of(item))].append(item)
        return groups

    def one(self, shard: int, operation: str, /, **arguments: Any) -> Any:
        return self.ask(operation, {shard: arguments})[shard]

    def all(self, operation: str, /, **arguments: Any) -> list[Any]:
        return list(self.ask(operation, dict.fromkeys(range(self.partition.count), arguments)).values())

    def place(self, after: object) -> tuple[int, str]:
        """A long list goes shard by shard. Its `after` is a shard's number, a space and that shard's own."""
        number, _, own = str(after or "0").partition(" ")
        if not (number.isdecimal() and len(number) < 4 and int(number) < self.partition.count):
            raise UsageError("after: in a sharded crawl it must be the `after` of the answer before")
        return int(number), own

    def next_place(self, shard: int, own: str | None) -> str | None:
        if own is not None:
            return f"{shard} {own}"
        return str(shard + 1) if shard + 1 < self.partition.count else None
