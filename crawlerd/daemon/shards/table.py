"""The operations that a sharded crawl has beyond those of operations/table.py."""

from typing import TYPE_CHECKING, Any, TypeVar

from crawlerd.model.errors import UsageError
from crawlerd.model.results import Row
from crawlerd.operations.base import Operation, Read, Table
from crawlerd.operations.routes import Special, ToAll
from crawlerd.operations.table import TABLE
from crawlerd.settings.schema import Seconds
from crawlerd.store.crawldb import PeerCursor

if TYPE_CHECKING:
    from crawlerd.engine.engine import Engine
    from crawlerd.operations.read import Reads

R = TypeVar("R")
SHARDED_TABLE = Table(TABLE.by_path)


class OnShard(Operation[R], frozen=True):
    """Puts an operation to one shard alone. On the control socket, this is the operation with a `shard` argument."""

    shard: int
    operation: Operation[R]

    def request(self) -> tuple[str, Row]:
        path, arguments = self.operation.request()
        return path, arguments | {"shard": self.shard}

    def decode_answer(self, answer: bytes) -> R:
        return self.operation.decode_answer(answer)


def parse(path: str, arguments: Row, may_change: bool, shard_count: int) -> Operation[Any]:
    """A request of the control socket."""
    own = {name: value for name, value in arguments.items() if name != "shard"}
    operation = SHARDED_TABLE.parse(path, own, may_change)
    if "shard" not in arguments:
        return operation
    if operation.route is Special.WHOLE:
        raise UsageError(f"{path} is for the whole crawl, and takes no `shard`")
    if (shard := str(arguments["shard"])) not in map(str, range(shard_count)):
        raise UsageError(f"shard: it must be from 0 to {shard_count - 1}")
    return OnShard(int(shard), operation)


@SHARDED_TABLE.add("mailboxes", Special.ONE)
class GetPeerCursors(Read[list[PeerCursor]], frozen=True):
    """How many messages a shard has exchanged with each shard."""

    def run(self, reads: "Reads") -> list[PeerCursor]:
        return reads.meta().peer_cursors


class ShardJob(Operation[R], frozen=True):
    """Runs on the event loop of a shard's running engine."""

    async def run(self, engine: "Engine") -> R:
        raise NotImplementedError


@SHARDED_TABLE.add("hold_mail", ToAll())
class HoldMessages(ShardJob[None], frozen=True):
    """Has a shard receive no message for so long. While no shard receives any, snapshots of them all agree."""

    seconds: Seconds

    async def run(self, engine: "Engine") -> None:
        from crawlerd.features.shards.peers import as_shard

        await engine.update.call(as_shard(engine.stages.peers).hold, self.seconds)
