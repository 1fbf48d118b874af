"""Shards as Ray actors, each pinned to the node that has its directory."""

import asyncio
import logging
import os
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import ray
from ray.exceptions import (
    ActorDiedError,
    ActorUnavailableError,
    ActorUnschedulableError,
    RayError,
    TaskUnschedulableError,
)
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from crawlerd.daemon.shards.nodes import Placement, ShardLost, raise_if_error
from crawlerd.daemon.shards.on_ray.start import connected
from crawlerd.daemon.shards.shard import Shard
from crawlerd.daemon.tuning import tune_process
from crawlerd.model.errors import CrawlerdError, ShardDown, describe
from crawlerd.store.layout import Layout, ShardIdentity, read_identity

P = ParamSpec("P")
R = TypeVar("R")
_PROBE_TIMEOUT_S = 60.0
# Requests for other shards' robots.txt may wait long, and must not keep messages out.
_CALLS_AT_ONCE = 100_000

# What a node has in a shard's folder, and whether that is the very directory that was last started.
_Found = tuple[ShardIdentity | None, bool]


class _Actor:
    def __init__(self) -> None:
        os.environ.pop("NOTIFY_SOCKET", None)  # The coordinator speaks to systemd.
        tune_process()
        self._shard = Shard()
        logging.getLogger("crawlerd").addHandler(self._shard.log_book)
        logging.getLogger("crawlerd").propagate = False

    async def call(self, method: Callable[..., Awaitable[Any]], *args: Any, **kwargs: Any) -> Any:
        return await self._shard.answer(method, *args, **kwargs)


class _Remote:
    def __init__(self, actor: Any) -> None:
        self._actor = actor

    async def call(
        self, method: Callable[Concatenate[Shard, P], Awaitable[R]], /, *args: P.args, **kwargs: P.kwargs
    ) -> R:
        try:
            answer: R | CrawlerdError = await self._actor.call.remote(method, *args, **kwargs)
            return raise_if_error(answer)
        except ActorUnavailableError:
            raise ShardDown("its process has died, or cannot be reached") from None
        except (ActorDiedError, ActorUnschedulableError):
            raise ShardLost("its node has left the cluster, or cannot run it") from None
        except RayError as error:
            raise ShardDown(describe(error)) from None


def _identities(folders: list[Path]) -> list[_Found]:
    identities = [(read_identity(folder), folder) for folder in folders]
    return [(identity, bool(identity and identity.is_original(folder))) for identity, folder in identities]


def _on(node: dict[str, Any]) -> dict[str, Any]:
    return {"num_cpus": 0, "scheduling_strategy": NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)}


def _cores(node: dict[str, Any]) -> int:
    return int(node["Resources"].get("CPU", 0))


class RayNodes:
    def __init__(self, address: str | None) -> None:
        """With no address, it starts a Ray of its own on this machine."""
        self._held = ExitStack()
        self._held.enter_context(connected(address))
        self._is_own = address is None
        self._placed: dict[int, str] = {}

    async def place(self, root: Path, layout: Layout, indexes: list[int]) -> list[Placement]:
        nodes = [node for node in await asyncio.to_thread(ray.nodes) if node["Alive"]]
        folders = [layout.folder(root, index) for index in indexes]
        if self._is_own:  # Its one node is this machine, so no worker need be started to look.
            answers = [await asyncio.to_thread(_identities, folders) for _ in nodes]
        else:
            answers = await asyncio.gather(*(_probe(node, folders) for node in nodes))
        held_by = [(node, held) for node, held in zip(nodes, answers, strict=True) if held]
        chosen = []
        for at, index in enumerate(indexes):
            found = [(node, *held[at]) for node, held in held_by]
            # The shard has run since any copy was made, so only the original will do.
            if index in self._placed:
                found = [
                    (node, identity if original else None, original) for node, identity, original in found
                ]
            load = Counter(name for other, name in self._placed.items() if other != index)
            able = _able(found, layout, index, folders[at])
            node = min(able, key=lambda node, load=load: (load[node["NodeID"]] + 1) / max(_cores(node), 0.01))  # type: ignore[misc]
            self._placed[index] = node["NodeID"]
            chosen.append(node)
        actor = ray.remote(_Actor)
        load = Counter(self._placed.values())
        options = {"max_restarts": -1, "max_concurrency": _CALLS_AT_ONCE, "enable_task_events": False}
        return [
            Placement(
                _Remote(actor.options(**options, **_on(node)).remote()),
                f"{node['NodeManagerHostname']}/{node['NodeID'][:6]}",
                max(1, _cores(node) // load[node["NodeID"]]),
            )
            for node in chosen
        ]

    def close(self) -> None:
        self._held.close()


async def _probe(node: dict[str, Any], folders: list[Path]) -> list[_Found]:
    try:
        async with asyncio.timeout(_PROBE_TIMEOUT_S):
            identities: list[_Found] = await ray.remote(_identities).options(**_on(node)).remote(folders)
            return identities
    except TaskUnschedulableError:
        return []  # The node has just died.
    except (RayError, TimeoutError) as error:
        cause = describe(getattr(error, "cause", error))
        raise CrawlerdError(
            f"Ray's node {node['NodeManagerHostname']} cannot look for shards ({cause}); "
            "every node needs this version of crawlerd installed, and the right to read the crawl directory"
        ) from None


def _able(
    found: list[tuple[dict[str, Any], ShardIdentity | None, bool]], layout: Layout, index: int, folder: Path
) -> list[dict[str, Any]]:
    """The nodes with the latest copy of a shard; or, for a crawl that is only now being made, any."""
    copies = [
        (node, (identity.starts, original))
        for node, identity, original in found
        if identity and not layout.fault_of(identity, index)
    ]
    if copies:
        return [node for node, age in copies if age == max(age for _, age in copies)]
    if not layout.starts:
        return [node for node, _, _ in found]
    fault = layout.fault_of(next((identity for _, identity, _ in found if identity), None), index)
    nodes = "1 node" if len(found) == 1 else f"{len(found)} nodes"
    raise CrawlerdError(
        f"shard {index} ({folder}) {fault}. This Ray has {nodes}; start the one "
        "that has the shard and give --ray, or put the directory back. For one that is lost, see docs/shards.md"
    )
