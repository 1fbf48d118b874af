"""Which groups speak for a URL, and what their figures say of it. Nothing here writes."""

from collections.abc import Callable
from typing import NamedTuple
from zlib import crc32

from crawlerd.config import Settings
from crawlerd.model import CrawlDatum, Status
from crawlerd.store.tables import Readable
from crawlerd.store.yields import Counts, read_counts, read_mark
from crawlerd.urls.parts import domain_of, host_of, origin_of
from crawlerd.urls.patterns import Pattern
from crawlerd.urls.shapes import page_name, pinning_ids, shape_of, simpler_forms, split_parameters

HELD = "trap: "  # How the reason of a held URL starts.
_REQUESTS_PER_PAGE = 10  # A group that needs more requests than this for each useful page may be held back.
VIEW_WEIGHT = 5  # A barren view of another page, such as its history, counts as this many barren pages.
_LONG_RUN_BUDGETS = 10  # After so much waste in a row, a group's good past no longer counts.
_LIMIT_BUDGETS = 50
_UNPROVEN_PARAMETER = 0.1
_RAW_PROMISE = 1e-4
_LEAST_PROMISE = 1e-12


class Group(NamedTuple):
    site: str
    name: str
    counts: Counts
    is_limited: bool = False  # The group may have only so many pages, however new they look.

    @property
    def key(self) -> str:
        return f"{self.site} {self.name}"

    @property
    def weighed_tries(self) -> int:
        return self.counts.tries + (VIEW_WEIGHT - 1) * self.counts.views

    @property
    def is_good(self) -> bool:
        return 2 * self.counts.useful >= self.weighed_tries > 0


class Groups(NamedTuple):
    """The groups of one URL. A good group overrules those that are broader."""

    own: Group
    narrow: list[Group]
    broad: list[Group]
    # The groups that go by how the URL was found, and not by its shape.
    found: list[Group]
    parameters: int

    @property
    def all(self) -> list[Group]:
        return [*self.narrow, self.own, *self.broad, *self.found]

    @property
    def deciding(self) -> list[Group]:
        if self.own.is_good:
            return [*self.narrow, self.own, *(group for group in self.found if group.is_limited)]
        if any(group.is_good and group.counts.useful > 1 for group in self.narrow):
            return self.narrow
        return self.all


