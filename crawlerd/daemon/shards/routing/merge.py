"""One answer from those of several shards. These are pure functions."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec.structs import replace

from crawlerd.engine.stored_status import progress_of
from crawlerd.features.login import status as logins
from crawlerd.features.webhooks import status as webhooks
from crawlerd.model.records import Status
from crawlerd.model.results import Row, Verification
from crawlerd.operations.routes import summed
from crawlerd.store.crawldb import LISTED_HOSTS, PeerCursor

_Cursors = Sequence[list[PeerCursor]]
_SUMMED = ("urls", "assets", "visits", "pages", "bytes_per_s", "in_flight", "parsing", "active_hosts")


def joined(rows: Iterable[Row], name: str) -> list[Any]:
    return [item for row in rows for item in row[name]]


def _first(rows: Iterable[Row], name: str) -> Any:
    return next((row[name] for row in rows if row.get(name)), None)


def status(rows: Sequence[Row]) -> Row:
    """Takes each shard's status. A shard that is down has its last counts, if it ever gave any."""
    states = {row["state"] for row in rows}
    by_status = summed(row["by_status"] for row in rows)
    whole: Row = {
        "state": next((state for state in ("running", "paused", "stopped") if state in states), "running"),
        "urls": 0,
        "assets": 0,
        "by_status": {each.value: by_status[each] for each in Status if each in by_status},
        "pages_per_s": round(sum(row["pages_per_s"] for row in rows), 1),
    }
    whole |= summed({name: row[name] for name in _SUMMED if name in row} for row in rows)
    whole |= {name: any(row[name] for row in rows) for name in ("reviewing", "upgrading", "compacting")}
    whole["unmatched"] = summed(row["unmatched"] for row in rows)
    whole["outages"] = [outage for row in rows for outage in row.get("outages", ())]
    whole |= logins.merged_status(rows) | webhooks.merged_status(rows)
    if whole["state"] != "stopped":
        whole |= {name: whole.get(name, 0) for name in _SUMMED} | _running_fields(rows)
    if doubt := _first(rows, "public_search"):
        whole["public_search"] = doubt
    if index := _indexes(rows):
        whole["index"] = index
    if ranks := [row["linkrank"] for row in rows if "linkrank" in row]:
        quiet = "down" not in states and not any(row.get("mail", {}).get("waiting") for row in rows)
        whole["linkrank"] = summed(ranks) | {"settled": quiet and all(each["settled"] for each in ranks)}
    whole["mail"] = {"waiting": 0, "sent": 0, "sent_bytes": 0} | summed(row.get("mail", {}) for row in rows)
    whole |= _states(rows)
    whole |= progress_of(whole, busy_with=("down" in states, whole["mail"]["waiting"]))
    whole["shards"] = [
        {"shard": index}
        | {
            name: row.get(name)
            for name in ("state", "node", "pid", "urls", "pages_per_s", "limit", "trouble")
        }
        | {"mail_waiting": row.get("mail", {}).get("waiting", 0)}
        for index, row in enumerate(rows)
    ]
    return whole


def _running_fields(rows: Sequence[Row]) -> Row:
    """The fields that only a running daemon has. The busiest shard gives each stage's `busy`."""
    up = [row for row in rows if "limit" in row]
    limits = Counter(row["limit"] for row in up if row["limit"] != "idle")
    stages = up[0]["busy"] if up else []
    estimates = [(row["time_left_s"], row["slowest_host"]) for row in up if row["time_left_s"] is not None]
    time_left_s, slowest_host = max(estimates, default=(None, None))
    return {
        "paused_because": _first(rows, "paused_because"),
        "paused_by_hand": any(row["paused_by_hand"] for row in up),
        "limit": max(limits, key=limits.__getitem__, default="idle"),
        "busy": {stage: max(row["busy"][stage] for row in up) for stage in stages},
        "filter_errors": summed(row["filter_errors"] for row in up),
        "index": {},
        "time_left_s": time_left_s,
        "slowest_host": slowest_host,
    } | summed({"pages_left": row["pages_left"]} for row in up if "pages_left" in row)


