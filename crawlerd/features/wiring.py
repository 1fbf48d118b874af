"""The one place that joins the features to a reducer, for the daemon and for every offline job."""

from collections.abc import Iterable

from crawlerd.core.update.hooks import Hooks
from crawlerd.core.update.reducer import BaseParts, OnQueued, Reducer
from crawlerd.features.assets.needs import Assets
from crawlerd.features.outages.monitor import OutageMonitor
from crawlerd.features.outages.tables import LOST, WATCHES
from crawlerd.features.render.setup import has_browser
from crawlerd.features.render.stored import awaits_browser
from crawlerd.features.shards.peers import open_peers
from crawlerd.features.traps.budgets import Budgets
from crawlerd.features.traps.held import HeldUrls
from crawlerd.features.traps.patterns import Patterns
from crawlerd.features.traps.tables import BUDGETS, HELD_URLS, SAMPLED_AT, SEEN
from crawlerd.model.records import Page
from crawlerd.plugins.loading import Context
from crawlerd.plugins.setup import enabled_schemes, fingerprints
from crawlerd.store.store import Store

# For a reshard: the tables whose rows' names start with an origin, and those that every shard gets whole.
PREFIXES_BY_ORIGIN = [table.prefix for table in (WATCHES, LOST, BUDGETS, SAMPLED_AT, HELD_URLS)]
PREFIXES_FOR_ALL = [SEEN]


def open_reducer(
    store: Store,
    context: Context,
    schemes: Iterable[str] = (),
    on_queued: OnQueued = lambda queues: None,
) -> Reducer:
    return Reducer(store, context, schemes or enabled_schemes(context), open_peers, on_queued, _hooks)


def _hooks(parts: BaseParts) -> Hooks:
    settings = parts.context.settings
    now = parts.context.now
    tx = parts.tx
    tx.cached_tables += (BUDGETS.prefix, SAMPLED_AT.prefix)
    parts.crawldb.often_read += (BUDGETS.prefix, SAMPLED_AT.prefix, SEEN, LOST.prefix)
    patterns = Patterns(tx, tx.get, settings)
    interval_s = settings.schedule.min_interval_s
    held = HeldUrls(tx, parts.crawldb, parts.records, parts.frontier, parts.leased, patterns, interval_s, now)
    outages = OutageMonitor(parts)
    can_render = has_browser(settings)
    browser = "installed" if can_render else "missing"
    privacy = parts.privacy

    def is_stale(url: str, page: Page) -> bool:
        if privacy and (datum := tx.get(url)) and privacy.needs_fetch(url, datum):
            return True
        return can_render and awaits_browser(settings, tx.parse, url, page)

    return Hooks(
        gate=Budgets(tx, patterns, held),
        guard=outages,
        needs=Assets(tx, parts.records, parts.policy, parts.chain, parts.peers, settings, now),
        jobs=[held.release_some, outages.step],
        rules=fingerprints(settings, "traps.", "fetch.assets", "render.mode")
        | {"browser": browser, "private pages": str(privacy)},
        is_stale=is_stale,
    )
