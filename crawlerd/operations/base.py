"""What an operation is. The operations themselves are in table.py.

An operation is a struct of arguments. Its base class says where it runs and what it answers with:

    Read[R]      on any thread, against what is committed; it needs no daemon
    Write[R]     on the update thread, and is committed when it answers; it needs no daemon
    Job[R]       on the event loop of a running engine
    Control[R]   on the event loop of a daemon, whatever state that is in
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol, Self, TypeVar, get_args

import msgspec
from msgspec import Struct

from crawlerd.model.errors import UsageError
from crawlerd.model.results import Row
from crawlerd.operations.routes import Route

if TYPE_CHECKING:
    from crawlerd.operations.jobs import Jobs
    from crawlerd.operations.read import Reads
    from crawlerd.operations.write import Writes

R = TypeVar("R")


class UnknownOperation(UsageError):
    pass


class Operation(Struct, Generic[R], frozen=True, forbid_unknown_fields=True):
    path: ClassVar[str]  # On the control socket, without the slash.
    route: ClassVar[Route]
    only_reads: ClassVar[bool] = False  # If so, GET may ask for it too.

    @classmethod
    def parse(cls, arguments: Row) -> Self:
        """Checks arguments that come from outside the program. Raises UsageError."""
        try:
            operation = msgspec.convert(arguments, cls, strict=False)
            # The stores hold MessagePack, which has no integer over 64 bits and no lone surrogate.
            msgspec.msgpack.encode(operation)
        except (msgspec.ValidationError, OverflowError, UnicodeError) as error:
            raise UsageError(f"{cls.path}: {error}") from None
        return operation

    def request(self) -> tuple[str, Row]:
        """The path and the arguments that ask the control socket for this operation."""
        return self.path, msgspec.to_builtins(self)

    def decode_answer(self, answer: bytes) -> R:
        (base,) = self.__orig_bases__  # type: ignore[attr-defined]
        (answer_type,) = get_args(base)
        decoded: R = msgspec.json.decode(answer, type=answer_type)
        return decoded


class Read(Operation[R], frozen=True):
    only_reads = True

    def run(self, reads: "Reads") -> R:
        raise NotImplementedError


class Write(Operation[R], frozen=True):
    def run(self, writes: "Writes") -> R:
        raise NotImplementedError


class Job(Operation[R], frozen=True):
    async def run(self, jobs: "Jobs") -> R:
        raise NotImplementedError


class Controls(Protocol):
    """What a `Control` may ask of a daemon."""

    async def status(self) -> Row: ...
    def settings(self) -> Row: ...
    def setting_sources(self) -> dict[str, str]: ...
    async def set_paused(self, paused: bool) -> None: ...
    async def reload(self) -> None: ...
    def stop(self) -> None: ...


class Control(Operation[R], frozen=True):
    async def run(self, daemon: Controls) -> R:
        raise NotImplementedError

    def run_offline(self, reads: "Reads") -> R:
        raise needs_daemon(self)


class Call(Protocol):
    """Has an operation carried out, wherever the crawl is."""

    def __call__(self, operation: Operation[R], /) -> Awaitable[R]: ...


async def slices(call: Call, operation: Operation[R]) -> AsyncIterator[R]:
    """Each answer to an operation that comes in slices. Both the operation and its answers have an `after`."""
    while True:
        answer = await call(operation)
        yield answer
        if (following := next_slice(operation, answer)) is None:
            return
        operation = following


def next_slice(operation: Operation[R], answer: Any) -> Operation[R] | None:
    return None if answer.after is None else msgspec.structs.replace(operation, after=answer.after)


def needs_daemon(operation: Operation[Any]) -> UsageError:
    return UsageError(f"{operation.path} needs a running daemon")


OperationType = TypeVar("OperationType", bound=type[Operation[Any]])


class Table:
    """Operations by their paths."""

    def __init__(self, inherited: Mapping[str, type[Operation[Any]]] | None = None) -> None:
        self.by_path = dict(inherited or {})

    def add(self, path: str, route: Route) -> Callable[[OperationType], OperationType]:
        def register(operation: OperationType) -> OperationType:
            operation.path = path
            operation.route = route
            self.by_path[path] = operation
            return operation

        return register

    def parse(self, path: str, arguments: Row, may_change: bool) -> Operation[Any]:
        operation = self.by_path.get(path)
        if operation is None:
            raise UnknownOperation(f"there is no operation {path[:50]!r}")
        if not (may_change or operation.only_reads):
            raise UnknownOperation(f"there is no operation {path!r} that only reads; try POST")
        return operation.parse(arguments)
