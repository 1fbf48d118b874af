"""Where shards run. Commands that fetch nothing run them all in their own process, and need no Ray."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from crawlerd.cluster.shard import Handle, Shard
from crawlerd.errors import CrawlerdError, ShardDown
from crawlerd.store.layout import Layout


class ShardLost(ShardDown):
    """It will not come back by itself, and must be placed again."""


@dataclass(frozen=True)
class Placement:
    handle: Handle
    node: str  # For people.
    cores: int  # Its share of that node's.


class Nodes(Protocol):
    async def place(self, root: Path, layout: Layout, indexes: list[int]) -> list[Placement]:
        """A `Shard` for each, on the node that has its directory. Raises if one is nowhere."""

    def close(self) -> None: ...


def raise_if_error(answer: Any) -> Any:
    if isinstance(answer, CrawlerdError):
        raise answer
    return answer


class _Nearby:
    def __init__(self) -> None:
        self._shard = Shard()

    async def call(self, method: str, *arguments: Any) -> Any:
        return raise_if_error(await self._shard.call(method, *arguments))


class ThisProcess:
    async def place(self, root: Path, layout: Layout, indexes: list[int]) -> list[Placement]:
        if layout.starts:
            layout.originals_here(root)
        cores = max(1, len(os.sched_getaffinity(0)) // layout.count)
        return [Placement(_Nearby(), "here", cores) for _ in indexes]

    def close(self) -> None:
        return
