"""All that the reducer knows of features. `features/wiring.py` fills these places. For the update thread."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

from crawlerd.model.records import CrawlDatum, Need, Outcome, Page, Parse


class LeaseGate(Protocol):
    """Has the last word before a page's lease, and hears what the request brought."""

    def hold(self, url: str, datum: CrawlDatum) -> str | None:
        """Why the URL is to be held back, if it is. The gate itself must release it again."""

    def end_lease(self, url: str) -> None: ...

    def count(self, url: str, old: CrawlDatum, datum: CrawlDatum, outcome: Outcome) -> None:
        """An answer has made `datum` of `old`. `datum` may still be edited."""


class AnswerGuard(Protocol):
    """May keep a server's answer from taking effect. It is not told of assets."""

    def holds(self, old: CrawlDatum, outcome: Outcome) -> bool:
        """Whether the record is to keep its state and its page for now. A replay takes that from the log instead."""

    def after_answer(self, old: CrawlDatum, datum: CrawlDatum, outcome: Outcome, was_held: bool) -> None:
        """`datum` is about to be saved in place of `old`, and may still be edited."""

    def erase(self, url: str) -> None:
        """Keep nothing of a purged page."""


class Needs(Protocol):
    """Gives records to the assets that documents need."""

    def follow(self, url: str, datum: CrawlDatum, parse: Parse | None) -> None:
        """An answer has taken effect."""

    def expand(self, url: str) -> None:
        """Look again at what a stored document names, since the rules may allow more now."""

    def receive(self, needs: Iterable[Need]) -> None:
        """Take in the needs of a peer's pages."""

    def why_not_fetched(self, datum: CrawlDatum) -> str | None:
        """Why a record that is due is not to be fetched as an asset."""


class Hooks(NamedTuple):
    gate: LeaseGate
    guard: AnswerGuard
    needs: Needs
    # Each does a slice of background work, which is then committed, and returns whether there was any.
    jobs: list[Callable[[], bool]]
    # Fingerprints of the features' settings. A change has every record judged again.
    rules: dict[str, str]
    # Whether such a change calls for a stored page to be fetched again, in full.
    is_stale: Callable[[str, Page], bool]
