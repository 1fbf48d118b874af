"""Each operation on a sharded crawl: sent to one shard, taken shard by shard, or put to all and merged.

An operation's `route` in operations/table.py says which. For `Route.CUSTOM`, a function here does the work.
"""

import random
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, assert_never

from msgspec.structs import replace

from crawlerd.daemon.shards.routing import merge
from crawlerd.daemon.shards.routing.search import ShardedSteps
from crawlerd.daemon.shards.routing.shard_calls import Shards
from crawlerd.daemon.shards.table import GetPeerCursors, OnShard
from crawlerd.model.errors import CrawlerdError, ShardDown, UsageError
from crawlerd.model.results import (
    Activity,
    Explanation,
    HostSettings,
    HostSummary,
    Housekeeping,
    Injected,
    Linker,
    Problem,
    RankProgress,
    Report,
    Results,
    Row,
    Rows,
    SegmentSummary,
    Verification,
)
from crawlerd.operations import export
from crawlerd.operations import table as ops
from crawlerd.operations.base import Operation, Route
from crawlerd.operations.cursors import START_AFRESH
from crawlerd.plugins.urls.bans import Ban

R = TypeVar("R")
Router = TypeVar("Router", bound=Callable[[Shards, Any], Any])
CUSTOM_ROUTES: dict[type[Operation[Any]], Callable[[Shards, Any], Any]] = {}
_MAX_PATH = 1000


def route(shards: Shards, operation: Operation[R]) -> R:
    """Blocks until the shards have answered."""
    answer: R = _route(shards, operation)
    return answer


def _route(shards: Shards, operation: Operation[Any]) -> Any:
    if isinstance(operation, OnShard):
        return shards.one(operation.shard, operation.operation)
    match operation.route:
        case Route.BY_URL:
            return _by_url(shards, operation)
        case Route.IN_TURN:
            return _in_turn(shards, operation)
        case Route.TO_ALL:
            return shards.all(operation)[0]
        case Route.WHOLE:  # A coordinator answers these itself. Without one, any shard will do.
            return shards.one(0, operation)
        case Route.ONE:
            raise UsageError(f"{operation.path} is for one shard at a time; give `shard`")
        case Route.CUSTOM:
            return CUSTOM_ROUTES[type(operation)](shards, operation)
        case _:
            assert_never(operation.route)


def _routes(*operations: type[Operation[Any]]) -> Callable[[Router], Router]:
    def register(router: Router) -> Router:
        CUSTOM_ROUTES.update(dict.fromkeys(operations, router))
        return router

    return register


def _by_url(shards: Shards, operation: Any) -> Any:
    return shards.one(shards.owner(operation.url), operation)


def _in_turn(shards: Shards, operation: Any) -> Any:
    """Both the operation and its answer have an `after`."""
    shard, after = shards.place(operation.after)
    if getattr(operation, "partial", False):
        return _in_turn_of_those_up(shards, operation, shard, after)
    if not operation.after:
        shards.all(ops.GetSettings())  # This fails if a shard is down, so that the list is not even begun.
    page = shards.one(shard, replace(operation, after=after))
    return replace(page, after=shards.next_place(shard, page.after))


def _in_turn_of_those_up(shards: Shards, operation: Any, shard: int, after: str) -> Any:
    try:
        page = shards.one(shard, replace(operation, after=after))
    except ShardDown:
        page = Report(0, 0, []) if isinstance(operation, ops.GetReport) else Rows([], None)
    return replace(page, after=shards.next_place(shard, page.after))


@_routes(ops.GetStatus)
def _status(shards: Shards, operation: ops.GetStatus) -> Row:
    """Without a daemon. A coordinator makes its status from the shards' heartbeats."""
    pairs = zip(shards.all(operation), shards.all(GetPeerCursors()), strict=True)
    return merge.status([status | merge.mail_status(cursors) for status, cursors in pairs])


@_routes(ops.GetActivity)
def _activity(shards: Shards, operation: ops.GetActivity) -> Activity:
    """Skips the shards that are down, since that is when `top` is wanted most."""
    answers = []
    for shard in shards.numbers:
        with suppress(ShardDown):
            answers.append(shards.one(shard, operation))
    errors = sorted(
        (error for each in answers for error in each.errors), key=lambda error: error.at, reverse=True
    )
    shown = max((len(each.errors) for each in answers), default=0)
    return Activity([host for each in answers for host in each.hosts], errors[:shown])


@_routes(ops.Spell)
def _spell(shards: Shards, operation: ops.Spell) -> str:
    return shards.one(shards.owner(operation.text), operation)


