"""Orphan: a page that has lost all its inlinks goes, in time.

Only records with no inlink in the linkdb are shown to `orphaned_score`. So a page that is still
linked to stays, however seldom its sources are fetched and however long the daemon was stopped.
"""

from crawlerd.model import DAY_S, CrawlDatum, Link, Slot, Status
from crawlerd.scoring.base import ScoringFilter, trusted

_LINKED_AT = "linked_at"
_WAS = "before_orphan"  # What it was, for when a link comes back.


@trusted
class Orphan(ScoringFilter):
    def update_db_score(self, url: str, old: CrawlDatum | None, datum: CrawlDatum, links: list[Link]) -> None:
        if links or (datum.parent and _LINKED_AT not in datum.state):
            datum.state[_LINKED_AT] = self.context.now()
        if _WAS not in datum.state or datum.slot is Slot.REFUSED:
            return
        if datum.status not in (Status.GONE, Status.ORPHAN):  # It was asked for by name, and has answered.
            del datum.state[_WAS]
        elif links or datum.seed:
            status, datum.live, datum.reason, datum.moved_to = datum.state.pop(_WAS)
            datum.status, datum.slot = Status(status), Slot.DUE if datum.fetched_at else Slot.LOW

    def orphaned_score(self, url: str, datum: CrawlDatum) -> None:
        if datum.seed or datum.kept or _LINKED_AT not in datum.state or datum.slot is Slot.REFUSED:
            return
        settings = self.context.settings.scoring.orphan
        age_s = self.context.now() - datum.state[_LINKED_AT]
        status = Status.ORPHAN if age_s > settings.orphan_after_s else Status.GONE
        if age_s > min(settings.gone_after_s, settings.orphan_after_s) and not (
            _WAS in datum.state and datum.status is status
        ):
            datum.state.setdefault(_WAS, (datum.status.value, datum.live, datum.reason, datum.moved_to))
            datum.status, datum.live, datum.slot, datum.moved_to = status, False, Slot.HELD, ""
            datum.reason = f"no page has linked to it for {age_s / DAY_S:.0f} days (scoring.orphan)"

    def refusal(self, url: str, datum: CrawlDatum) -> str | None:
        return "no page links to it any more (scoring.orphan)" if _WAS in datum.state else None
