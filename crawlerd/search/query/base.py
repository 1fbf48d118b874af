"""The interface by which an index takes part in search. An index writer offers its searcher."""

from collections.abc import Callable, Sequence
from typing import Protocol

from msgspec import Struct

from crawlerd.model.results import Count

# Of these URLs, those that obey the query's filters, quotes, ANDs and exclusions.
Admit = Callable[[Sequence[str]], set[str]]
# A `Searcher` scores a barely related page near 0, and a clearly related one at least this.
STRONG_SCORE = 0.2


class Match(Struct, frozen=True, omit_defaults=True):
    url: str
    score: float  # Higher is better. One searcher's scores must be comparable between shards.
    # Where in the plain text of the best of `sections` the match lies, in characters. A snippet with no query word starts there.
    start: Count = 0
    # By `Section.id`, how well the searcher thinks that each of the page's best sections answers, from 0 to 1.
    sections: dict[str, float] = {}
    is_named: bool = False  # The query is this page's name.


class Searcher(Protocol):
    """Adds pages to those that the query's words find. Any thread may call it, even while its writer writes."""

    def find(self, text: str, limit: int, admit: Admit, typed: str) -> list[Match]:
        """The best pages for `text` among those that `admit` keeps, best first, and each once.

        `text` is the query without its operators, filters and excluded words, and with its corrections.
        `typed` is the same without the corrections, since a word that no page has may still be a real word.
        """
