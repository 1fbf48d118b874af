"""Update, the streaming reducer's step for a visit: store what came, change the record and pay its links."""

from collections.abc import Callable

from msgspec.structs import replace

from crawlerd import lifecycle
from crawlerd.errors import DamageError
from crawlerd.messages import Lease, VisitReport
from crawlerd.model import NOWHERE, SUCCESSES, CrawlDatum, Link, Outcome, Parse, Part, Result, Slot
from crawlerd.scoring.chain import ScoringChain
from crawlerd.store.transaction import Transaction
from crawlerd.update.admission import Admission
from crawlerd.update.links import Links
from crawlerd.update.outage import Outages
from crawlerd.update.outcomes import OutcomeRules
from crawlerd.update.records import Records
from crawlerd.update.redirects import Redirects
from crawlerd.update.trap_budgets import TrapBudgets
from crawlerd.update.visit_log import VisitLog
from crawlerd.urls.policy import UrlPolicy

_REDIRECTS = (Result.REDIR_PERM, Result.REDIR_TEMP)


class Visits:
    """Folds visits into their records. Call `add` for each, and then `commit`. For the update thread."""

    def __init__(
        self,
        tx: Transaction,
        records: Records,
        links: Links,
        redirects: Redirects,
        policy: UrlPolicy,
        admission: Admission,
        chain: ScoringChain,
        outcome_rules: OutcomeRules,
        outages: Outages,
        traps: TrapBudgets,
        now: Callable[[], float],
    ) -> None:
        self._tx = tx
        self._records = records
        self._links = links
        self._redirects = redirects
        self._policy = policy
        self._admission = admission
        self._chain = chain
        self._outcome_rules = outcome_rules
        self._outages = outages
        self._traps = traps
        self._now = now
        self._log = VisitLog(tx)

    def add(self, lease: Lease, report: VisitReport) -> None:
        url = lease.url
        outcome = report.outcome
        self._chain.errors.update(report.errors)
        old = self._records.get(url)
        if old is None:  # A purge erased the record while its URL was in flight.
            return
        if outcome.result is Result.DEFERRED:
            if old.slot is not Slot.REFUSED:
                self._records.save(url, old, self._outcome_rules.after_visit(old, outcome))
            return
        if self._policy.erases(url):  # A purge covers the URL, but has not reached its record yet.
            return
        self._log.add(lease, report)
        try:
            whole = with_stored_frames(old, outcome)
            parse = self._parse_of(old, report)
        except DamageError as error:
            self._refetch_in_full(url, old, outcome, error)
            return
        datum, paid = self.apply(url, old, whole, parse, report.refused)
        if paid is not None:
            self._log.add_payments(url, datum, paid)
        if outcome.location:
            outcome.reason = datum.reason
        if old.live and not datum.live and outcome.result not in (Result.GONE, Result.REDIR_PERM):
            outcome.ended_as = datum.status

    def commit(self) -> None:
        self._log.flush()
        self._records.commit()

    def _parse_of(self, old: CrawlDatum, report: VisitReport) -> Parse | None:
        """The parse that the visit stands for. If that is the stored one, the stored copy is checked first."""
        outcome = report.outcome
        is_unchanged = report.same_body or outcome.result is Result.NOTMODIFIED
        if not (old.page and is_unchanged and outcome.made_by == "fetch"):
            return report.parse
        reader = self._tx.reader
        self._tx.flush_segment(old.page.parse_data)
        reader.checked(Part.CONTENT, old.page.content)
        return report.parse or reader.parse_data(old.page)

    def _refetch_in_full(self, url: str, old: CrawlDatum, outcome: Outcome, error: DamageError) -> None:
        """The answer refers to a stored copy that is damaged, so the URL is asked for again without conditions."""
        outcome.result = Result.RETRY
        outcome.reason = str(error)
        outcome.page = None
        self._tx.note_damage(error.segment)
        datum = old.copy()
        lifecycle.forget_page(datum, str(error), self._now())
        if datum.slot is not Slot.REFUSED:
            lifecycle.retry_soon(datum, self._now())
        self._records.save(url, old, datum)

    def apply(
        self, url: str, old: CrawlDatum, outcome: Outcome, parse: Parse | None, filtered: list[str] | None
    ) -> tuple[CrawlDatum, list[Link] | None]:
        """Change the record, for a new visit or for one that is replayed from the log.

        Returns the new record, and the links that it paid, which are None if the visit was not one that pays.
        """
        if outcome.made_by == "reparse" and old.live:  # The page's links were paid when it was fetched.
            datum = replace(old.copy(), page=outcome.page)
            self._records.save(url, old, datum)
            self._links.expand(url, parse)
            return datum, None
        outcome = self._outages.judge(old, outcome)
        old = self._records.get(url) or old  # Restoring other pages may have changed this one's group.
        datum = self._record_after(url, old, outcome, parse)
        moves_scope = outcome.result is Result.REDIR_PERM and old.sets_scope and not old.fetched_at
        if moves_scope and not self._policy.rules.refusal(outcome.location, seed=True):
            self._admission.widen_scope(outcome.location)
            filtered = []
        self._records.score(url, old, datum)
        paid = None
        if datum.slot is not Slot.WAITING:  # A short retry keeps its cash for the visit that succeeds.
            paid = self._pay_links(url, datum, outcome, parse, filtered)
            if moves_scope and paid:
                self._links.extend_scope_to(paid[0])
        self._records.put(url, old, datum)
        return datum, paid

    def _record_after(self, url: str, old: CrawlDatum, outcome: Outcome, parse: Parse | None) -> CrawlDatum:
        before = old
        if (
            old.slot is Slot.REFUSED
        ):  # The rules changed while the URL was in flight. The answer is still kept.
            before = old.copy()
            lifecycle.readmit(before)
        datum = self._outcome_rules.after_visit(before, outcome)
        if outcome.made_by == "fetch" and (
            outcome.page or outcome.location
        ):  # An error is no sign of a trap.
            self._traps.count_first_answer(url, old, outcome)
        if datum.sitemap_of and parse and parse.kind == "page":
            datum.sitemap_of = (
                ""  # The sitemap's URL gave an ordinary page, such as a home page in place of a 404.
            )
            if reason := self._policy.verdict(url, datum).refusal:
                lifecycle.refuse(datum, reason)
        if old.slot is Slot.REFUSED:
            lifecycle.refuse(datum, old.reason)
        return datum

    def _pay_links(
        self, url: str, datum: CrawlDatum, outcome: Outcome, parse: Parse | None, filtered: list[str] | None
    ) -> list[Link]:
        is_redirect = outcome.result in _REDIRECTS
        links = []
        if datum.slot is not Slot.REFUSED and (is_redirect or outcome.result in SUCCESSES):
            links = self._links.follow(url, datum, parse or Parse(), filtered)
        self._chain.links_paid(url, datum, links)
        self._records.send(links)
        if is_redirect:
            self._redirects.settle(url, datum, outcome, followed=bool(links))
        return links


def with_stored_frames(old: CrawlDatum, outcome: Outcome) -> Outcome:
    """The outcome, with refs to the frames that it shares with the stored page. Compaction may have moved those."""
    page = outcome.page
    stored = old.page
    if page is not None and page.content == NOWHERE:
        if stored is not None and stored.payload_digest == page.payload_digest:
            page = replace(page, content=stored.content)
        elif outcome.made_by == "reparse" and old.response is not None:
            page = replace(page, content=old.response)
        if page.parse_data == NOWHERE and stored is not None and stored.parse_digest == page.parse_digest:
            page = replace(page, parse_data=stored.parse_data, parse_text=stored.parse_text)
        if NOWHERE not in (page.content, page.parse_data):
            return replace(outcome, page=page)
    elif stored is not None or outcome.result is not Result.NOTMODIFIED:
        return outcome
    raise DamageError("the stored copy that it was compared with is gone")