def _states(rows: Sequence[Row]) -> Row:
    counts = ("hosts", "due_urls", "failing_hosts", "paused_hosts")
    failing = sorted(joined(rows, "failing"), key=lambda host: -host["failing_urls"] - host["stale_pages"])
    paused = sorted(joined(rows, "paused"), key=lambda host: -host["due"])
    return {
        **{name: sum(row[name] for row in rows) for name in counts},
        **{name: summed(row[name] for row in rows) for name in ("by_state", "by_kind", "held_up")},
        "failing": failing[:LISTED_HOSTS],
        "paused": paused[:LISTED_HOSTS],
    }


def _indexes(rows: Sequence[Row]) -> Row:
    merged: Row = {}
    for name in dict.fromkeys(name for row in rows for name in row.get("index", ())):
        parts = [row["index"][name] for row in rows if name in row.get("index", ())]
        merged[name] = summed(
            {key: part[key] for key in ("sent", "rejected", "backlog", "done") if key in part}
            for part in parts
        )
        if "sent" in merged[name]:
            caught_up = len(parts) == len(rows) and all(part.get("caught_up") for part in parts)
            merged[name] |= {"caught_up": caught_up, "error": _first(parts, "error")}
        if "rejected" in merged[name]:
            merged[name]["rejected_example"] = _first(parts, "rejected_example")
    return merged


def summary(rows: Sequence[Row], earlier: Sequence[Row], seconds: float) -> Row:
    """`earlier` are the counts of shards that have been restarted since."""
    index = _indexes(rows)
    of_webhooks = webhooks.merged_status(rows)
    rows = [*rows, *earlier]
    whole = summed(
        {name: row.get(name, 0) for name in ("pages", "tried", "assets_fetched", "urls")} for row in rows
    )
    reasons: dict[str, Row] = {}
    for each in joined(rows, "reasons"):
        reasons.setdefault(each["reason"], each | {"count": 0})["count"] += each["count"]
    by_status = summed(row["by_status"] for row in rows)
    return whole | {
        "seconds": round(seconds, 2),
        "pages_per_s": round(whole["pages"] / seconds, 1),
        "results": summed(row["results"] for row in rows),
        "by_status": {each.value: by_status[each] for each in Status if each in by_status},
        "reasons": sorted(reasons.values(), key=lambda row: -row["count"]),
        "work_left": any(row["work_left"] for row in rows),
        "out_of_pages": all(row["out_of_pages"] for row in rows),
        "unmatched": summed(row.get("unmatched", {}) for row in rows),
        "outages": [outage for row in rows for outage in row.get("outages", ())],
        "hosts_left": joined(rows, "hosts_left"),
        "index": index,
        **of_webhooks,
    }


def verification(reports: Sequence[Verification]) -> Verification:
    """Segments are named "SHARD/NAME", as `Mend` takes them."""
    numbered = list(enumerate(reports))
    return Verification(
        ok=all(report.ok for report in reports),
        problems=[
            replace(each, problem=f"shard {index}: {each.problem}")
            for index, report in numbered
            for each in report.problems
        ],
        counts=summed(report.counts for report in reports),
        checked=summed(report.checked for report in reports),
        damaged_segments=[
            f"{index}/{name}" for index, report in numbered for name in report.damaged_segments
        ],
        notes=[f"shard {index}: {note}" for index, report in numbered for note in report.notes],
    )


def mail_status(cursors: Sequence[PeerCursor]) -> Row:
    """The `mail` field of one shard's status."""
    counts = {
        "waiting": sum(each.sent - each.taken for each in cursors),
        "sent": sum(each.sent for each in cursors),
        "sent_bytes": sum(each.sent_bytes for each in cursors),
    }
    return {"mail": counts}


def old_shards(taken: _Cursors, received: _Cursors, sent: _Cursors) -> list[int]:
    """The shards that lack messages which other shards know them to have sent or received.

    Each argument is one reading of every shard's cursors, and only the count that it is named for is used.
    """

    def cursor(reading: _Cursors, owner: int, peer: int) -> PeerCursor:
        return reading[owner][peer] if reading[owner] else PeerCursor()

    def is_behind(shard: int, other: int) -> bool:
        lacks_received = cursor(taken, other, shard).taken > cursor(received, shard, other).received
        lacks_sent = cursor(received, other, shard).received > cursor(sent, shard, other).sent
        return lacks_received or lacks_sent

    shards = range(len(sent))
    return [shard for shard in shards if any(is_behind(shard, other) for other in shards)]
