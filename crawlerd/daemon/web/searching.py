"""A search as the query string gives it, checked and bounded. No I/O."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from urllib.parse import urlencode

from crawlerd.errors import UsageError
from crawlerd.operations.table import Search

MAX_QUERY_CHARS = 500
MAX_PAGE = 100
PAGE_HITS = 10
_FILTER = re.compile(r'[^\s"“”]{0,240}')


@dataclass(frozen=True)
class Asked:
    q: str = ""
    host: str = ""
    type: str = ""
    page: int = 1

    @classmethod
    def parse(cls, arguments: Mapping[str, str]) -> "Asked":
        page = arguments.get("page") or "1"
        q, host, kind = (arguments.get(name, "").strip() for name in ("q", "host", "type"))
        return cls(q, host, kind, int(page) if re.fullmatch("[0-9]{1,9}", page) else 0)

    @property
    def is_empty(self) -> bool:
        return not (self.q or self.host or self.type)

    def search(self) -> Search:
        """Raises UsageError if the query string is wrong."""
        if self.is_empty:
            raise UsageError("give q, host or type")
        if len(self.q) > MAX_QUERY_CHARS:
            raise UsageError(f"the query is longer than {MAX_QUERY_CHARS} characters")
        if not 1 <= self.page <= MAX_PAGE:
            raise UsageError(f"page must be a number from 1 to {MAX_PAGE}")
        filters = {}
        for field, value in (("host", self.host), ("type", self.type)):
            if not _FILTER.fullmatch(value):
                raise UsageError(f"{field} must be one name, with no spaces or quotation marks")
            if value:
                filters[field] = value
        return Search(self.q, PAGE_HITS, offset=(self.page - 1) * PAGE_HITS, filters=filters)

    def link(self, page: int = 1, host: str = "") -> str:
        other = replace(self, page=page, host=host or self.host)
        values = {"q": other.q, "host": other.host, "type": other.type, "page": page if page > 1 else ""}
        return "?" + urlencode({name: value for name, value in values.items() if value})


def page_count(total: int) -> int:
    return min(-(-total // PAGE_HITS), MAX_PAGE)
