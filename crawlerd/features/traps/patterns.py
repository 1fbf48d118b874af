"""Which pattern pays for a URL, and whether that pattern can afford it. Nothing here writes."""

import re
from collections.abc import Callable
from urllib.parse import unquote_plus

from crawlerd.features.traps.tables import BUDGETS, Budget, was_seen
from crawlerd.model.records import CrawlDatum
from crawlerd.plugins.urls.parts import domain_of, host_of, origin_of, path_of
from crawlerd.plugins.urls.patterns import Pattern
from crawlerd.plugins.urls.shapes import shape_of, split_parameters
from crawlerd.settings.schema import Settings
from crawlerd.store.tables import Readable

# A pattern's name is an origin and a shape. These endings set some of a shape's URLs apart from the others.
_OF_KNOWN_PAGES = " (naming known pages)"
_LINKS = " (links on its useless pages)"
_FOLDERS = re.compile("^.*[/:]")


def names_in(url: str) -> list[str]:
    """The names of pages that a URL may refer to. The first is that of its path, and the others are its parameters' values.

    A number names a page only together with its folders.
    """
    place, pairs = split_parameters(url)
    path = unquote_plus(path_of(place)).rstrip("/")
    last_part = _FOLDERS.sub("", path)
    values = [_FOLDERS.sub("", unquote_plus(pair.rpartition("=")[2])) for pair in pairs]
    names = [path if last_part.isdecimal() else last_part, *filter(None, values)]
    return [f"{origin_of(url)} {name.replace('_', ' ')}" for name in names]


class Patterns:
    """Reads the tables through the source that it is given, on the thread that owns that source."""

    def __init__(
        self, source: Readable, record_of: Callable[[str], CrawlDatum | None], settings: Settings
    ) -> None:
        self._source = source
        self._record_of = record_of
        self._included = [Pattern(pattern, "scope.include") for pattern in settings.scope.include]
        self.enabled = settings.traps.enabled
        self.full_budget = settings.traps.budget
        self.half_budget = (settings.traps.budget + 1) // 2

    def known_names(self, url: str) -> list[str]:
        """The names in the URL that useful pages without parameters have."""
        return [name for name in names_in(url) if was_seen(self._source, name)]

    def own_pattern(self, url: str) -> str:
        """URLs with a new path and new names have a pattern to themselves, so that repeats cannot crowd them out."""
        is_known = was_seen(self._source, split_parameters(url)[0]) or self.known_names(url)
        return origin_of(url) + shape_of(url) + (_OF_KNOWN_PAGES if is_known else "")

    def payer(self, url: str, datum: CrawlDatum, own_pattern: str) -> str:
        """The links of a pattern's useless pages share one budget, so that a trap gains nothing by new shapes.

        A URL whose own pattern has had a useful page is exempt from that.
        """
        parent = self._record_of(datum.parent) if datum.parent else None
        if parent is None or not parent.charged_to or self.budget(own_pattern).useful:
            return own_pattern
        if domain_of(host_of(datum.parent)) != domain_of(host_of(url)):
            return own_pattern
        # A shape has no space, so this leaves the origin and the shape of the path.
        return parent.charged_to.partition(" ")[0].partition("?")[0] + _LINKS

    def budget(self, pattern: str) -> Budget:
        return BUDGETS.get(self._source, pattern) or Budget()

    def exemption(self, url: str, datum: CrawlDatum) -> str | None:
        """Why the URL is fetched whatever its pattern has spent."""
        if not self.enabled:
            return "traps.enabled is false"
        if datum.seed:
            return "it is a seed"
        if datum.requested_at:
            return "it has been requested before"
        if datum.sitemap_of:
            return "it is a sitemap"
        if datum.sample_of:
            return "it is a sample"
        if self._included and self._is_singled_out(url):
            return "it matches scope.include"
        return None

    def _is_singled_out(self, url: str) -> bool:
        """A regular expression that also matches the front page only names the site, and vouches for no part of it."""
        front_page = f"{origin_of(url)}/"
        try:
            return any(each.search(url) and not each.search(front_page) for each in self._included)
        except TimeoutError:
            return False

    def describe(self, url: str, datum: CrawlDatum) -> tuple[bool, str]:
        """For `explain`: whether the URL may be fetched, and why."""
        exemption = self.exemption(url, datum)
        if exemption and not datum.charged_to:
            return True, f"it is never held back, since {exemption}"
        pattern = datum.charged_to or self.payer(url, datum, self.own_pattern(url))
        budget = self.budget(pattern)
        figures = (
            f"{budget.useful} of {budget.pages} pages were useful (had new content) among the URLs that look like "
            f"{path_of(pattern)}, where * is any text and # is a number"
        )
        if exemption or budget.spent < self.half_budget:
            return True, figures
        return False, f"{figures}; so only samples are fetched, but a seed or scope.include overrides that"
