"""Update's part in a visit: store what came, change the record, and pay the links, in one commit."""

from typing import Any

from msgspec.structs import replace

from crawlerd.errors import DamageError
from crawlerd.messages import Lease, PendingCommit, VisitReport
from crawlerd.model import NOWHERE, SUCCESSES, CrawlDatum, Outcome, Parse, Part, Result, Slot, Visit
from crawlerd.store import keys
from crawlerd.store.crawldb import encode
from crawlerd.store.lines import GenerateLine
from crawlerd.store.segments import frame
from crawlerd.update import outage
from crawlerd.update.generate import Generator
from crawlerd.update.lifecycle import forget_page, refuse
from crawlerd.update.redirects import settle_redirect
from crawlerd.update.updater import Updater

_REDIRECT = (Result.REDIR_PERM, Result.REDIR_TEMP)


class Visits:
    """The visits of one commit."""

    def __init__(self, updater: Updater) -> None:
        self._updater = updater
        self._tx = updater.tx
        self._generated: list[GenerateLine] = []
        self._outcomes: list[Outcome] = []
        self._payments: list[dict[str, Any]] = []

    def add(self, job: Lease, report: VisitReport) -> None:
        updater, url, outcome = self._updater, job.url, report.outcome
        updater.chain.errors.update(report.errors)
        old = self._tx.get(url)
        if old is None:  # Erased while it was in flight.
            return
        if outcome.result is Result.DEFERRED:
            if old.slot is not Slot.REFUSED:
                updater.save(url, old, updater.transitions.after_visit(old, outcome))
            return
        if updater.bans.erases(url):  # Its purge has not reached it yet.
            return
        self._append(report)
        self._log(job, outcome)
        try:
            whole, parse = with_stored_frames(old, outcome), report.parse
            if (
                old.page
                and (report.same_body or outcome.result is Result.NOTMODIFIED)
                and outcome.made_by == "fetch"
            ):
                # The stored copy is about to stand in for the answer, so it must be sound.
                self._tx.flush_segment(old.page.parse_data)
                self._tx.reader.checked(Part.CONTENT, old.page.content)
                parse = parse or self._tx.reader.parse_data(old.page)
        except DamageError as error:
            self._ask_in_full(url, old, outcome, error)
            return
        self.apply(url, old, whole, parse, report.refused)
        if (datum := self._tx.get(url)) and outcome.location:
            outcome.reason = datum.reason
        if datum and old.live and not datum.live and outcome.result not in (Result.GONE, Result.REDIR_PERM):
            outcome.ended_as = datum.status

    def apply(
        self, url: str, old: CrawlDatum, outcome: Outcome, parse: Parse | None, refused: list[str] | None
    ) -> None:
        updater = self._updater
        if outcome.made_by == "reparse" and old.live:  # Its links were paid when it was fetched.
            updater.save(url, old, replace(old.copy(), page=outcome.page))
            updater.expand(url, parse)
            return
        outcome = outage.judge(updater, old, outcome)
        old = self._tx.get(url) or old  # Putting other pages back may have changed its group's keeper.
        datum, redirected = updater.transitions.after_visit(old, outcome), outcome.result in _REDIRECT
        if outcome.made_by == "fetch" and (outcome.page or outcome.location):  # An error is no trap.
            updater.traps.note(url, old, outcome)
        if datum.sitemap_of and parse and parse.kind == "page":  # Such as a home page in place of a 404.
            datum.sitemap_of = ""
            if reason := updater.verdict(url, datum)[0]:
                refuse(datum, reason)
        moves_scope = (
            redirected and outcome.result is Result.REDIR_PERM and old.sets_scope and not old.fetched_at
        )
        if moves_scope and not updater.rules.refusal(outcome.location, seed=True):
            updater.admission.widen_scope(outcome.location)
            refused = []
        if old.slot is Slot.REFUSED:  # The rules changed while it was in flight.
            refuse(datum, old.reason)
        updater.score(url, old, datum)
        if datum.slot is not Slot.WAITING:  # A short retry keeps its cash for the visit that succeeds.
            pays = datum.slot is not Slot.REFUSED and (redirected or outcome.result in SUCCESSES)
            links = updater.follow(url, datum, parse or Parse(), refused) if pays else []
            updater.chain.links_paid(url, datum, links)
            updater.send(links)
            paid = [(link.url, link.score) for link in links]
            self._payments.append(
                {
                    "url": url,
                    "signature": datum.page.signature if datum.live and datum.page else None,
                    "links": paid,
                }
            )
            if redirected:
                settle_redirect(updater, url, datum, outcome, followed=bool(links))
            if moves_scope and links:
                updater.bequeath_scope(links[0])
        updater.put(url, old, datum)

    def _ask_in_full(self, url: str, old: CrawlDatum, outcome: Outcome, error: DamageError) -> None:
        outcome.result, outcome.reason, outcome.page = Result.RETRY, str(error), None
        self._tx.note_damage(error.segment)
        datum = forget_page(old, str(error), self._updater.now())
        if datum.slot is not Slot.REFUSED:
            datum.slot, datum.due_at = Slot.WAITING, self._updater.now()
        self._updater.save(url, old, datum)

    def _append(self, report: VisitReport) -> None:
        outcome, segment = report.outcome, self._tx.segment()
        if report.record:
            outcome.response = segment.append(Part.CONTENT, report.record)
        if outcome.page is not None and report.parse_data:
            outcome.page = replace(
                outcome.page,
                content=NOWHERE if report.same_body else outcome.response,
                parse_data=segment.append(Part.PARSE_DATA, report.parse_data),
                parse_text=segment.append(Part.PARSE_TEXT, report.parse_text),
            )

    def _log(self, job: Lease, outcome: Outcome) -> None:
        was = job.datum
        self._generated.append(
            GenerateLine(
                job.url,
                job.generated_at,
                job.sort,
                was.status,
                was.score,
                was.depth,
                was.metadata,
                was.sitemap_of,
                sets_scope=was.sets_scope and not was.seed,
            )
        )
        self._outcomes.append(outcome)

    def commit(self) -> None:
        if self._outcomes:
            segment = self._tx.segment()
            generated = segment.append(Part.CRAWL_GENERATE, frame(self._generated))
            parsed = segment.append(Part.CRAWL_PARSE, frame(self._payments))
            for outcome in self._outcomes:
                outcome.logs = generated, parsed
            visit = Visit(generated, segment.append(Part.CRAWL_FETCH, frame(self._outcomes)), parsed)
            segment.info.visits += len(self._outcomes)
            self._tx.meta.visits += len(self._outcomes)
            for outcome in self._outcomes:
                if datum := self._tx.get(outcome.url):
                    datum.visit = visit  # Safe to edit: this transaction made it.
        self._updater.commit()


def with_stored_frames(old: CrawlDatum, outcome: Outcome) -> Outcome:
    """The outcome, with refs to whatever it shares with the stored page. Compaction may have moved those."""
    page, stored = outcome.page, old.page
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


def commit_pending(pending: PendingCommit, updater: Updater, generator: Generator) -> None:
    for name, origin in pending.origins.items():
        updater.tx.put_raw(keys.ORIGIN + name.encode(), encode(origin))
    for name, (not_before, crawl_delays) in pending.waits.items():
        host = updater.tx.edit_host(name)
        host.not_before, host.crawl_delays = not_before, crawl_delays
    for url, sitemaps in pending.sitemaps.items():
        updater.add_sitemaps(url, sitemaps)
    visits = Visits(updater)
    for job, report in pending.visits:
        updater.leased.discard(job.url)
        visits.add(job, report)
    visits.commit()
    if queues := generator.returned([job for job, _ in pending.visits]):
        updater.on_entered(queues)
