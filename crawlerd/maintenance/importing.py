"""Pages that reach update from an archive, without a fetch.

There are two steps on the update thread, with the parse workers between them. Both steps check that the
work is still needed, so importing a page twice changes nothing and pays nothing.
"""

from collections import Counter
from collections.abc import Callable

from crawlerd.core.messages import Lease, ParseTask, VisitReport
from crawlerd.core.update.records import Records
from crawlerd.core.update.visits import Visits
from crawlerd.maintenance.archives import Capture
from crawlerd.model import lifecycle
from crawlerd.model.records import DAY_S, CrawlDatum, Result
from crawlerd.plugins.parsers.assets import has_type_of_asset
from crawlerd.plugins.protocols.responses import result_of
from crawlerd.plugins.scoring.chain import ScoringChain
from crawlerd.plugins.urls.policy import UrlPolicy
from crawlerd.settings.schema import Settings
from crawlerd.store import warc
from crawlerd.store.crawldb import Meta
from crawlerd.store.privacy import IMPORTED_AT

_IMPORTED = (Result.FETCHED, Result.REDIR_PERM, Result.REDIR_TEMP, Result.GONE)


class Importer:
    """Decides which captures are news, and folds those into the records. It keeps no state. For the update thread."""

    def __init__(
        self,
        meta: Meta,
        records: Records,
        visits: Visits,
        policy: UrlPolicy,
        chain: ScoringChain,
        settings: Settings,
        now: Callable[[], float],
    ) -> None:
        self._meta = meta
        self._records = records
        self._visits = visits
        self._policy = policy
        self._chain = chain
        self._injected_score = settings.scoring.injected
        self._takes_assets = settings.fetch.assets
        self._now = now

    def plan(self, captures: list[Capture], counts: Counter[str]) -> list[ParseTask]:
        tasks = []
        for capture in captures:
            try:
                rules = self._policy.rules
                may_be_route = warc.converted_content(capture.url, capture.response) is not None
                spell = rules.normalise_with_route if may_be_route else rules.normalise
                url = spell(capture.url)
                if self._is_asset(url, capture):
                    url = rules.normalise(capture.url, is_asset=True)
            except ValueError:
                counts["refused"] += 1
                continue
            datum = self._records.get(url) or CrawlDatum(is_asset=self._is_asset(url, capture))
            at = capture.at
            # An archive's dates are whole seconds. Within one second, a 200 counts as newer than any other answer.
            if capture.response.status == 200:
                at += 0.001
            has_possible_date = 0 < capture.at < self._now() + DAY_S
            if url.startswith("file:") or self._policy.refusal(url, seed=True):
                counts["refused"] += 1
            elif result_of(capture.response.status) not in _IMPORTED or not has_possible_date:
                counts["no_page"] += 1
            elif _has_seen(datum, at):
                counts["not_newer"] += 1
            else:
                tasks.append(ParseTask(url, datum, at, 0.0, capture.response))
        return tasks

    def _is_asset(self, url: str, capture: Capture) -> bool:
        """An asset may come before the page that needs it, so its type must tell."""
        return self._takes_assets and has_type_of_asset(url, capture.response.headers.get("content-type", ""))

    def apply(self, tasks: list[ParseTask], reports: list[VisitReport], counts: Counter[str]) -> None:
        in_order = sorted(zip(tasks, reports, strict=True), key=lambda pair: pair[0].at)
        # Every page gets its record before any is visited, so that they can pay each other.
        fresh = [
            (task, report) for task, report in in_order if self.admit(task.url, task.at, task.datum.is_asset)
        ]
        counts["not_newer"] += len(tasks) - len(fresh)
        for task, report in fresh:
            report.outcome.made_by = "import"
            self._visits.add(Lease(task.url, 0.0, task.datum, self._now()), report)
            counts["imported"] += 1
        self._visits.commit()

    def admit(self, url: str, at: float, is_asset: bool) -> bool:
        """Prepare the record for a capture of that time. Returns False if the capture is no news, or is purged."""
        old = self._records.get(url)
        if (old is not None and _has_seen(old, at)) or self._policy.erases(url):
            return False
        datum = CrawlDatum(is_asset=is_asset) if old is None else old.copy()
        lifecycle.admit_import(datum)
        datum.state[IMPORTED_AT] = at
        if old is None and not is_asset:
            datum.score = self._injected_score
            self._chain.injected_score(url, datum)
            if url not in self._policy.scope:
                self._meta.scope_version += 1  # Links to the URL now count for LinkRank.
        self._records.save(url, old, datum)
        return True


def _has_seen(datum: CrawlDatum, at: float) -> bool:
    return at <= max(datum.fetched_at, datum.state.get(IMPORTED_AT, 0.0))
