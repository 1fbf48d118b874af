"""`status` in words. The dashboard, `status` and `top` all take their words from here."""

from typing import Literal, NamedTuple

from crawlerd.engine import scripted_pages
from crawlerd.features.login import status as logins
from crawlerd.features.webhooks import status as webhooks
from crawlerd.model.results import Row, Step

_MANY_FAILING = 0.1  # In a broad crawl some hosts and URLs always fail, and a smaller share is no news.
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
RESUME = Step("To resume the crawl:", ["resume"])
STATE_WORDS = {
    "searchable": ("Searchable", "Search finds these pages"),
    "untried": ("Not tried yet", "These wait for their first visit"),
    "failing": ("Failing", "These have no page, because they or their hosts fail"),
    "left_out": ("Left out", "These give no page to search, or a rule keeps them out"),
    "other": ("Not pages", "Redirects that were followed, sitemaps, feeds and assets"),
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
    word: str  # "running", "finished", "degraded", "stalled", "paused" or "stopped".
    look: Literal["good", "warn", "bad"]
    troubles: list[str]  # Each is a short phrase, the gravest first.


def health_of(status: Row) -> Health:
    troubles = [f"shard {row['shard']} is down" for row in shards_down(status)]
    troubles += [f"the index writer {name} is failing" for name in failing_writers(status)]
    troubles += logins.troubles_in(status)
    troubles += webhooks.troubles_in(status)
    is_degraded = bool(troubles)
    for count, one, many in (
        (status["failing_hosts"], "host is failing", "hosts are failing"),
        (len(status["outages"]), "site seems to be in an outage", "sites seem to be in an outage"),
    ):
        if count:
            troubles.append(f"{count:,} {one if count == 1 else many}")
            is_many = count >= _MANY_FAILING * status.get("active_hosts", 0)
            is_degraded = is_degraded or (is_many and not status["finished"])
    # A small site may have too few URLs for its host ever to count as failing.
    unfetchable = status["failing_urls"] + status["by_kind"].get("searchable/stale", 0)
    if unfetchable and unfetchable >= _MANY_FAILING * status["urls"]:
        troubles.append(f"{unfetchable:,} {'URL' if unfetchable == 1 else 'URLs'} cannot be fetched")
        is_degraded = is_degraded or not status["finished"]
    if len(status["paused"]) == 1:
        troubles.append(f"the host {status['paused'][0]['host']} is paused")
    elif status["paused"]:
        troubles.append(f"{status['paused_hosts']:,} hosts are paused")
    if status["state"] != "running":
        return Health(status["state"], "warn", troubles)
    if status["stalled"]:
        return Health("stalled", "bad", troubles)
    if _only_paused_hosts_have_work(status):
        return Health("paused", "warn", troubles)
    if is_degraded:
        return Health("degraded", "warn", troubles)
    if status["finished"]:
        return Health("finished", "warn" if troubles else "good", troubles)
    return Health("running", "good", troubles)


def _only_paused_hosts_have_work(status: Row) -> bool:
    are_all_paused = 0 < status["paused_hosts"] == status["hosts"]
    return not status["due_urls"] and bool(status["held_up"]["paused"] or are_all_paused)


def urls_to_go(status: Row) -> int:
    """The due URLs that can be fetched, within the budget of `--max-pages`."""
    due: int = status["due_urls"]
    return min(due, int(status.get("pages_left", due)))


def progress_in_words(status: Row) -> str:
    """A sentence on how much is left to do."""
    due = urls_to_go(status)
    urls = "1 URL" if due == 1 else f"{due:,} URLs"
    if status.get("time_left_s") is not None:
        slowest = f" The slowest host is {status['slowest_host']}." if status["hosts"] > 1 else ""
        return f"About {time_in_words(status['time_left_s'])} left for {urls}, if no more are found.{slowest}"
    if due:
        return f"{urls} to go."
    if "uncounted" in status["by_state"]:
        how = (
            " A daemon counts them, and `crawlerd report` works now." if status["state"] == "stopped" else ""
        )
        return f"The URLs of an earlier release are still to be counted.{how}"
    if status["stalled"]:
        return "Nothing can be fetched, as only failing hosts have work."
    if _only_paused_hosts_have_work(status):
        return "Nothing is fetched until a paused host is resumed."
    if status["finished"]:
        again = "" if status["state"] == "stopped" else " Pages are fetched again as they fall due."
        return f"The crawl is finished.{again}"
    return "No URL is due now." if status["urls"] else "The crawl has no URL yet."


def time_in_words(seconds: float) -> str:
    for size, unit in ((86_400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"


def step_for(kind: str, host: str | None = None) -> Step:
    """How to go on with the URLs of this kind of `report`, on one host or on all. Most kinds have no command."""
    if kind in ("failing", "stale"):
        return Step("To try again now:", ["recrawl", "--failing", *(["--host", host] if host else [])])
    if kind in ("paused", "login") and host:
        arguments = ["--resume", "--", host] if host.startswith("-") else [host, "--resume"]
        return Step("To resume it:" if kind == "paused" else "To try again now:", ["host", *arguments])
    return Step("")


def shards_down(status: Row) -> list[Row]:
    return [row for row in status.get("shards", ()) if row["state"] == "down"]


def failing_writers(status: Row) -> dict[str, str]:
    """The error of each."""
    return {name: writer["error"] for name, writer in status.get("index", {}).items() if writer.get("error")}


def limit_in_words(status: Row) -> str:
    """Completes "The speed is limited by ..."."""
    if status["limit"] in ("politeness", "servers", "idle"):
        if status["stalled"]:
            return "failing hosts, as no other host has work"
        if _only_paused_hosts_have_work(status):
            return "the pause of its hosts"
    if status["limit"] == "idle" and shards_down(status):
        return "the shard that is down"
    if status["limit"] == "idle" and status["due_urls"] and status["failing_urls"]:
        return "the wait before failed URLs are tried again"
    return _LIMITS.get(status["limit"], str(status["limit"]))
