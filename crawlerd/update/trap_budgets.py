"""Trap budgets: counts for each family of URLs, kept in the crawldb, and the verdicts that follow."""

import hashlib

from crawlerd.config import Traps
from crawlerd.model import CrawlDatum, Outcome
from crawlerd.store import keys
from crawlerd.store.transaction import Transaction
from crawlerd.urls.parts import host_of
from crawlerd.urls.traps import Family, absurdity, families, parameters, subdomain_family

_BARREN_SHARE = 0.8


def _key(*parts: str) -> bytes:
    return keys.TRAP + hashlib.sha256("\0".join(parts).encode()).digest()[:12]


class TrapBudgets:
    def __init__(self, tx: Transaction, settings: Traps) -> None:
        self._tx, self._enabled, self._budget = tx, settings.enabled, settings.budget

    def _families(self, url: str, datum: CrawlDatum, host_is_new: bool) -> list[Family]:
        subdomains = subdomain_family(url) if host_is_new else None
        return families(url, datum.depth, datum.parent) + ([subdomains] if subdomains else [])

    def _counts(self, family: Family) -> list[int]:
        """Pages, barren pages, and pages that count towards the hard limit."""
        return [int(count) for count in (self._tx.raw(_key(family.key)) or b"0 0 0").split()]

    def _is_recombination(self, url: str, family: Family) -> bool:
        """Whether each of its parameters has been seen before. An item in a catalogue has a new id."""
        return all(self._tx.raw(_key(family.key, pair)) is not None for pair in parameters(url))

    def _is_limited(self, url: str, family: Family) -> bool:
        return not family.key.startswith("query ") or self._is_recombination(url, family)

    def refusal(self, url: str, datum: CrawlDatum, host_is_new: bool) -> str | None:
        if not self._enabled or datum.seed or datum.requested_at:
            return None
        if reason := absurdity(url):
            return f"trap: {reason}"
        for family in self._families(url, datum, host_is_new):
            pages, barren, limited = self._counts(family)
            if barren >= max(3, family.allowance * self._budget) and barren >= _BARREN_SHARE * pages:
                return f"trap: {family.what}; {barren} pages like it brought nothing new (traps.budget)"
            if family.limit and limited >= family.limit * self._budget and self._is_limited(url, family):
                return f"trap: {family.what}; {limited} like it have been fetched (traps.budget)"
        return None

    def note(self, url: str, old: CrawlDatum, outcome: Outcome) -> None:
        """Count a URL's first answer."""
        if not self._enabled or old.fetched_at or old.seed:
            return
        moved = outcome.location.partition("?")[0]
        moved = moved if moved == url.partition("?")[0] else outcome.location
        said = {False: outcome.gist or moved, True: (outcome.page and outcome.page.text_digest) or moved}
        found = self._families(url, old, host_is_new=not self._tx.host(host_of(url)).requested)
        marks = {exact: _key(said[exact]) for exact in {family.exact for family in found} if said[exact]}
        seen = {exact for exact, key in marks.items() if self._tx.raw(key) is not None}
        for key in marks.values():
            self._tx.put_raw(key, b"")
        for family in found:
            pages, barren, limited = self._counts(family)
            counts = pages + 1, barren + (family.exact in seen), limited + self._is_limited(url, family)
            self._tx.put_raw(_key(family.key), b"%d %d %d" % counts)
            for pair in parameters(url) if family.key.startswith("query ") else ():
                self._tx.put_raw(_key(family.key, pair), b"")
