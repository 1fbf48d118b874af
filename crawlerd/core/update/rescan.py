"""Passes over known records, which bring them in line with the settings, the scope and new depths.

Each method does one slice, and the caller commits it.
"""

import logging
from collections.abc import Callable, Container, Iterator

from msgspec.structs import replace

from crawlerd.core.update.hooks import Hooks
from crawlerd.core.update.links import Links
from crawlerd.core.update.outcomes import OutcomeRules
from crawlerd.core.update.records import Records
from crawlerd.model import lifecycle
from crawlerd.model.errors import DamageError
from crawlerd.model.records import CrawlDatum, Slot, Status
from crawlerd.plugins.protocols.robots import Robots
from crawlerd.plugins.setup import fingerprints
from crawlerd.plugins.urls.bans import Ban, Bans
from crawlerd.plugins.urls.parts import origin_of
from crawlerd.plugins.urls.policy import UrlPolicy
from crawlerd.plugins.urls.ranges import around_bans
from crawlerd.settings.schema import Settings
from crawlerd.store.crawldb import CrawlDb, Meta, Rescan
from crawlerd.store.tables import TO_EXPAND
from crawlerd.store.transaction import Transaction
from crawlerd.util.slices import run_slice

log = logging.getLogger(__name__)
# The settings that records are judged by, as prefixes of their keys.
_RULE_SETTINGS = (
    "scope.",
    "urls.",
    "scoring.",
    "schedule.",
    "dedup.",
    "plugin",
    "sites",
    "agent.name",
    "generate.max_per_host",
    "generate.min_score",
    "fetch.allow_networks",
    "fetch.trust_proxy",
    "fetch.file_roots",
    "fetch.protocols",
)


def rescan_if_settings_changed(meta: Meta, settings: Settings, features_rules: dict[str, str]) -> None:
    rules = fingerprints(settings, *_RULE_SETTINGS) | features_rules
    changed = [key for key, value in rules.items() if meta.rules.get(key, value) != value]
    if changed and meta.by_status:
        changes = ", ".join(f"{key} ({meta.rules[key]} -> {rules[key]})" for key in changed)
        log.info("these settings differ from last time, and will apply to known URLs too: %s", changes)
        meta.request_rescan(full=True)
    meta.rules = rules