@_routes(ops.ListSegments)
def _segments(shards: Shards, operation: ops.ListSegments) -> list[SegmentSummary]:
    answers = enumerate(shards.all(operation))
    segments = (replace(segment, shard=shard) for shard, own in answers for segment in own)
    return sorted(segments, key=lambda segment: segment.name[:14])  # A name starts with its time.


@_routes(ops.Search, ops.Complete)
def _search(shards: Shards, operation: ops.Search | ops.Complete) -> Results | list[str]:
    return operation.run_with(ShardedSteps(shards))


@_routes(ops.GetLinkers)
def _linkers(shards: Shards, operation: ops.GetLinkers) -> list[Linker]:
    groups = shards.by_owner(operation.sources, shards.partition.shard_of)
    answers = shards.ask({shard: replace(operation, sources=own) for shard, own in groups.items()})
    return [linker for found in answers.values() for linker in found]


@_routes(ops.Explain)
def _explain(shards: Shards, operation: ops.Explain) -> Explanation:
    shard_of = shards.partition.shard_of
    owner = shards.owner(operation.url)
    found = shards.one(owner, operation)
    sources: set[str] = set()
    with suppress(CrawlerdError):  # The owner's linkdb may still be being built.
        sources = {link.source for link in shards.one(owner, ops.ListInlinks(found.url)).rows}
    elsewhere = [source for source in sources if shard_of(source) != owner]
    if linkers := _linkers(shards, ops.GetLinkers(found.url, elsewhere)):
        found = shards.one(owner, replace(operation, linkers=tuple(linkers)))
    # Each shard knows the path from a seed only as far back as its own pages go.
    path = found.path
    while 0 < len(path) < _MAX_PATH and shard_of(path[0]) != owner:
        owner = shard_of(path[0])
        earlier = shards.one(owner, ops.Explain(path[0])).path
        path = [url for url in earlier if url not in path] + path
    return replace(found, path=path)


def _cursors(shards: Shards, since: str) -> list[str]:
    """An export's cursor is those of the shards, joined by "+". Each shard refuses one that is not its own."""
    parts = since.split("+")
    if len(parts) != shards.partition.count:
        raise CrawlerdError(
            f"the cursor is not one of this crawl, or is from before `reshard`; {START_AFRESH}"
        )
    return parts


@_routes(ops.GetExportCursor)
def _export_cursor(shards: Shards, operation: ops.GetExportCursor) -> str:
    if operation.since is None:
        return "+".join(shards.all(operation))
    cursors = enumerate(_cursors(shards, operation.since))
    return "+".join(shards.ask({shard: ops.GetExportCursor(own) for shard, own in cursors}).values())


@_routes(ops.ExportPages, ops.ExportPurged)
def _export_changes(shards: Shards, operation: ops.ExportPages | ops.ExportPurged) -> Rows[Row, str]:
    shard, _ = shards.place(operation.after)
    if operation.since is not None:
        operation = replace(operation, since=_cursors(shards, operation.since)[shard])
    if isinstance(operation, ops.ExportPages) and operation.until is not None:
        operation = replace(operation, until=_cursors(shards, operation.until)[shard])
    page: Rows[Row, str] = _in_turn(shards, operation)
    return page


@_routes(ops.ExportLinks)
def _export_links(shards: Shards, operation: ops.ExportLinks) -> Rows[Row, str]:
    page: Rows[Row, str] = _in_turn(shards, operation)
    ends = _link_faults(
        shards, ops.GetLinkFaults(list({row["goes_on"] for row in page.rows if "goes_on" in row}))
    )
    rows = []
    for row in page.rows:
        if (url := row.pop("goes_on", None)) is None:
            rows.append(row)
        elif fault := ends[url]:
            last = fault["redirected_to"] or url
            rows.append(row | fault | {"redirected_to": last if last != row["to"] else None})
    return Rows(rows, page.after)


@_routes(ops.GetLinkFaults)
def _link_faults(shards: Shards, operation: ops.GetLinkFaults, hops: int = 0) -> dict[str, Row | None]:
    """Follows redirects from shard to shard."""
    if hops > export.MAX_REDIRECTS:
        return {url: _endless_redirect(shards, url) for url in operation.urls}
    groups = shards.by_owner(operation.urls, shards.partition.shard_of)
    answers = shards.ask({shard: ops.GetLinkFaults(urls) for shard, urls in groups.items()})
    faults = {url: fault for found in answers.values() for url, fault in found.items()}
    onward = {url: fault["goes_on"] for url, fault in faults.items() if fault and "goes_on" in fault}
    if onward:
        ends = _link_faults(shards, ops.GetLinkFaults(list(set(onward.values()))), hops + 1)
        for url, next_url in onward.items():
            end = ends[next_url]
            faults[url] = end | {"redirected_to": end["redirected_to"] or next_url} if end else None
    return faults


