"""How a sharded crawl carries out an operation: which shards get it, and how their answers become one.

Each operation names its route in table.py, and daemon/shards/routing/shard_calls.py follows it.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, TypeVar

from msgspec.structs import replace

from crawlerd.model.results import Activity, Housekeeping, Row, SegmentSummary

T = TypeVar("T")
Merge = Callable[[list[Any]], Any]  # It takes the answers in the order of the shards.


def first(answers: list[T]) -> T:
    return answers[0]


def joined(answers: list[list[T]]) -> list[T]:
    return [item for answer in answers for item in answer]


def distinct(answers: list[list[T]]) -> list[T]:
    return list(dict.fromkeys(joined(answers)))


def united(answers: list[dict[str, T]]) -> dict[str, T]:
    return {key: value for answer in answers for key, value in answer.items()}


def summed(counts: Iterable[Mapping[str, Any]]) -> Row:
    total: Counter[str] = Counter()
    for each in counts:
        total.update(each)
    return dict(total)


def all_activity(answers: list[Activity]) -> Activity:
    errors = sorted(joined([each.errors for each in answers]), key=lambda error: error.at, reverse=True)
    shown = max((len(each.errors) for each in answers), default=0)
    return Activity(joined([each.hosts for each in answers]), errors[:shown])


def all_segments(answers: list[list[SegmentSummary]]) -> list[SegmentSummary]:
    segments = (replace(segment, shard=shard) for shard, own in enumerate(answers) for segment in own)
    return sorted(segments, key=lambda segment: segment.name[:14])  # A name starts with its time.


def all_housekeeping(answers: list[Housekeeping]) -> Housekeeping:
    doing = next((f"shard {shard}: {each.doing}" for shard, each in enumerate(answers) if not each.done), "")
    return Housekeeping(not doing, doing, sum(each.bytes for each in answers))


@dataclass(frozen=True)
class ByUrl:
    """The shard that owns the URL in this field gets the operation."""

    field: str = "url"


@dataclass(frozen=True)
class ByHost:
    """The shard that owns the host in this field gets the operation."""

    field: str


@dataclass(frozen=True)
class Split:
    """This field is a list, and each shard gets the items whose URLs it owns."""

    field: str
    merge: Merge
    url_of: Callable[[Any], str] = str
    is_normalised: bool = True  # Whether the URLs are spelt as the crawl stores them.


@dataclass(frozen=True)
class ToAll:
    merge: Merge = first
    skips_down: bool = False  # Whether to leave out the shards that are down, in place of failing.
    cursors: tuple[str, ...] = ()  # The fields that hold an export's cursor. Each shard gets its own part.


@dataclass(frozen=True)
class InTurn:
    """One shard after another gets the operation, as its `after` moves on. The answer has an `after` too."""

    cursors: tuple[str, ...] = ()  # As in `ToAll`.


class Special(Enum):
    STEPS = auto()  # A function in daemon/shards/routing/router.py asks the shards in several steps.
    ONE = auto()  # The shard that the request names gets it. A request that names none is refused.
    WHOLE = auto()  # The coordinator answers for the whole crawl.


Route = ByUrl | ByHost | Split | ToAll | InTurn | Special