class Rescanner:
    """Carries out `Meta.rescan`, and follows the links of pages whose depth fell. For the update thread."""

    def __init__(
        self,
        tx: Transaction,
        crawldb: CrawlDb,
        records: Records,
        links: Links,
        hooks: Hooks,
        policy: UrlPolicy,
        outcome_rules: OutcomeRules,
        leased: Container[str],
        settings: Settings,
        now: Callable[[], float],
    ) -> None:
        self._settings = settings
        self._tx = tx
        self._crawldb = crawldb
        self._records = records
        self._links = links
        self._hooks = hooks
        self._policy = policy
        self._outcome_rules = outcome_rules
        self._leased = leased
        self._now = now
        self._robots: tuple[str, Robots | None] = "", None  # The rules of the origin that was judged last.

    def expand_some(self) -> bool:
        """Follow again the links of pages whose depth fell. Returns whether there were any."""
        if not self._crawldb.has_key_with(TO_EXPAND.prefix):
            return False
        run_slice(TO_EXPAND.names(self._crawldb), self._expand)
        return True

    def _expand(self, url: str) -> None:
        TO_EXPAND.delete(self._tx, url)
        self._links.expand(url)

    def expire_some(self) -> bool:
        """Take out of search the pages whose `unavailable_after` has passed. Returns whether there were any."""
        if not any(self._crawldb.expired(self._now())):
            return False
        run_slice(self._crawldb.expired(self._now()), self._expire)
        return True

    def _expire(self, url: str) -> None:
        if old := self._records.get(url):
            self._records.save(url, old, lifecycle.as_of(old.copy(), self._now()))

    def rescan_some(self) -> bool:
        """Returns whether a rescan was under way."""
        meta = self._tx.meta
        rescan = meta.rescan
        if rescan is None:
            return False
        if after := run_slice(self._rescan(rescan)):
            rescan.after = after
        else:
            meta.rescan = Rescan(full=False) if rescan.again else None
            meta.scope_version += 1
        return True

    def _rescan(self, rescan: Rescan) -> Iterator[str]:
        for url, datum in self._crawldb.items(rescan.after):
            self._check_refs(url, datum)
            if rescan.full or _may_gain_from_wider_scope(datum):
                self._judge(url)
            if datum.live or datum.moved_to or datum.slot is Slot.REFUSED:
                self._links.expand(url)
            if rescan.full and (datum.live or datum.moved_to):
                self._hooks.needs.expand(url)
            yield url

    def apply_bans_some(self) -> bool:
        """Returns whether an exclusion was still to be applied."""
        passes = self._tx.meta.ban_passes
        if not passes:
            return False
        self.apply_ban(passes[0].ban)
        return True

    def apply_ban(self, ban: Ban) -> str | None:
        """Judge a slice of the records that a new or lifted exclusion covers. Returns the last URL, or None at the end."""
        meta = self._tx.meta
        progress = next((each for each in meta.ban_passes if each.ban.name == ban.name), None)
        if progress is None:
            return None
        if after := run_slice(self._judge_covered(ban, progress.after)):
            progress.after = after
        else:
            meta.ban_passes.remove(progress)
        return after

    def _judge_covered(self, ban: Ban, after: str) -> Iterator[str]:
        bans = Bans([ban])
        for url in around_bans(self._crawldb.urls_from, [ban], after):
            if bans.match(url):
                self._judge(url)
                self._tx.meta.scope_version += 1
            yield url

    def judge_in_wider_scope(self, url: str) -> None:
        datum = self._records.get(url)
        if datum is not None and _may_gain_from_wider_scope(datum):
            self._judge(url)

    def _check_refs(self, url: str, datum: CrawlDatum) -> None:
        """Once a damaged segment has been rewritten, whatever still points into the old one is lost."""
        segments = self._tx.segments
        refs = [datum.page.content, datum.page.parse_data] if datum.page else [datum.response]
        if lost := next((ref.segment for ref in refs if ref and ref.segment not in segments), None):
            self._records.refetch_damaged(
                url, DamageError(f"its stored copy was lost in damage to segment {lost}")
            )
        elif datum.visit and datum.visit.crawl_fetch.segment not in segments and (old := self._tx.get(url)):
            self._tx.put(url, old, replace(old, visit=None))

    def _judge(self, url: str) -> None:
        old = self._records.get(url)
        if old is None:
            return
        datum = old.copy()
        if reason := self._policy.verdict(url, old).refusal:
            lifecycle.refuse(datum, reason)
        else:
            self._reopen(url, datum)
        self._records.save(url, old, datum)

    def _reopen(self, url: str, datum: CrawlDatum) -> None:
        """The rules admit the URL, so undo whatever earlier settings decided about it."""
        if datum.slot is Slot.REFUSED:
            lifecycle.readmit(datum)
        if datum.slot is Slot.HELD:
            lifecycle.release(datum)
        elif datum.slot.in_frontier:
            if datum.sort != lifecycle.FIRST and url not in self._leased:
                lifecycle.park(datum)  # Saving the record then gives it its exact sort value.
        elif datum.status is Status.BLOCKED or self._is_disallowed(url):
            lifecycle.make_due(datum, self._now())
        elif datum.slot is Slot.DUE and datum.live and datum.page and self._hooks.is_stale(url, datum.page):
            datum.page = replace(datum.page, etag="", last_modified="")
            lifecycle.make_due(datum, self._now())
        else:
            self._outcome_rules.reschedule(url, datum)

    def _is_disallowed(self, url: str) -> bool:
        """Whether the stored robots.txt bans the URL, which `obey_robots_txt = false` may have let through."""
        name = origin_of(url)
        if name != self._robots[0]:
            self._robots = name, self._crawldb.origin(name).robots
        robots = self._robots[1]
        return robots is not None and robots.ban_on(url) is not None and self._settings.obeys_robots_txt(url)


def _may_gain_from_wider_scope(datum: CrawlDatum) -> bool:
    is_kept_outside = datum.kept and datum.slot is Slot.HELD
    return datum.slot is Slot.LOW or datum.status is Status.BLOCKED or is_kept_outside
