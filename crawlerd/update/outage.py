"""Noticing that most of a large host has turned into one page, which is an outage and not news.

A majority vote runs over each host's recrawls. The first few pages to turn are believed, as
nothing yet speaks against them, and are put back once the vote is clear.
"""

from msgspec.structs import replace

from crawlerd import lifecycle
from crawlerd.model import CrawlDatum, Outcome, Result, Slot, Status
from crawlerd.store.crawldb import OutageVote
from crawlerd.store.transaction import Transaction
from crawlerd.update.outcomes import OutcomeRules
from crawlerd.update.records import Records
from crawlerd.urls.parts import host_of

LARGE_HOST_PAGES = 10
_CLEAR_LEAD = 5
_MAX_LEAD = 50
_REASON = "most of its host now gives one and the same page, as in maintenance; the stored page is kept"
_ANSWERS = (Result.FETCHED, Result.NOTMODIFIED, Result.REDIR_PERM)


def _turned_into(old: CrawlDatum, outcome: Outcome) -> str:
    if outcome.result is Result.REDIR_PERM:
        return outcome.location.partition("?")[0]
    if outcome.page and old.page and outcome.page.text_digest != old.page.text_digest:
        return outcome.page.likeness if outcome.page.likeness != old.page.likeness else ""
    return ""


def _doubted(outcome: Outcome) -> Outcome:
    return replace(outcome, result=Result.DENIED, reason=_REASON, location="", page=None)


class Outages:
    def __init__(self, tx: Transaction, records: Records, outcome_rules: OutcomeRules) -> None:
        self._tx = tx
        self._records = records
        self._outcome_rules = outcome_rules

    def judge(self, old: CrawlDatum, outcome: Outcome) -> Outcome:
        """The outcome to go by: as it is, or turned into a doubt that keeps the stored page."""
        if not (old.live and old.page) or outcome.result not in _ANSWERS or outcome.made_by != "fetch":
            return outcome
        name, into = host_of(outcome.url), _turned_into(old, outcome)
        host = self._tx.host(name)
        pages = sum(
            host.by_status.get(status, 0) for status in (Status.FETCHED, Status.NOTMODIFIED, Status.DUPLICATE)
        )
        if host.turning is None and (not into or pages < LARGE_HOST_PAGES):
            return outcome
        host = self._tx.edit_host(name)
        turning = host.turning = host.turning or OutageVote(into)
        if turning.into != into:
            turning.lead -= 1
            if turning.lead <= 0:
                host.turning = OutageVote(into, 1, False, [(outcome.url, old.page)]) if into else None
            return outcome
        turning.lead = min(turning.lead + 1, _MAX_LEAD)
        # Pages that were alike before, but for an id, have not turned into one page.
        were_alike = len({page.likeness for _, page in turning.believed}) < 3
        if not turning.clear and (turning.lead < _CLEAR_LEAD or were_alike):
            turning.believed = [*turning.believed[-4 * _CLEAR_LEAD :], (outcome.url, old.page)]
            return outcome
        for url, page in turning.believed:
            now = self._tx.get(url)
            if (
                now
                and url != outcome.url
                and into in (now.moved_to.partition("?")[0], now.page and now.page.likeness)
            ):
                if now.slot is Slot.REFUSED:
                    continue
                restored = now.copy()
                lifecycle.accept_page(restored, page)
                self._records.save(
                    url,
                    now,
                    self._outcome_rules.after_visit(
                        restored, replace(_doubted(outcome), url=url, response=None)
                    ),
                )
        turning.clear, turning.believed = True, []
        return outcome if self._outcome_rules.would_confirm(old, outcome.at) else _doubted(outcome)
