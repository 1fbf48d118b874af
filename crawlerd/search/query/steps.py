"""The steps of a search, and what they hand to each other. With shards, the structs travel between processes.

Every command imports this module, so it must import nothing that is slow to load.
"""

from collections.abc import Mapping
from typing import Annotated, Literal, Protocol

from msgspec import Meta, Struct

from crawlerd.model.results import Hit
from crawlerd.search.query.base import Match

MAX_HITS = 10_000
MAX_QUERY_CHARS = 1000
Term = Annotated[str, Meta(pattern=r"\S", max_length=1000)]  # A word or passage of a query.
TextField = Literal["title", "anchor"]
Weight = Annotated[float, Meta(gt=0, le=100)]
Time = Annotated[int, Meta(ge=-(1 << 40), le=1 << 40)]


class Text(Struct, frozen=True, tag=True):
    """One typed word or phrase. `os.path` is one, with two `words`."""

    words: Annotated[tuple[Term, ...], Meta(min_length=1)]
    as_typed: bool = False  # The words must follow each other, in just this form.
    field: TextField | None = None


class Tag(Struct, frozen=True, tag=True):
    field: Literal["id", "site", "type", "tag", "lang"]
    value: str


class UrlPattern(Struct, frozen=True, tag=True):
    pattern: str


class Period(Struct, frozen=True, tag=True):
    start: Time | None
    end: Time | None  # The first second that is not part of the period.


class Either(Struct, frozen=True, tag=True):
    choices: "list[Clause]"


class Group(Struct, frozen=True, tag=True):
    """A page needs one of `optional` too, unless `required` has words."""

    required: "list[Clause]" = []
    optional: "list[Clause]" = []
    excluded: "list[Clause]" = []


Clause = Text | Tag | UrlPattern | Period | Either | Group


class Usage(Struct, omit_defaults=True):
    """How the crawl uses a word."""

    pages: int = 0  # Those whose main content has the word, in any form.
    forms: dict[str, int] = {}  # About how many pages have each.
    is_stop_word: bool = False
    is_outside_content: bool = (
        False  # The main content of no page has the word, but the rest of some page has.
    )
    # Only for a word that no page has as typed: the words that may have been meant, and how likely each is.
    near: dict[str, int] = {}
    longer: int = (
        0  # Only for a query's last word: the pages of the commonest other word that starts with it.
    )


class Vocabulary(Struct, omit_defaults=True):
    pages: int = 0
    words: dict[str, Usage] = {}
    quoted: list[str] = []  # Of the passages that were asked about, those that a page has word for word.


class Word(Struct, frozen=True, omit_defaults=True):
    weight: Weight  # The inverse document frequency of all its forms together.
    forms: dict[Term, Weight]  # How much each counts, the best first.
    is_outside_content: bool = False
    defined_as: Term = ""  # For a dotted name: the pages that define it so have it too, whatever they write.


class Plan(Struct, frozen=True, omit_defaults=True):
    """A query, and all that the whole crawl knows about its words."""

    clause: Clause
    words: dict[str, Word]  # By their typed form, in the query's order. Stop words are left out.
    sequence: tuple[Term, ...]  # All of the query's words in order, as corrected.
    text: str = ""  # For the other searchers. They are not asked if it is empty.
    typed: str = ""  # The same, before any correction.
    needs_every_word: bool = False
    outside_content: bool = False  # The rest of each page is searched too.
    # The names that were typed in joined parts and that some page has so. "os path" is the key for `os.path`.
    joined: dict[str, Word] = {}


class Detail(Struct, frozen=True, omit_defaults=True):
    """What a hit holds beyond its best place."""

    markdown: bool = False
    other_places: int = 0  # At most this many.
    rescored: bool = False  # Its score grows with that of its best section.


class Found(Struct, omit_defaults=True):
    total: int = 0
    matches: list[Match] = []
    counts: dict[str, dict[str, int]] = {}
    has_every_word: bool = False  # The main content of some page has.
    is_outside_content: bool = False  # Failing that, the rest of some page has the words side by side.
    others: dict[str, list[Match]] = {}  # By the name of each other searcher.
    added: list[str] = []  # The pages that only the other searchers found.


class Steps(Protocol):
    def look_up(self, words: dict[str, bool], passages: list[str], query: str) -> Vocabulary:
        """`words` tells of each whether it may take other forms. `passages` are parts of `query`."""

    def endings(self, prefix: str, before: list[str]) -> dict[str, int]:
        """The words that start with `prefix`, and how likely each is after the words or phrases `before`."""

    def spellings(self, words: list[str]) -> dict[str, str]:
        """How some page writes each of these words of the index, with its accents but in lower case."""

    def leads_to(self, url: str) -> str:
        """For a URL as typed, its stored spelling if it is searchable, or else its keeper or its redirect's target.

        Empty if there is none of those.
        """

    def find(self, plan: Plan, limit: int, counts: bool) -> Found: ...

    def hits(self, plan: Plan, matches: list[Match], detail: Detail) -> list[Hit]: ...


def commonest(counts: Mapping[str, int], limit: int | None = None) -> dict[str, int]:
    """The commonest first, and without those whose count is 0."""
    used = sorted((name for name in counts if counts[name]), key=lambda name: (-counts[name], name))
    return {name: counts[name] for name in used[:limit]}