def _endless_redirect(shards: Shards, url: str) -> Row:
    record = route(shards, ops.GetRecord(url))
    return {
        "status": record.status.value if record else None,
        "http_status": record.http_status if record else None,
        "reason": export.ENDLESS,
        "redirected_to": None,
    }


@_routes(ops.Inject, ops.Freegen)
def _inject(shards: Shards, operation: ops.Inject | ops.Freegen) -> Injected:
    before = operation.tally or Injected()
    inject_id = before.id or random.getrandbits(48) | 1 << 48  # It is above any id that a shard gives itself.
    positions = defaultdict(list)
    for position, seed in enumerate(operation.seeds):
        positions[shards.owner(seed.url)].append(position)
    answers = shards.ask(
        {
            shard: replace(operation, seeds=[operation.seeds[at] for at in own], tally=Injected(inject_id))
            for shard, own in positions.items()
        }
    )
    tallies = [before, *answers.values()]
    return Injected(
        inject_id,
        added=sum(each.added for each in tallies),
        known=sum(each.known for each in tallies),
        updated=sum(each.updated for each in tallies),
        repeated=sum(each.repeated for each in tallies),
        refused=sorted(
            (positions[shard][at], why) for shard, each in answers.items() for at, why in each.refused
        ),
    )


@_routes(ops.Ingest)
def _ingest(shards: Shards, operation: ops.Ingest) -> dict[str, int]:
    groups = shards.by_owner(operation.captures, lambda capture: shards.owner(capture[0]))
    return merge.summed(shards.ask({shard: ops.Ingest(own) for shard, own in groups.items()}).values())


@_routes(ops.SteerHost)
def _steer_host(shards: Shards, operation: ops.SteerHost) -> HostSettings:
    return shards.one(shards.partition.shard_of_host(operation.name), operation)


@_routes(ops.GetHost)
def _host(shards: Shards, operation: ops.GetHost) -> HostSummary:
    return shards.one(shards.partition.shard_of_host(operation.name), operation)


@_routes(ops.ListBans)
def _bans(shards: Shards, operation: ops.ListBans) -> list[Ban]:
    """Lists the bans of every shard, in case one shard has missed a command."""
    return list(dict.fromkeys(ban for bans in shards.all(operation) for ban in bans))


@_routes(ops.SetBan)
def _set_ban(shards: Shards, operation: ops.SetBan) -> None:
    """Every shard must answer before any is changed. A ban is lifted on just those shards that still have it."""
    wanted = operation.ban
    holders = [
        shard
        for shard, bans in enumerate(shards.all(ops.ListBans()))
        if any((ban.kind, ban.value) == (wanted.kind, wanted.value) for ban in bans)
    ]
    shards.ask(dict.fromkeys(holders if operation.lifted and holders else shards.numbers, operation))


@_routes(ops.Verify)
def _verify(shards: Shards, operation: ops.Verify) -> Verification:
    reports = shards.all(operation)
    # The crawl may be running. Each count only grows, so the counts are read in the order in which they rise.
    taken, received, sent = (shards.all(GetPeerCursors()) for _ in range(3))
    for shard in merge.old_shards(taken, received, sent):
        report = reports[shard]
        problem = Problem("crawldb", "it is older than the rest of the crawl", None)
        counts = merge.summed([report.counts, {"crawldb": 1}])
        reports[shard] = replace(report, ok=False, problems=[*report.problems, problem], counts=counts)
    return merge.verification(reports)


@_routes(ops.Mend)
def _mend(shards: Shards, operation: ops.Mend) -> None:
    def segments_of(shard: int) -> tuple[str, ...]:
        prefix = f"{shard}/"
        return tuple(name.removeprefix(prefix) for name in operation.segments if name.startswith(prefix))

    shards.ask({shard: replace(operation, segments=segments_of(shard)) for shard in shards.numbers})


@_routes(ops.KeepHouse)
def _keep_house(shards: Shards, operation: ops.KeepHouse) -> Housekeeping:
    answers = shards.all(operation)
    doing = next((f"shard {shard}: {each.doing}" for shard, each in enumerate(answers) if not each.done), "")
    return Housekeeping(not doing, doing, sum(each.bytes for each in answers))


@_routes(ops.SettleRanks)
def _settle_ranks(shards: Shards, operation: ops.SettleRanks) -> RankProgress:
    """The ranks have settled if every shard says so twice, and has received no message in between."""
    answers = shards.all(operation)
    return RankProgress(
        settled=all(each.settled for each in answers) and answers == shards.all(operation),
        nodes=sum(each.nodes for each in answers),
        backlog=sum(each.backlog for each in answers),
    )
