"""Counting URLs by state, so that `status` reads no record. No I/O.

A host's row counts its records by their own states. The crawl's totals add up the hosts, each with its pause and
its failures applied, so a commit corrects them only for the hosts that it changes.
"""

from collections import Counter

from crawlerd.model.reasons import Reason
from crawlerd.model.states import SearchState, with_hold
from crawlerd.store import keys
from crawlerd.store.crawldb import Host

_MOST_URLS = 10**12 - 1


def hold_on(host: Host, origin: str) -> str:
    """The `hold` of `url_state_of`."""
    if failure := host.failures.get(origin):
        return "login" if failure.cause is Reason.NO_SESSION else "failing"
    return "paused" if host.paused else ""


def totals_of(host: Host) -> Counter[str]:
    """What a host adds to the crawl's totals.

    Each URL counts under "STATE/KIND". A due URL also counts as one of:

    - `due`: it can be fetched;
    - `paused`: its host is paused;
    - `stuck`: its origin has given pages, and fails now;
    - `unreached`: its origin fails, and has given none.
    """
    totals: Counter[str] = Counter()
    for origin, counts in host.states.items():
        hold = hold_on(host, origin)
        if host.paused:
            turn = "paused"
        elif not hold:
            turn = "due"
        else:
            turn = "stuck" if any(own.state is SearchState.SEARCHABLE for own in counts) else "unreached"
        for own, count in counts.items():
            state, kind, is_due = with_hold(own, hold)
            totals[f"{state}/{kind}"] += count
            if is_due:
                totals[turn] += count
        totals["hosts"] = 1
        if host.paused:
            totals["paused_hosts"] = 1
    if host.failures and failing_origins(host):
        totals["failing_hosts"] = 1
    return totals


def failing_origins(host: Host) -> list[str]:
    """Those whose failure still concerns some URL. The one with the most URLs is first."""

    def concerned(origin: str) -> int:
        counts = host.states.get(origin, {}).items()
        return sum(
            n for own, n in counts if own.is_due or own.state is SearchState.FAILING or own.kind == "stale"
        )

    return sorted(filter(concerned, host.failures), key=concerned, reverse=True)


def listing_keys(name: str, totals: Counter[str]) -> list[bytes]:
    """A host's keys among the failing and the paused hosts. The hosts that hold up the most URLs come first."""
    if "failing_hosts" not in totals and "paused_hosts" not in totals:
        return []
    held_up = totals["stuck"] + totals["unreached"] + totals["paused"]
    lists = {"failing_hosts": keys.FAILING_HOST, "paused_hosts": keys.PAUSED_HOST}
    place = b"%012d%b" % (_MOST_URLS - held_up, name.encode())
    return [prefix + place for count, prefix in lists.items() if totals[count]]
