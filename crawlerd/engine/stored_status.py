"""The part of `status` that the crawldb's counters give, whether or not a daemon runs."""

from crawlerd.features.outages.tables import WATCHES, outage_rows
from crawlerd.model.records import Status
from crawlerd.model.results import Row
from crawlerd.store.crawldb import CrawlDb, Meta

_SHOWN_OUTAGES = 100


def status_on_disk(meta: Meta, crawldb: CrawlDb) -> Row:
    return stored_status(meta, outage_rows(dict(WATCHES.items(crawldb))))


def stored_status(meta: Meta, outages: list[Row]) -> Row:
    return {
        "state": "stopped",
        "urls": sum(meta.by_status.values()),
        "assets": meta.assets,
        "by_status": {status.value: meta.by_status[status] for status in Status if status in meta.by_status},
        "pages_per_s": 0.0,
        "bytes_per_s": 0.0,
        "visits": meta.visits,
        "reviewing": meta.is_rescanning,
        "upgrading": meta.upgrade is not None,
        "compacting": bool(meta.compaction or meta.purge),
        "unmatched": meta.unmatched,
        "outages": outages[:_SHOWN_OUTAGES],
    }
