"""The scoring filter interface: Nutch's nine hooks, and five that a stream needs besides."""

from collections.abc import Sequence
from typing import TypeVar

from crawlerd.model.records import Content, CrawlDatum, Inlink, Link, Parse
from crawlerd.plugins.loading import Plugin

Fields = dict[str, str | int | float | list[str]]


class ScoringFilter(Plugin):
    """Each hook here does nothing. Override those that you need; they edit their arguments in place.

    The two `pass_score` hooks run in parse workers, on copies. All others run on the daemon's update
    thread, and may keep values in `self.context.state`. `explain` makes filters of its own.
    """

    def injected_score(self, url: str, datum: CrawlDatum) -> None:
        """Called for each injected seed, after the seed line's score and metadata are set."""

    def generator_sort_value(self, url: str, datum: CrawlDatum, value: float) -> float:
        """The URL's place in the frontier, highest first. The chain starts from 1."""
        return value

    def pass_score_before_parsing(self, url: str, datum: CrawlDatum, content: Content) -> None:
        """Carry values from the record into `content.metadata`."""

    def pass_score_after_parsing(self, url: str, content: Content, parse: Parse) -> None:
        """Carry values from the content, or work them out, into `parse.metadata`."""

    def initial_score(self, url: str, datum: CrawlDatum | Link) -> None:
        """Called for each link before it is paid, and for each record that a link has just created."""

    def distribute_score_to_outlinks(
        self, url: str, datum: CrawlDatum, parse: Parse, targets: list[Link], all_count: int
    ) -> None:
        """Set the targets' scores and metadata, or remove some. `all_count` includes refused links.

        It also runs when stored links are looked at again. Only links to unknown URLs then keep their scores.
        """

    def update_db_score(self, url: str, old: CrawlDatum | None, datum: CrawlDatum, links: list[Link]) -> None:
        """Called when a record changes, after its status and schedule are set. `links` are its new inlinks."""

    def orphaned_score(self, url: str, datum: CrawlDatum) -> None:
        """Called daily for each of the records that no page links to any more."""

    def indexer_score(
        self, url: str, doc: Fields, datum: CrawlDatum, parse: Parse, inlinks: Sequence[Inlink], value: float
    ) -> float:
        """The factor for the page's search score. The chain starts from 1."""
        return value

    def refusal(self, url: str, datum: CrawlDatum) -> str | None:
        """Return a reason not to fetch the URL, or None. It holds until the URL's depth or the settings change."""
        return None

    def links_paid(self, url: str, datum: CrawlDatum, targets: list[Link]) -> None:
        """Called with the targets that the whole chain left, for each visit and when cut links are followed later."""

    def links_crossed(self, links: list[Link], inward: bool) -> None:
        """Called in a sharded crawl for links that have come from another shard (`inward`), or leave for one."""

    def record_removed(self, url: str, datum: CrawlDatum) -> None:
        """The record is about to be erased."""

    def before_commit(self) -> None:
        """Every payment has been delivered, and `self.context.state` is about to be saved."""


_Filter = TypeVar("_Filter", bound=type[ScoringFilter])
TRUSTED: set[type[ScoringFilter]] = set()


def trusted(kind: _Filter) -> _Filter:
    """Mark a built-in filter as one that leaves only storable values, so that the chain need not check them.

    A subclass does not inherit the mark.
    """
    TRUSTED.add(kind)
    return kind
