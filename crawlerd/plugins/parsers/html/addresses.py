"""The addresses in a page, made absolute for a reader. Unlike the crawl's URLs, they keep their fragments."""

from ada_url import join_url

from crawlerd.plugins.urls.normalise import without_userinfo

_MAX_URL_CHARS = 8192
_HARMLESS_SCHEMES = frozenset({"http", "https", "ftp", "mailto", "tel"})


class Addresses:
    def __init__(self, page_url: str, base_href: str) -> None:
        self._schemes = _HARMLESS_SCHEMES | {page_url.partition(":")[0]}
        self._base = page_url
        self._base = self.absolute(base_href) or page_url

    def absolute(self, href: str) -> str:
        """Empty if there is no address, or if following it would run a script or open a local file."""
        if not href.strip() or len(href) > _MAX_URL_CHARS:
            return ""
        try:
            url: str = join_url(self._base, href)
        except ValueError:
            return ""
        return without_userinfo(url) if url.partition(":")[0] in self._schemes else ""
