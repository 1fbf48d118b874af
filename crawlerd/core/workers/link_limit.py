"""`parse.max_outlinks`: which links stay, of a page that has too many.

A link that the crawl will not follow must not take the place of one that it will. So the limit counts the distinct
URLs that pass the URL filters and stay on the page's site. Other links are still of use, to the linkdb and to a
scope that holds several sites, so they have allowances of their own, each of the same size.
"""

from collections.abc import Callable

from crawlerd.model.records import Outlink, Parse
from crawlerd.plugins.urls.rules import Target, max_hrefs_examined
from crawlerd.plugins.urls.scope import marks
from crawlerd.settings.schema import Settings

MAX_SITEMAP_URLS = 50_000  # The limit of the sitemap protocol.


class LinkLimit:
    def __init__(self, settings: Settings) -> None:
        self.max_links = settings.parse.max_outlinks
        self._scope_mode = settings.scope.mode

    def apply(
        self, parse: Parse, found: list[Outlink], target_of: Callable[[str], Target | None]
    ) -> list[Outlink]:
        """Those of `found` that stay, in page order. If some do not, `parse.note` says so."""
        limit = self.max_links
        if parse.kind in ("sitemap", "sitemap_index"):
            limit = max(limit, MAX_SITEMAP_URLS)
        if len(found) <= limit:
            return found
        own_site = self._site_of(parse.url)
        followed: set[str] = set()
        elsewhere: set[str] = set()
        refused: set[str] = set()
        kept_hrefs = set()
        hrefs = list(dict.fromkeys([link.url for link in found]))
        max_hrefs = max_hrefs_examined(limit)
        is_cut = len(hrefs) > max_hrefs
        for href in hrefs[:max_hrefs]:
            target = target_of(href)
            if target is None or target[0] == parse.url:
                continue
            url, refusal = target
            if refusal:
                allowance = refused
            elif self._site_of(url) == own_site:
                allowance = followed
            else:
                allowance = elsewhere
            if len(allowance) < limit or url in allowance:
                allowance.add(url)
                kept_hrefs.add(href)
            elif allowance is not refused:
                is_cut = True
                if allowance is followed:
                    break
        if is_cut:
            kept = len(followed) + len(elsewhere)
            parse.note = f"only {kept} of its {len(hrefs)} links are kept (parse.max_outlinks)"
        return [link for link in found if link.url in kept_hrefs]

    def _site_of(self, url: str) -> str:
        if self._scope_mode == "web":
            return ""
        return marks(url)["domain" if self._scope_mode == "domain" else "host"]
