"""The crawldb's tables for outages.

S ORIGIN    Watch: a site that has lost pages
H URL       one of its URLs that is to be fetched again: whether it had a page to lose
"""

from msgspec import Struct

from crawlerd.model.records import rfc3339
from crawlerd.model.results import Row
from crawlerd.plugins.urls.parts import host_of
from crawlerd.store.tables import struct_table


class Watch(Struct, omit_defaults=True, gc=False):
    next_look_at: float
    reason: str = ""  # Why the site seems to be in an outage. It is empty if the site does not.
    since: float = 0.0  # When the outage was noticed.
    looks: int = 0  # How many samples have shown it.
    sampled_at: float = 0.0  # When the latest sample had its last answer.
    moved_to: str = ""  # The site's new origin.
    after: str | None = None  # During the pass that makes the lost URLs due: the last one done.


WATCHES = struct_table(b"S", Watch)
LOST = struct_table(b"H", bool)


def outage_rows(watches: dict[str, Watch]) -> list[Row]:
    """The outages, as `status` shows them."""
    return [
        {
            "host": host_of(f"{origin}/"),
            "origin": origin,
            "since": rfc3339(watch.since),
            "next_look_at": rfc3339(watch.next_look_at),
            "reason": watch.reason,
        }
        for origin, watch in watches.items()
        if watch.reason
    ]
