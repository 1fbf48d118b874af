"""What one answer says about the health of its site."""

from enum import Enum, auto
from typing import NamedTuple

from crawlerd.errors import DamageError
from crawlerd.model import SUCCESSES, CrawlDatum, Outcome, Page, Parse, Result
from crawlerd.store.transaction import Transaction
from crawlerd.store.watches import Replacement, Watch
from crawlerd.update.outage.replacements import are_same, is_copy_of, redirect_replacement, text_change


class Kind(Enum):
    NEUTRAL = auto()
    GOOD = auto()  # A known page has answered as itself.
    MISSING = auto()  # 404 or 410.
    REPLACED = auto()  # Another text, or a permanent redirect, has taken the page's place.
    OUTAGE_PAGE = auto()  # A URL that had no page gives what has replaced the others.
    REFUSED = auto()  # A ban or noindex, which is obeyed; or a denial, which has its own grace period.


class Sign(NamedTuple):
    kind: Kind
    reason: str = ""  # What it would mean if the whole site answered so.
    replacement: Replacement | None = None


_NEUTRAL = Sign(Kind.NEUTRAL)
_GOOD = Sign(Kind.GOOD)
_SAME_PAGE = "its pages have turned into one and the same page, as for maintenance or signing in"


def is_at_stake(datum: CrawlDatum) -> bool:
    """Whether the record has a page that search would lose."""
    return datum.live and datum.page is not None and not datum.page.noindex


def has_come_with(watch: Watch, datum: CrawlDatum) -> bool:
    """Whether a redirect has led to the page since the watch began. That may be a sign-in page, so it proves nothing."""
    return bool(datum.hops and datum.page and datum.page.fetched_at >= watch.since)


class SignReader:
    """Judges one answer, by comparing it with the stored page. It keeps no state. For the update thread."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx

    def sign_of(self, old: CrawlDatum, outcome: Outcome, watch: Watch | None) -> Sign:
        result = outcome.result
        if watch is not None and has_come_with(watch, old):
            return _NEUTRAL
        if result in SUCCESSES:
            try:
                return self._sign_of_page(old, outcome, watch)
            except DamageError:  # A follower will meet the damage too, and have it mended.
                return _NEUTRAL
        if not is_at_stake(old):
            if result is Result.REDIR_PERM:
                return _sign_of_first_answer(redirect_replacement(outcome.location), watch)
            return _NEUTRAL
        if result is Result.GONE and outcome.http_status:  # Without a status, the server is down.
            return Sign(Kind.MISSING, f"its pages answer HTTP {outcome.http_status}")
        if result is Result.REDIR_PERM:
            return Sign(Kind.REPLACED, _SAME_PAGE, redirect_replacement(outcome.location))
        if result is Result.BLOCKED:
            return Sign(Kind.REFUSED, "its robots.txt has begun to ban its pages")
        if result in (Result.DENIED, Result.REDIR_TEMP) and not old.retries:
            return Sign(Kind.REFUSED, f"its pages answer HTTP {outcome.http_status}")
        return _NEUTRAL

    def _sign_of_page(self, old: CrawlDatum, outcome: Outcome, watch: Watch | None) -> Sign:
        page = outcome.page or old.page
        if page is None:
            return _NEUTRAL
        if old.page is None:
            if watch is None or not watch.twins:
                return _NEUTRAL
            return _sign_of_first_answer(
                text_change(outcome.url, Parse(), self._parse(page)).replacement(), watch
            )
        if page.noindex and not is_at_stake(old):
            return _NEUTRAL
        if page.text_digest != old.page.text_digest:
            change = text_change(outcome.url, self._parse(old.page), self._parse(page))
            if change.looks_like_replacement(page.noindex):
                return Sign(Kind.REPLACED, _SAME_PAGE, change.replacement())
            if watch is not None:
                replacement = change.replacement()
                if any(are_same(replacement, other) for other in watch.replacements):
                    return Sign(Kind.REPLACED, _SAME_PAGE, replacement)
        return Sign(Kind.REFUSED, "its pages have begun to say noindex") if page.noindex else _GOOD

    def _parse(self, page: Page) -> Parse:
        self._tx.flush_segment(page.parse_data)
        return self._tx.reader.parse(page)


def _sign_of_first_answer(answer: Replacement, watch: Watch | None) -> Sign:
    if watch is not None and any(
        other.has_twin and is_copy_of(answer, other) for other in watch.replacements
    ):
        return Sign(Kind.OUTAGE_PAGE)
    return _NEUTRAL
