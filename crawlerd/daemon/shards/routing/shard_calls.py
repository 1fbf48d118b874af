"""Putting an operation to the shards, by the route that it names. operations/routes.py describes the routes."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from msgspec.structs import replace

from crawlerd.model.errors import CrawlerdError, ShardDown, UsageError
from crawlerd.model.results import Rows
from crawlerd.operations.base import Operation
from crawlerd.operations.cursors import START_AFRESH
from crawlerd.operations.routes import ByHost, ByUrl, InTurn, Special, Split, ToAll
from crawlerd.operations.table import GetSettings
from crawlerd.plugins.loading import Context
from crawlerd.plugins.urls.normalise import resolve
from crawlerd.plugins.urls.partition import Partition
from crawlerd.plugins.urls.seeds.lines import with_scheme

if TYPE_CHECKING:
    from crawlerd.plugins.urls.rules import UrlRules

R = TypeVar("R")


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

    def call(self, operation: Operation[R]) -> R:
        answer: R = self._follow_route(operation)
        return answer

    def one(self, shard: int, operation: Operation[R]) -> R:
        return self.ask({shard: operation})[shard]

    def all(self, operation: Operation[R]) -> list[R]:
        return list(self.ask(dict.fromkeys(self.numbers, operation)).values())

    def _follow_route(self, operation: Operation[Any]) -> Any:
        match route := operation.route:
            case ByUrl():
                return self.one(self.owner(getattr(operation, route.field)), operation)
            case ByHost():
                return self.one(self.partition.shard_of_host(getattr(operation, route.field)), operation)
            case Split():
                return self._split(route, operation)
            case ToAll():
                return self._to_all(route, operation)
            case InTurn():
                return self.in_turn(route, operation)
            case Special.WHOLE:  # A coordinator answers these itself. Without one, any shard will do.
                return self.one(0, operation)
        raise UsageError(f"{operation.path} is for one shard at a time; give `shard`")

    def _split(self, route: Split, operation: Operation[Any]) -> Any:
        owner_of = self.partition.shard_of if route.is_normalised else self.owner
        groups = defaultdict(list)
        for item in getattr(operation, route.field):
            try:
                groups[owner_of(route.url_of(item))].append(item)
            except IndexError:
                raise UsageError(f"{route.field}: it has something that is no URL") from None
        parts = {shard: replace(operation, **{route.field: own}) for shard, own in groups.items()}
        return route.merge(list(self.ask(parts).values()))

    def _to_all(self, route: ToAll, operation: Operation[Any]) -> Any:
        parts = {shard: self._with_own_cursors(shard, route, operation) for shard in self.numbers}
        if not route.skips_down:
            return route.merge(list(self.ask(parts).values()))
        answers = []
        for shard, part in parts.items():
            with suppress(ShardDown):
                answers.append(self.one(shard, part))
        return route.merge(answers)

    def in_turn(self, route: InTurn, operation: Any) -> Any:
        """The `after` of a sharded crawl is a shard's number, a space and that shard's own `after`."""
        number, _, own_after = (operation.after or "0").partition(" ")
        if number not in map(str, self.numbers):
            raise UsageError("after: in a sharded crawl it must be the `after` of the answer before")
        shard = int(number)
        skips_down = getattr(operation, "partial", False)
        if not (operation.after or skips_down):
            self.all(GetSettings())  # This fails if a shard is down, so that the list is not even begun.
        try:
            page = self.one(shard, replace(self._with_own_cursors(shard, route, operation), after=own_after))
        except ShardDown:
            if not skips_down:
                raise
            page = Rows([], None)
        if page.after is not None:
            return replace(page, after=f"{shard} {page.after}")
        return replace(page, after=str(shard + 1) if shard + 1 in self.numbers else None)

    def _with_own_cursors(self, shard: int, route: ToAll | InTurn, operation: Operation[R]) -> Operation[R]:
        """An export's cursor is those of the shards, joined by "+". Each shard refuses one that is not its own."""
        for field in route.cursors:
            if (cursor := getattr(operation, field)) is None:
                continue
            parts = cursor.split("+")
            if len(parts) != self.partition.count:
                raise CrawlerdError(
                    f"the cursor is not one of this crawl, or is from before `reshard`; {START_AFRESH}"
                )
            operation = replace(operation, **{field: parts[shard]})
        return operation
