"""The page whose URL is the whole query. The index does not hold a URL's words, so the crawldb is asked."""

import re

from crawlerd.model.records import MAX_HOPS
from crawlerd.plugins.urls.seeds.lines import with_scheme
from crawlerd.search.query.steps import Steps

# A path may have spaces. After a space in a query string or a fragment, other words of the query begin.
_ONE_URL = re.compile(r"[^?#]*(?:[?#]\S*)?")


def page_at(steps: Steps, text: str) -> str | None:
    """The stored URL of the searchable page that `text` leads to, through redirects and duplicates."""
    url = text.encode(errors="replace").decode().strip().strip('"<>')
    if not (with_scheme(url) and _ONE_URL.fullmatch(url)):
        return None
    for _ in range(MAX_HOPS):
        target = steps.leads_to(url)
        if target in ("", url):
            return target or None
        url = target
    return None
