"""Update's part in a visit: store what came, change the record, and pay the links, in one commit."""

from typing import Any

from msgspec.structs import replace

from crawlerd.errors import DamageError
from crawlerd.model import NOWHERE, CrawlDatum, Outcome, Parse, Part, Result, Slot, Visit
from crawlerd.stages import maintenance
from crawlerd.stages.messages import Job, Report
from crawlerd.stages.redirects import settle_redirect
from crawlerd.stages.transitions import forget_page, refuse
from crawlerd.stages.update import Updater
from crawlerd.store.segments import frame

_SUCCESS = (Result.FETCHED, Result.NOTMODIFIED)
_REDIRECT = (Result.REDIR_PERM, Result.REDIR_TEMP)


class Visits:
    """The visits of one commit."""

    def __init__(self, updater: Updater) -> None:
        self._updater = updater
        self._tx = updater.tx
        self._urls: list[str] = []
        self._lines: dict[Part, list[Any]] = {
            Part.CRAWL_GENERATE: [],
            Part.CRAWL_FETCH: [],
            Part.CRAWL_PARSE: [],
        }

    def add(self, job: Job, report: Report) -> None:
        updater, url, outcome = self._updater, job.url, report.outcome
        updater.chain.errors.update(report.errors)
        old = self._tx.get(url)
        if old is None:  # Erased while it was in flight.
            return
        if outcome.result is Result.DEFERRED:
            if old.slot is not Slot.REFUSED:
                updater.save(url, old, updater.transitions.after_visit(old, outcome))
            return
        parse = report.parse
        if outcome.result is Result.NOTMODIFIED and (parse := self._unchanged_parse(url, old)) is None:
            return
        self._append(report)
        self.apply(url, old, outcome, parse, report.refused)
        self._log(job, outcome)

    def apply(
        self, url: str, old: CrawlDatum, outcome: Outcome, parse: Parse | None, refused: list[str] | None
    ) -> None:
        updater = self._updater
        if outcome.made_by == "reparse" and old.live:  # Its links were paid when it was fetched.
            updater.save(url, old, replace(old.copy(), page=outcome.page))
            updater.expand(url, parse)
            return
        outcome = maintenance.judge(updater, old, outcome)
        old = self._tx.get(url) or old  # Putting other pages back may have changed its group's keeper.
        datum, redirected = updater.transitions.after_visit(old, outcome), outcome.result in _REDIRECT
        if datum.requested_at != old.requested_at and outcome.made_by == "fetch":
            updater.traps.note(url, old, outcome.gist or outcome.location.partition("?")[0])
        moves_scope = (
            redirected and outcome.result is Result.REDIR_PERM and old.sets_scope and not old.fetched_at
        )
        if moves_scope and not updater.rules.refusal(outcome.location, seed=True):
            updater.widen_scope(outcome.location)
            refused = []
        if old.slot is Slot.REFUSED:  # The rules changed while it was in flight.
            refuse(datum, old.reason)
        updater.score(url, old, datum)
        if datum.slot is not Slot.WAITING:  # A short retry keeps its cash for the visit that succeeds.
            pays = datum.slot is not Slot.REFUSED and (redirected or outcome.result in _SUCCESS)
            links = updater.follow(url, datum, parse or Parse(), refused) if pays else []
            updater.chain.links_paid(url, datum, links)
            updater.send(links)
            paid = [(link.url, link.score) for link in links]
            self._lines[Part.CRAWL_PARSE].append(
                {
                    "url": url,
                    "signature": datum.page.signature if datum.live and datum.page else None,
                    "links": paid,
                }
            )
            if redirected:
                settle_redirect(updater, url, datum, outcome, followed=bool(links))
                outcome.reason = datum.reason
            if moves_scope and links and self._tx.get(outcome.location) is None:
                updater.save(outcome.location, None, replace(updater.new_record(links[0]), sets_scope=True))
        updater.put(url, old, datum)

    def _unchanged_parse(self, url: str, old: CrawlDatum) -> Parse | None:
        """The stored links, for a 304 to pay. If they are lost, the page is asked for again, in full."""
        try:
            if old.page is not None:
                return self._tx.reader.parse_data(old.page)
            reason = "its stored copy is gone"
        except DamageError as error:
            reason = str(error)
        datum = forget_page(old, reason, self._updater.now())
        if datum.slot is not Slot.REFUSED:
            datum.slot, datum.due_at = Slot.WAITING, self._updater.now()
        self._updater.save(url, old, datum)
        return None

    def _append(self, report: Report) -> None:
        outcome = report.outcome
        if report.record:
            outcome.response = self._tx.segment().append(Part.CONTENT, report.record)
        if outcome.page is not None and report.parse_data:
            segment, content = self._tx.segment(), outcome.page.content
            outcome.page = replace(
                outcome.page,
                content=outcome.response if content == NOWHERE else content,
                parse_data=segment.append(Part.PARSE_DATA, report.parse_data),
                parse_text=segment.append(Part.PARSE_TEXT, report.parse_text),
            )

    def _log(self, job: Job, outcome: Outcome) -> None:
        was = job.datum
        entry = {"url": job.url, "at": job.generated_at, "sort": job.sort, "status": was.status}
        self._lines[Part.CRAWL_GENERATE].append(
            entry | {"score": was.score, "depth": was.depth, "metadata": was.metadata}
        )
        self._lines[Part.CRAWL_FETCH].append(outcome)
        self._urls.append(job.url)

    def commit(self) -> None:
        if self._urls:
            segment = self._tx.segment()
            visit = Visit(*(segment.append(part, frame(lines)) for part, lines in self._lines.items()))
            segment.info.visits += len(self._urls)
            self._tx.meta.visits += len(self._urls)
            for url in self._urls:
                if datum := self._tx.get(url):
                    datum.visit = visit  # Safe to edit: this transaction made it.
        self._updater.commit()
