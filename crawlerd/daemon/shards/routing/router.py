"""The operations that take several steps on a sharded crawl. shard_calls.py routes all the others."""

import random
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from msgspec.structs import replace

from crawlerd.daemon.shards.routing import merge
from crawlerd.daemon.shards.routing.search import ShardedSteps
from crawlerd.daemon.shards.routing.shard_calls import Shards
from crawlerd.daemon.shards.table import GetPeerCursors, OnShard
from crawlerd.model.errors import CrawlerdError
from crawlerd.model.results import (
    Explanation,
    Injected,
    PageChange,
    Problem,
    RankProgress,
    Results,
    Row,
    Rows,
    Sites,
    Verification,
)
from crawlerd.operations import export
from crawlerd.operations import table as ops
from crawlerd.operations.base import Operation
from crawlerd.operations.routes import InTurn, Special, joined, summed

R = TypeVar("R")
Router = TypeVar("Router", bound=Callable[[Shards, Any], Any])
STEPS: dict[type[Operation[Any]], Callable[[Shards, Any], Any]] = {}
_MAX_PATH = 1000


def route(shards: Shards, operation: Operation[R]) -> R:
    """Blocks until the shards have answered."""
    answer: R
    if isinstance(operation, OnShard):
        answer = shards.one(operation.shard, operation.operation)
    elif operation.route is Special.STEPS:
        answer = STEPS[type(operation)](shards, operation)
    else:
        answer = shards.call(operation)
    return answer


def _routes(*operations: type[Operation[Any]]) -> Callable[[Router], Router]:
    def register(router: Router) -> Router:
        STEPS.update(dict.fromkeys(operations, router))
        return router

    return register


@_routes(ops.GetStatus)
def _status(shards: Shards, operation: ops.GetStatus) -> Row:
    """Without a daemon. A coordinator makes its status from the shards' heartbeats."""
    pairs = zip(shards.all(operation), shards.all(GetPeerCursors()), strict=True)
    return merge.status([status | merge.mail_status(cursors) for status, cursors in pairs])


@_routes(ops.Search, ops.Complete)
def _search(shards: Shards, operation: ops.Search | ops.Complete) -> Results | list[str]:
    return operation.run_with(ShardedSteps(shards))


@_routes(ops.ListChanges)
def _changes(shards: Shards, operation: ops.ListChanges) -> list[PageChange]:
    return sorted(joined(shards.all(operation)), key=lambda change: change.place)[: operation.limit]


@_routes(ops.ListSites)
def _sites(shards: Shards, operation: ops.ListSites) -> Sites:
    answers = shards.all(operation)
    sites = sorted(joined([each.largest for each in answers]), key=lambda site: (-site.pages, site.host))
    hosts = sum(each.hosts for each in answers)
    return Sites(hosts, sum(each.pages for each in answers), sites[: operation.limit])


@_routes(ops.Explain)
def _explain(shards: Shards, operation: ops.Explain) -> Explanation:
    shard_of = shards.partition.shard_of
    owner = shards.owner(operation.url)
    found = shards.one(owner, operation)
    sources: set[str] = set()
    with suppress(CrawlerdError):  # The owner's linkdb may still be being built.
        sources = {link.source for link in shards.one(owner, ops.ListInlinks(found.url)).rows}
    elsewhere = [source for source in sources if shard_of(source) != owner]
    if linkers := shards.call(ops.GetLinkers(found.url, elsewhere)):
        found = shards.one(owner, replace(operation, linkers=tuple(linkers)))
    # Each shard knows the path from a seed only as far back as its own pages go.
    path = found.path
    while 0 < len(path) < _MAX_PATH and shard_of(path[0]) != owner:
        owner = shard_of(path[0])
        earlier = shards.one(owner, ops.Explain(path[0])).path
        path = [url for url in earlier if url not in path] + path
    return replace(found, path=path)


@_routes(ops.ExportLinks)
def _export_links(shards: Shards, operation: ops.ExportLinks) -> Rows[Row, str]:
    page: Rows[Row, str] = shards.in_turn(InTurn(), operation)
    ends = _link_faults(shards, {row["goes_on"] for row in page.rows if "goes_on" in row})
    rows = []
    for row in page.rows:
        if (url := row.pop("goes_on", None)) is None:
            rows.append(row)
        elif fault := ends[url]:
            last = fault["redirected_to"] or url
            rows.append(row | fault | {"redirected_to": last if last != row["to"] else None})
    return Rows(rows, page.after)


def _link_faults(shards: Shards, urls: set[str], hops: int = 0) -> dict[str, Row | None]:
    """Follows redirects from shard to shard."""
    if hops > export.MAX_REDIRECTS:
        return {url: _endless_redirect(shards, url) for url in urls}
    faults = shards.call(ops.GetLinkFaults(list(urls)))
    onward = {url: fault["goes_on"] for url, fault in faults.items() if fault and "goes_on" in fault}
    if onward:
        ends = _link_faults(shards, set(onward.values()), hops + 1)
        for url, next_url in onward.items():
            end = ends[next_url]
            faults[url] = end | {"redirected_to": end["redirected_to"] or next_url} if end else None
    return faults


def _endless_redirect(shards: Shards, url: str) -> Row:
    record = shards.call(ops.GetRecord(url))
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
        counts = summed([report.counts, {"crawldb": 1}])
        reports[shard] = replace(report, ok=False, problems=[*report.problems, problem], counts=counts)
    return merge.verification(reports)


@_routes(ops.Mend)
def _mend(shards: Shards, operation: ops.Mend) -> None:
    def segments_of(shard: int) -> tuple[str, ...]:
        prefix = f"{shard}/"
        return tuple(name.removeprefix(prefix) for name in operation.segments if name.startswith(prefix))

    shards.ask({shard: replace(operation, segments=segments_of(shard)) for shard in shards.numbers})


@_routes(ops.SettleRanks)
def _settle_ranks(shards: Shards, operation: ops.SettleRanks) -> RankProgress:
    """The ranks have settled if every shard says so twice, and has received no message in between."""
    answers = shards.all(operation)
    return RankProgress(
        settled=all(each.settled for each in answers) and answers == shards.all(operation),
        nodes=sum(each.nodes for each in answers),
        backlog=sum(each.backlog for each in answers),
    )