class Judge:
    """Reads the figures through the source that it is given, on the thread that owns that source."""

    def __init__(
        self, source: Readable, record_of: Callable[[str], CrawlDatum | None], settings: Settings
    ) -> None:
        self._source = source
        self._record_of = record_of
        self._enabled = settings.traps.enabled
        self._budget = settings.traps.budget
        self._included = [Pattern(pattern, "scope.include") for pattern in settings.scope.include]

    def exemption(self, url: str, datum: CrawlDatum) -> str | None:
        """Why the URL is fetched whatever its groups yield."""
        if not self._enabled:
            return "traps.enabled is false"
        if datum.seed:
            return "it is a seed"
        if datum.requested_at:
            return "it has been requested before"
        if self._included and self._is_singled_out(url):
            return "it matches scope.include"
        return None

    def _is_singled_out(self, url: str) -> bool:
        """A pattern that also matches the front page only names the site, and vouches for none of its groups."""
        front_page = f"{origin_of(url)}/"
        try:
            return any(pattern.search(url) and not pattern.search(front_page) for pattern in self._included)
        except TimeoutError:
            return False

    def form_of(self, url: str) -> str:
        """The first URL of a path is judged as that path, because its parameters may mean nothing."""
        for form in simpler_forms(url):
            record = self._record_of(form)
            is_known = record is not None and record.status is not Status.BLOCKED
            if not is_known and read_mark(self._source, form) in (None, url_mark(url)):
                return form
        return url

    def groups(self, form: str, datum: CrawlDatum, host_is_new: bool) -> Groups:
        origin = origin_of(form)
        shape = shape_of(form)
        return Groups(
            self._group(origin, shape.own),
            [self._group(origin, name) for name in shape.narrow],
            [self._group(origin, name) for name in shape.broad],
            self._found_groups(form, datum, host_is_new),
            shape.parameters,
        )

    def _group(self, site: str, name: str, is_limited: bool = False) -> Group:
        return Group(site, name, read_counts(self._source, f"{site} {name}"), is_limited)

    def _found_groups(self, url: str, datum: CrawlDatum, host_is_new: bool) -> list[Group]:
        found = []
        parent = self._record_of(datum.parent) if datum.parent else None
        if parent and parent.is_catch_all:
            found.append(self._group(origin_of(url), "links on the page that the site gives for any path"))
        if host_is_new:
            host = host_of(url)
            domain = domain_of(host)
            if domain != host.removeprefix("www."):
                found.append(self._group(domain, f"the subdomains of {domain}", is_limited=True))
        marks = pair_marks(url)
        if marks and all(read_mark(self._source, mark) is not None for mark in marks):
            place = split_parameters(url)[0]
            name = f"{place.removeprefix(origin_of(url))} with new combinations of known parameters"
            found.append(self._group(origin_of(url), name, is_limited=True))
        return found

    def is_barren(self, group: Group) -> bool:
        counts = group.counts
        if counts.waste >= _LONG_RUN_BUDGETS * self._budget:
            return True
        return counts.waste >= self._budget and counts.useful * _REQUESTS_PER_PAGE < group.weighed_tries

    def is_over_limit(self, group: Group) -> bool:
        return group.is_limited and group.counts.tries >= _LIMIT_BUDGETS * self._budget

    def objector(self, groups: Groups) -> Group | None:
        """The group that holds the URL back, if any. Of several, the one that has wasted most."""
        against = [group for group in groups.deciding if self.is_barren(group)]
        against += [group for group in groups.found if self.is_over_limit(group)]
        return max(against, key=lambda group: group.counts.waste, default=None)

    def is_new_among_views(self, url: str, group: Group) -> bool:
        """Whether the group's barren pages are mostly views of others, while no page has had this URL's name.

        Such a URL may be a page that only one version of a manual has.
        """
        name = page_name(url)
        if not name or split_parameters(url)[1] or group.is_limited:
            return False
        barren = group.counts.tries - group.counts.useful
        return 2 * group.counts.views > barren and read_mark(self._source, name_mark(url, name)) is None

    def reason(self, group: Group) -> str:
        """It has no figures, so that all URLs which one group holds back have the same reason."""
        if self.is_over_limit(group):
            return f"{HELD}its group, {group.name}, has had as many pages as traps.budget allows"
        return f"{HELD}the pages of its group, {group.name}, bring almost nothing new (traps.budget)"

    def describe(self, url: str, datum: CrawlDatum, host_is_new: bool) -> tuple[bool, str]:
        """For `explain`: whether the URL may be fetched, and its group with the figures."""
        form = url if datum.requested_at else self.form_of(url)
        groups = self.groups(datum.counted_as or form, datum, host_is_new)
        objector = self.objector(groups)
        group = objector or groups.own
        figures = (
            f"its group is {group.name}: {group.counts.useful} of {group.counts.tries} pages were useful"
        )
        if objector is None:
            return True, figures
        if self.is_new_among_views(url, objector):
            return True, f"{figures}, but no page has had its name"
        if exemption := self.exemption(url, datum):
            return True, f"{figures}, but {exemption}"
        return False, f"{figures}, so only samples are fetched; a seed or scope.include overrides that"


def url_mark(url: str) -> int:
    """The value of a path's mark, which says which URL was the first of that path."""
    return crc32(url.encode())


def name_mark(url: str, name: str) -> str:
    """The mark which says that a path of the URL's origin has ended in this name."""
    return f"{origin_of(url)} name {name}"


def pair_marks(url: str) -> list[str]:
    """A mark for each parameter, if there are enough of them to be a combination of search filters."""
    if url.count("=") < 3:
        return []
    place, pairs = split_parameters(url)
    return [f"{place} {pair}" for pair in pairs]


def promise_of(url: str, groups: Groups) -> float:
    """The factor on a URL's sort value. It is 1 unless a group does badly, or the URL's parameters are unproven."""
    promise = 1.0
    for group in groups.deciding:
        share = (group.counts.useful + 2) / (group.weighed_tries + 2)
        if share < 0.5:
            promise = min(promise, share**3)
    # Raw text is often a second copy of a page that has a title and links, so that page should come first.
    if any(2 * group.counts.raw > group.counts.tries > 1 for group in groups.deciding):
        promise *= _RAW_PROMISE
    unproven = len(split_parameters(url)[1])
    if groups.own.is_good:
        unproven = max(0, unproven - groups.parameters)
    else:
        unproven += pinning_ids(url)
    promise *= _UNPROVEN_PARAMETER**unproven
    return max(promise, _LEAST_PROMISE)
