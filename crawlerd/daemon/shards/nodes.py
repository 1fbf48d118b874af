"""Where shards run. Commands that fetch nothing run them all in their own process, and need no Ray."""

import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Concatenate, ParamSpec, Protocol, TypeVar

from crawlerd.daemon.shards.shard import Handle, Shard
from crawlerd.model.errors import CrawlerdError, ShardDown
from crawlerd.store.layout import Layout

P = ParamSpec("P")
R = TypeVar("R")


class ShardLost(ShardDown):
    """The shard will not come back by itself, and must be placed again."""


@dataclass(frozen=True)
class Placement:
    handle: Handle
    node: str  # A name to show to people.
    cores: int  # The shard's share of the node's cores.


class Nodes(Protocol):
    async def place(self, root: Path, layout: Layout, indexes: list[int]) -> list[Placement]:
        """Makes a `Shard` for each index, on the node that has its directory. Raises if no node has it."""

    def close(self) -> None: ...


def raise_if_error(answer: R | CrawlerdError) -> R:
    if isinstance(answer, CrawlerdError):
        raise answer
    return answer


class _Nearby:
    def __init__(self) -> None:
        self._shard = Shard()

    async def call(
        self, method: Callable[Concatenate[Shard, P], Awaitable[R]], /, *args: P.args, **kwargs: P.kwargs
    ) -> R:
        return raise_if_error(await self._shard.answer(method, *args, **kwargs))


class ThisProcess:
    async def place(self, root: Path, layout: Layout, indexes: list[int]) -> list[Placement]:
        if layout.starts:
            layout.originals_here(root)
        cores = max(1, len(os.sched_getaffinity(0)) // layout.count)
        return [Placement(_Nearby(), "here", cores) for _ in indexes]

    def close(self) -> None:
        return
