"""The part of `status` that the crawldb's counters give, whether or not a daemon runs."""

from collections import Counter
from collections.abc import Iterable, Mapping

from crawlerd.features.outages.tables import WATCHES, outage_rows
from crawlerd.model.lifecycle import as_of
from crawlerd.model.records import Status, rfc3339
from crawlerd.model.results import Row
from crawlerd.model.states import SearchState, url_state_of
from crawlerd.plugins.urls.parts import host_of, origin_of
from crawlerd.store.crawldb import CrawlDb, Host, ListedHosts, Meta, decode_host
from crawlerd.store.host_states import failing_origins, hold_on, totals_of

_SHOWN_OUTAGES = 100


def status_on_disk(meta: Meta, crawldb: CrawlDb, now: float) -> Row:
    """No daemon has taken out of search the pages whose `unavailable_after` has passed, so they are counted anew."""
    for url in crawldb.expired(now):
        if meta.has_counted(url) and (stored := crawldb.get(url)):
            hold = hold_on(crawldb.host(host_of(url)), origin_of(url))
            for datum, step in ((stored, -1), (as_of(stored, now), 1)):
                name = "{}/{}".format(*url_state_of(datum, hold))
                meta.totals[name] = meta.totals.get(name, 0) + step
    return stored_status(meta, outage_rows(dict(WATCHES.items(crawldb))), crawldb.listed_hosts())


def stored_status(meta: Meta, outages: list[Row], listed: ListedHosts = ListedHosts()) -> Row:  # noqa: B008
    totals = Counter(meta.totals)
    urls = sum(meta.by_status.values())
    status = {
        "state": "stopped",
        "urls": urls,
        "assets": meta.assets,
        "by_status": {status.value: meta.by_status[status] for status in Status if status in meta.by_status},
        **counts_by_state(totals, urls),
        "pages_per_s": 0.0,
        "bytes_per_s": 0.0,
        "visits": meta.visits,
        "reviewing": meta.is_rescanning,
        "upgrading": meta.upgrade is not None,
        "compacting": bool(meta.compaction or meta.purge),
        "unmatched": meta.unmatched,
        "outages": outages[:_SHOWN_OUTAGES],
        "hosts": totals["hosts"],
        "due_urls": totals["due"],
        "held_up": {name: totals[name] for name in ("paused", "stuck", "unreached")},
        "failing_hosts": totals["failing_hosts"],
        "failing": [failure_row(name, decode_host(row)) for name, row in listed.failing],
        "paused_hosts": totals["paused_hosts"],
        "paused": [
            {"host": name, "due": totals_of(decode_host(row))["paused"]} for name, row in listed.paused
        ],
    }
    return status | progress_of(status)


def counts_by_state(totals: Mapping[str, int], urls: int) -> Row:
    by_state = {state.value: 0 for state in SearchState}
    by_kind = {}
    for name, count in sorted(totals.items()):
        state, _, kind = name.partition("/")
        if state in by_state and count:
            by_state[state] += count
            if kind:
                by_kind[name] = count
    if uncounted := urls - sum(by_state.values()):  # The crawl is an earlier release's. See `migration.py`.
        by_state["uncounted"] = uncounted
    return {"by_state": by_state, "by_kind": by_kind}


def progress_of(status: Row, busy_with: Iterable[object] = ()) -> Row:
    """The fields that follow from the counts, of one crawl or of all its shards.

    A site that has never answered does not keep a crawl from finishing, unless the crawl has no page at all.
    """
    by_state = status["by_state"]
    held_up = status["held_up"]
    is_idle = not (status["due_urls"] or status["reviewing"] or "uncounted" in by_state or any(busy_with))
    is_stuck = bool(held_up["stuck"] or (held_up["unreached"] and not by_state[SearchState.SEARCHABLE]))
    return {
        "untried_urls": by_state[SearchState.UNTRIED],
        "failing_urls": by_state[SearchState.FAILING],
        "stalled": is_idle and is_stuck,
        "finished": is_idle and status["urls"] > 0 and not (is_stuck or held_up["paused"]),
    }


def failure_row(name: str, host: Host) -> Row | None:
    """None if the host is not failing."""
    if not (origins := failing_origins(host)):
        return None
    failure = host.failures[origins[0]]
    totals = totals_of(host)
    is_waiting = not host.paused and any(own.is_due for own in host.states[origins[0]])
    return {
        "host": name,
        "kind": hold_on(host, origins[0]),
        "paused": host.paused,
        "unfetched": host.by_status.get(Status.UNFETCHED, 0),
        "failing_urls": counts_by_state(totals, 0)["by_state"][SearchState.FAILING],
        "stale_pages": totals[f"{SearchState.SEARCHABLE}/stale"],
        "next_try_at": rfc3339(failure.retry_at) if is_waiting else None,
        "reason": failure.reason,
    }
