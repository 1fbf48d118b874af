"""Trap budgets: counts for each family of similar URLs, kept in the crawldb, and the verdicts that follow.

A page is barren if another page of its site has already said the same.
"""

import hashlib
from typing import NamedTuple

from crawlerd.config import Traps
from crawlerd.model import CrawlDatum, Outcome
from crawlerd.store.tables import TRAP_COUNTS, TRAP_SEEN
from crawlerd.store.transaction import Transaction
from crawlerd.urls.parts import host_of
from crawlerd.urls.traps import Family, absurdity, families, parameters, subdomain_family

_BARREN_SHARE = 0.8


class _Counts(NamedTuple):
    pages: int = 0
    barren: int = 0
    limited: int = 0  # The pages that count towards the family's hard limit.


class TrapBudgets:
    """Owns the crawldb's trap tables. For the update thread."""

    def __init__(self, tx: Transaction, settings: Traps) -> None:
        self._tx = tx
        self._enabled = settings.enabled
        self._budget = settings.budget

    def refusal(self, url: str, datum: CrawlDatum, host_is_new: bool) -> str | None:
        if not self._enabled or datum.seed or datum.requested_at:
            return None
        if reason := absurdity(url):
            return f"trap: {reason}"
        for family in _families(url, datum, host_is_new):
            pages, barren, limited = self._counts(family)
            if barren >= max(3, family.allowance * self._budget) and barren >= _BARREN_SHARE * pages:
                return f"trap: {family.what}; {barren} pages like it brought nothing new (traps.budget)"
            if family.limit and limited >= family.limit * self._budget and self._is_limited(url, family):
                return f"trap: {family.what}; {limited} like it have been fetched (traps.budget)"
        return None

    def count_first_answer(self, url: str, old: CrawlDatum, outcome: Outcome) -> None:
        if not self._enabled or old.fetched_at or old.seed:
            return
        found = _families(url, old, host_is_new=not self._tx.host(host_of(url)).requested)
        contents = [_content(url, outcome, family) for family in found]
        seen = {content for content in contents if content and TRAP_SEEN.has(self._tx, _name(content))}
        for family, content in zip(found, contents, strict=True):
            pages, barren, limited = self._counts(family)
            if content in seen:
                barren += 1
            elif content:
                TRAP_SEEN.add(self._tx, _name(content))
            if self._is_limited(url, family):
                limited += 1
            TRAP_COUNTS.put(self._tx, _name(family.key), [pages + 1, barren, limited])
            if _is_query_family(family):
                for pair in parameters(url):
                    TRAP_SEEN.add(self._tx, _name(family.key, pair))

    def _counts(self, family: Family) -> _Counts:
        return _Counts(*TRAP_COUNTS.get(self._tx, _name(family.key)) or ())

    def _is_limited(self, url: str, family: Family) -> bool:
        """A query counts towards the hard limit only if it recombines known parameters. A catalogue's item has a new id."""
        if not _is_query_family(family):
            return True
        return all(TRAP_SEEN.has(self._tx, _name(family.key, pair)) for pair in parameters(url))


def _name(*parts: str) -> bytes:
    return hashlib.sha256("\0".join(parts).encode()).digest()[:12]


def _is_query_family(family: Family) -> bool:
    return family.key.startswith("query ")


def _families(url: str, datum: CrawlDatum, host_is_new: bool) -> list[Family]:
    found = families(url, datum.depth, datum.parent)
    if host_is_new and (subdomains := subdomain_family(url)):
        return [*found, subdomains]
    return found


def _content(url: str, outcome: Outcome, family: Family) -> str:
    """What the answer said, as this family compares it: a digest of the page, or else the redirect's target."""
    digest = outcome.trap_digest
    if family.exact:
        digest = outcome.page.text_digest if outcome.page else ""
    if digest:
        return digest
    target_path = outcome.location.partition("?")[0]
    changes_only_query = target_path == url.partition("?")[0]
    return target_path if changes_only_query else outcome.location
