"""A search as the query string gives it, checked and bounded, and the links to related searches. No I/O."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from urllib.parse import urlencode

from crawlerd.model.errors import UsageError
from crawlerd.operations.table import Complete, Search
from crawlerd.search.query.steps import MAX_QUERY_CHARS
from crawlerd.util.words import as_typed

MAX_PAGE = 100
PAGE_HITS = 10
MAX_PLACES = 3
# Each parameter that narrows a search, and what the page calls it.
FILTERS = {
    "host": "Host",
    "type": "Type",
    "lang": "Language",
    "url": "URL",
    "after": "After",
    "before": "Before",
}
_FILTER_VALUE = re.compile(r'[^\s"“”]+')
_QUOTATION_MARK = re.compile('["“”„]')


@dataclass(frozen=True)
class Asked:
    q: str = ""
    filters: Mapping[str, str] = field(default_factory=dict)
    exact: bool = False
    page: int = 1
    places: int = 0
    counts: bool = True
    fixed_filters: bool = False

    @classmethod
    def parse(cls, arguments: Mapping[str, str]) -> "Asked":
        """Never raises, so that the page can show a wrong search beside its problem."""
        return cls(
            q=_typed(arguments, "q").strip(),
            filters={name: value for name in FILTERS if (value := _typed(arguments, name).strip())},
            exact=_is_set(arguments, "exact"),
            page=_number(arguments.get("page") or "1"),
            places=_number(arguments.get("places") or "0"),
            counts=arguments.get("counts") not in ("0", "false"),
            fixed_filters=_is_set(arguments, "fixed"),
        )

    @property
    def is_empty(self) -> bool:
        return not (self.q or self.filters)

    def search(self) -> Search:
        """Raises UsageError if the query string is wrong."""
        if self.is_empty:
            raise UsageError(f"give q, or one of {', '.join(FILTERS)}")
        _check_length("the query", self.q)
        if not 1 <= self.page <= MAX_PAGE:
            raise UsageError(f"page must be a number from 1 to {MAX_PAGE}")
        if not 0 <= self.places <= MAX_PLACES:
            raise UsageError(f"places must be a number from 0 to {MAX_PLACES}")
        for name, value in self.filters.items():
            _check_length(name, value)
            if not _FILTER_VALUE.fullmatch(value):
                raise UsageError(f"{name} must be one name, with no spaces or quotation marks")
        offset = (self.page - 1) * PAGE_HITS
        return Search(
            self.q,
            PAGE_HITS,
            offset,
            self.exact,
            self.counts,
            dict(self.filters),
            other_places=self.places,
            fixed_filters=self.fixed_filters,
        )

    def link(self, page: int = 1) -> str:
        values = {"q": self.q, **self.filters}
        if self.exact:
            values["exact"] = "1"
        if page > 1:
            values["page"] = str(page)
        return "?" + urlencode({name: value for name, value in values.items() if value})

    def link_with(self, name: str, value: str) -> str:
        return replace(self, filters={**self.filters, name: value}).link()

    def link_without(self, name: str) -> str:
        return self.link_with(name, "")

    def link_for(self, q: str, exact: bool = False) -> str:
        """Another query under the same filters."""
        return replace(self, q=q, exact=exact).link()

    def link_word_for_word(self) -> str:
        """The query as one phrase, in which `-` and NOT are only text."""
        words = " ".join(_QUOTATION_MARK.sub(" ", self.q).split())
        return self.link_for(f'"{words[: MAX_QUERY_CHARS - 2]}"')


def completion(arguments: Mapping[str, str]) -> Complete:
    """Raises UsageError if the query string is wrong. A space at the end stays: it says that the word is finished."""
    q = _typed(arguments, "q")
    _check_length("the query", q)
    return Complete(q)


def page_count(total: int) -> int:
    return min(-(-total // PAGE_HITS), MAX_PAGE)


def _is_set(arguments: Mapping[str, str], name: str) -> bool:
    return arguments.get(name, "") not in ("", "0", "false")


def _number(text: str) -> int:
    """-1 if the text is no number."""
    return int(text) if re.fullmatch("[0-9]{1,9}", text) else -1


def _typed(arguments: Mapping[str, str], name: str) -> str:
    """Text copied from a right-to-left page brings direction marks, which the box would show as escapes."""
    return as_typed(arguments.get(name, ""))


def _check_length(what: str, text: str) -> None:
    if len(text) > MAX_QUERY_CHARS:
        raise UsageError(f"{what} is longer than {MAX_QUERY_CHARS} characters")
