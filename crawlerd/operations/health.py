"""A daemon's `status` in words. The dashboard, `status` and `top` all take their words from here."""

from typing import Literal, NamedTuple

from crawlerd.engine import scripted_pages, sessions
from crawlerd.model.results import Row

_MANY_FAILING = 0.1  # In a broad crawl some hosts are always down, and a smaller share of them is no news.
_LIMITS = {
    "politeness": "the delay between requests to one host",
    "servers": "how fast the sites answer",
    "concurrency": "the cap on requests at once (fetch.concurrency)",
    "parse": "parsing, which needs more cores",
    **scripted_pages.BOTTLENECKS,
    "generate": "choosing the next URLs, which needs a faster core or disk",
    "update": "storing the results, which needs a faster core or disk",
    "index": "indexing, which needs a faster core or disk",
    "idle": "nothing, as no URL is due",
    "paused": "the pause",
}
STATUS_WORDS = {
    "unfetched": ("Not fetched", "Known, but no page has come yet"),
    "fetched": ("Fetched", "New or changed at the last visit"),
    "notmodified": ("Unchanged", "The same as at the visit before"),
    "redir_temp": ("Redirected for now", "A temporary redirect, such as HTTP 302"),
    "redir_perm": ("Moved", "A permanent redirect, such as HTTP 301"),
    "gone": ("Gone", "Missing, refused, or failed at every try"),
    "blocked": ("Blocked", "Kept out by robots.txt, the scope or a rule"),
    "duplicate": ("Duplicate", "Another URL has the same content"),
    "orphan": ("Orphaned", "No page links to it any more"),
    "parse_failed": ("Unreadable", "Fetched, but no text could be read"),
}


class Health(NamedTuple):
    word: str  # "running", "degraded", "stalled", "paused" or "stopped".
    look: Literal["good", "warn", "bad"]
    troubles: list[str]  # Each is a short phrase, the gravest first.


def health_of(status: Row) -> Health:
    troubles = [f"shard {row['shard']} is down" for row in shards_down(status)]
    troubles += [f"the index writer {name} is failing" for name in failing_writers(status)]
    troubles += sessions.troubles_in(status)
    is_degraded = bool(troubles)
    failing = status.get("failing_hosts", 0)
    if failing:
        troubles.append("1 host is failing" if failing == 1 else f"{failing:,} hosts are failing")
        is_degraded = is_degraded or failing >= _MANY_FAILING * status.get("active_hosts", 0)
    if outages := len(status.get("outages", ())):
        troubles.append(
            "1 site seems to be in an outage"
            if outages == 1
            else f"{outages:,} sites seem to be in an outage"
        )
        is_degraded = is_degraded or outages >= _MANY_FAILING * status.get("active_hosts", 0)
    if status["state"] != "running":
        return Health(status["state"], "warn", troubles)
    if status.get("stalled"):
        return Health("stalled", "bad", troubles)
    if is_degraded:
        return Health("degraded", "warn", troubles)
    return Health("running", "good", troubles)


def shards_down(status: Row) -> list[Row]:
    return [row for row in status.get("shards", ()) if row["state"] == "down"]


def failing_writers(status: Row) -> dict[str, str]:
    """The error of each."""
    return {name: writer["error"] for name, writer in status.get("index", {}).items() if writer.get("error")}


def limit_in_words(status: Row) -> str:
    """Completes "The speed is limited by ..."."""
    if status.get("stalled") and status["limit"] in ("politeness", "servers", "idle"):
        return "failing hosts, as no other host has work"
    if status["limit"] == "idle" and shards_down(status):
        return "the shard that is down"
    if status["limit"] == "idle" and status.get("failing_urls"):
        return "the wait before failed URLs are tried again"
    return _LIMITS.get(status["limit"], str(status["limit"]))
