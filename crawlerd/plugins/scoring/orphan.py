"""Orphan: a page that has lost all its inlinks goes, in time.

Only records with no inlink in the linkdb are shown to `orphaned_score`. So a page that is still
linked to stays, however seldom its sources are fetched and however long the daemon was stopped.
"""

from crawlerd.model import lifecycle
from crawlerd.model.records import DAY_S, CrawlDatum, Link, Slot, Status
from crawlerd.plugins.scoring.base import ScoringFilter, trusted

_LINKED_AT = "linked_at"  # A key of `CrawlDatum.state`.


@trusted
class Orphan(ScoringFilter):
    def update_db_score(self, url: str, old: CrawlDatum | None, datum: CrawlDatum, links: list[Link]) -> None:
        if links or (datum.parent and _LINKED_AT not in datum.state):
            datum.state[_LINKED_AT] = self.context.now()
        if not lifecycle.is_orphaned(datum) or datum.slot is Slot.REFUSED:
            return
        # An orphan has another status only if the operator has had it fetched by name.
        has_answered = datum.status not in (Status.GONE, Status.ORPHAN)
        if links or datum.seed or has_answered:
            lifecycle.adopt(datum)

    def orphaned_score(self, url: str, datum: CrawlDatum) -> None:
        if datum.seed or datum.kept or _LINKED_AT not in datum.state or datum.slot is Slot.REFUSED:
            return
        settings = self.context.settings.scoring.orphan
        age_s = self.context.now() - datum.state[_LINKED_AT]
        if age_s <= min(settings.gone_after_s, settings.orphan_after_s):
            return
        status = Status.ORPHAN if age_s > settings.orphan_after_s else Status.GONE
        if not (lifecycle.is_orphaned(datum) and datum.status is status):
            lifecycle.orphan(
                datum, status, f"no page has linked to it for {age_s / DAY_S:.0f} days (scoring.orphan)"
            )

    def refusal(self, url: str, datum: CrawlDatum) -> str | None:
        return "no page links to it any more (scoring.orphan)" if lifecycle.is_orphaned(datum) else None
