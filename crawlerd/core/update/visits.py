"""Update, the streaming reducer's step for a visit: store what came, change the record and pay its links."""

from collections.abc import Callable

from msgspec.structs import replace

from crawlerd.core.messages import Lease, VisitReport
from crawlerd.core.update.admission import Admission
from crawlerd.core.update.asset_roles import refetch_if_role_changed
from crawlerd.core.update.hooks import Hooks
from crawlerd.core.update.links import Links
from crawlerd.core.update.outcomes import OutcomeRules
from crawlerd.core.update.records import Records
from crawlerd.core.update.redirects import Redirects
from crawlerd.core.update.visit_log import VisitLog
from crawlerd.model import lifecycle
from crawlerd.model.errors import DamageError
from crawlerd.model.records import NOWHERE, SUCCESSES, CrawlDatum, Link, Outcome, Parse, Part, Result, Slot
from crawlerd.plugins.scoring.chain import ScoringChain
from crawlerd.plugins.urls.policy import UrlPolicy
from crawlerd.store.transaction import Transaction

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
        hooks: Hooks,
        now: Callable[[], float],
    ) -> None:
        self._tx = tx
        self._meta = tx.meta
        self._records = records
        self._links = links
        self._needs = hooks.needs
        self._redirects = redirects
        self._policy = policy
        self._admission = admission
        self._chain = chain
        self._outcome_rules = outcome_rules
        self._guard = hooks.guard
        self._gate = hooks.gate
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
        if report.parse and report.parse_data and outcome.made_by != "reparse":
            self._meta.count_unmatched(report.parse.unmatched)
        try:
            whole = with_stored_frames(old, outcome)
            parse = self._parse_of(old, report)
        except DamageError as error:
            self._refetch_in_full(url, old, outcome, error)
            return
        if _is_guarded(old, outcome) and self._guard.holds(old, whole):
            self._hold(url, old, whole)
            outcome.held = True
            if not old.live:  # The log must not offer this answer as the URL's page.
                outcome.result = Result.RETRY
                outcome.page = None
        else:
            datum = self._apply(url, old, whole, parse, report.refused, logs_payments=True)
            if outcome.location:
                outcome.reason = datum.reason
                outcome.cause = datum.stored_cause
            if old.live and not datum.live and outcome.result not in (Result.GONE, Result.REDIR_PERM):
                outcome.ended_as = datum.status

    def replay(self, url: str, old: CrawlDatum, outcome: Outcome, parse: Parse | None) -> CrawlDatum:
        """Fold in a visit that is in the log already. Returns the new record."""
        if outcome.held and old.live:
            self._hold(url, old, outcome)
        else:
            self._apply(url, old, outcome, parse, None, logs_payments=False)
        return self._records.get(url) or old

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

    def _hold(self, url: str, old: CrawlDatum, outcome: Outcome) -> None:
        datum = self._outcome_rules.after_held_visit(old, outcome)
        self._guard.after_answer(old, datum, outcome, was_held=True)
        self._records.save(url, old, datum)

    def _apply(
        self,
        url: str,
        old: CrawlDatum,
        outcome: Outcome,
        parse: Parse | None,
        filtered: list[str] | None,
        logs_payments: bool,
    ) -> CrawlDatum:
        """Let an answer take effect. Returns the new record."""
        if outcome.made_by == "reparse" and old.live and outcome.page:
            # The page's links were paid when it was fetched.
            datum = replace(old.copy(), page=outcome.page)
            self._records.save(url, old, datum)
            self._links.expand(url, parse)
            self._needs.follow(url, datum, parse)
            return datum
        datum = self._record_after(url, old, outcome, parse)
        if _is_guarded(old, outcome):
            self._guard.after_answer(old, datum, outcome, was_held=False)
        moves_scope = outcome.result is Result.REDIR_PERM and old.sets_scope and not old.fetched_at
        if moves_scope and not self._policy.rules.refusal(outcome.location, seed=True):
            self._admission.follow_moved_seed(outcome.location)
            filtered = []
        self._records.score(url, old, datum)
        if datum.slot is not Slot.WAITING:  # A short retry keeps its cash for the visit that succeeds.
            paid = self._pay_links(url, datum, outcome, parse, filtered)
            if logs_payments:
                self._log.add_payments(url, datum, paid)
            if moves_scope and paid:
                self._links.extend_scope_to(paid[0])
        if datum.needed_by:
            refetch_if_role_changed(datum, outcome, self._now())
        self._records.put(url, old, datum)
        self._needs.follow(url, datum, parse)
        return datum

    def _record_after(self, url: str, old: CrawlDatum, outcome: Outcome, parse: Parse | None) -> CrawlDatum:
        before = old
        # The rules changed while the URL was in flight. The answer is still kept.
        if old.slot is Slot.REFUSED:
            before = old.copy()
            lifecycle.readmit(before)
        datum = self._outcome_rules.after_visit(before, outcome)
        if not old.is_asset:
            self._gate.count(url, old, datum, outcome)
        if datum.sitemap_of and parse and parse.kind == "page":
            # The sitemap's URL gave an ordinary page, such as a home page in place of a 404.
            datum.sitemap_of = ""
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
        if not datum.is_asset:
            if datum.slot is not Slot.REFUSED and (is_redirect or outcome.result in SUCCESSES):
                links = self._links.follow(url, datum, parse or Parse(), filtered)
            self._chain.links_paid(url, datum, links)
            self._records.send(links)
        if is_redirect:
            leads_to_asset = bool(datum.needed_by) and not self._policy.refusal(outcome.location, seed=True)
            self._redirects.settle(url, datum, outcome, followed=bool(links) or leads_to_asset)
        return links


def _is_guarded(old: CrawlDatum, outcome: Outcome) -> bool:
    """Assets are not guarded, because they come and go with each release of a site."""
    is_asset = old.is_asset or (old.page is not None and old.page.is_asset)
    return outcome.made_by == "fetch" and not is_asset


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
