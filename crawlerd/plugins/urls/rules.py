"""The enabled normalisers and filters, as one chain."""

from collections.abc import Callable, Iterable
from functools import lru_cache

from crawlerd.model.errors import describe
from crawlerd.plugins.loading import Context, Kind, load
from crawlerd.plugins.urls.filters import UrlFilter
from crawlerd.plugins.urls.normalise import BasicNormaliser, UrlNormaliser, resolve, without_userinfo
from crawlerd.plugins.urls.parts import origin_of
from crawlerd.plugins.urls.routes import route_of

_CACHED_CHARS = 200  # Longer hrefs and folders are not cached, which bounds the cache's memory.
_ABSOLUTE = ("https://", "http://")


Target = tuple[str, str | None]  # A link's URL, and the reason if a filter refuses it.


class UrlRules:
    """Turns text into the crawl's URLs, and judges them. Each thread or process makes its own."""

    def __init__(self, context: Context, schemes: Iterable[str] | None) -> None:
        """With `schemes` of None, every scheme passes. That is for URLs which are only looked up."""
        self._prefixes = ("",) if schemes is None else tuple(f"{scheme}://" for scheme in schemes)
        self._max_length = context.settings.urls.max_length
        self._normalisers: dict[str, UrlNormaliser] = load(Kind.URL_NORMALISER, context)
        self._filters: dict[str, UrlFilter] = load(Kind.URL_FILTER, context)
        self._cached_link = lru_cache(maxsize=30_000)(self._link)

    def normalise(self, href: str, base: str | None = None, is_asset: bool = False) -> str:
        """The crawl's spelling of a URL. Raises ValueError with the reason if it has none."""
        try:
            url = without_userinfo(resolve(href, base))
        except ValueError:
            raise ValueError("not a valid URL") from None
        self._check(url)
        for name, normaliser in self._normalisers.items():
            try:
                if is_asset and isinstance(normaliser, BasicNormaliser):
                    changed = normaliser.normalise_asset(url)
                else:
                    changed = normaliser.normalise(url)
                if changed != url:
                    url = without_userinfo(resolve(changed))
            except Exception as error:
                raise ValueError(f"URL normaliser {name} failed: {describe(error)}") from error
        self._check(url)
        return url

    def normalise_with_route(self, text: str) -> str:
        """As `normalise`, but a fragment stays if it may be a page of its own."""
        url = self.normalise(text) + route_of(text)
        self._check(url)
        return url

    def _check(self, url: str) -> None:
        if not url.startswith(self._prefixes):
            raise ValueError(f"no protocol in fetch.protocols handles {url.partition(':')[0][:20]}: URLs")
        if len(url) > self._max_length:
            raise ValueError(f"longer than urls.max_length ({self._max_length} characters)")

    def refusal(self, url: str, seed: bool = False) -> str | None:
        """The first filter's objection, or None. A filter that raises counts as refusing the URL."""
        if not url.startswith(self._prefixes):
            return "no protocol in fetch.protocols handles it"
        for name, url_filter in self._filters.items():
            try:
                if reason := url_filter.refusal(url, seed):
                    return reason
            except Exception as error:
                return f"URL filter {name} failed: {describe(error)}"
        return None

    def link_resolver(self, base: str | None) -> Callable[[str], Target | None]:
        """A function from each href of one page to its target, or to None if it is no usable link."""
        # Most links mean the same from every page of a folder, so those share their cache entries.
        path = (base or "").partition("?")[0]
        folder = path[: path.rfind("/") + 1]
        is_cached_folder = 0 < len(folder) < _CACHED_CHARS
        # A menu's links mostly start with "/", and so mean the same from every folder of a site.
        root = f"{origin_of(folder)}/" if folder.startswith(_ABSOLUTE) else folder

        def target_of(href: str) -> Target | None:
            if 0 < len(href) < _CACHED_CHARS:
                if href.startswith(_ABSOLUTE):
                    return self._cached_link(href, None)
                # Other hrefs, such as "?q" and "http:?q", can borrow the page's whole path.
                needs_only_folder = href[0] in "./" or (href[0].isalnum() and ":" not in href)
                if needs_only_folder and is_cached_folder:
                    return self._cached_link(href, root if href[0] == "/" else folder)
            return self._link(href, base)

        return target_of

    def _link(self, href: str, base: str | None) -> Target | None:
        try:
            url = self.normalise(href, base)
        except ValueError:
            return None
        return url, self.refusal(url)


def may_lead_to(source: str, target: str) -> bool:
    """Only a local file can lead to a local file."""
    return not target.startswith("file:") or source.startswith("file:")


def max_hrefs_examined(max_links: int) -> int:
    """How many of one page's hrefs are searched for `max_links` usable ones. This bounds a page's time."""
    return max(2 * max_links, 50_000)
