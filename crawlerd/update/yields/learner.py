"""Counting what each answer brought, for the groups of its URL and of the pages that led to it."""

from crawlerd.config import Traps
from crawlerd.model import CrawlDatum, Outcome, Result, Sketch
from crawlerd.store.tables import TO_RELEASE
from crawlerd.store.transaction import Transaction
from crawlerd.store.yields import read_mark, write_counts, write_mark
from crawlerd.update.yields.judge import VIEW_WEIGHT, Group, Groups, Judge, name_mark, pair_marks, url_mark
from crawlerd.urls.parts import domain_of, host_of, origin_of
from crawlerd.urls.shapes import (
    has_token,
    is_step_from,
    page_name,
    pinning_ids,
    simpler_forms,
    split_parameters,
    without_tokens,
)

# What a barren page costs, in the units of `traps.budget`, if its URL has no parameter, one, or more.
# The surer it is that the site has nothing there, the higher the cost.
_UNWANTED_COSTS = (10, 10, 40)
_REPEAT_COSTS = (4, 10, 20)
_SIMILAR_COSTS = (2, 5, 10)
# A list or a calendar may be empty for a long stretch, and what lies beyond has no other way in.
_STEP_COST = 1
_CATCH_ALL_COST = 10
_CATCH_ALL_PATHS = 3
# Placeholders are cheap while real pages come between them. A whole copy of a folder soon costs as views do.
_PLACEHOLDER_COST = 1
_PLACEHOLDERS_PER_PAGE = 9
# Broad groups hear only of each group's first pages, so that one large group cannot convict its neighbours.
_HEARD_BY_BROAD_GROUPS = 25
_CREDITED_LEVELS = 3
_MOST_EDITIONS = 10


class Learner:
    """Writes the groups' figures and the marks of what has been seen. For the update thread."""

    def __init__(self, tx: Transaction, judge: Judge, settings: Traps) -> None:
        self._tx = tx
        self._judge = judge
        self._enabled = settings.enabled
        self._budget = settings.budget

    def count(self, url: str, old: CrawlDatum, datum: CrawlDatum, outcome: Outcome) -> None:
        """Count an answer, and note on the new record, `datum`, how it was counted."""
        if not self._enabled or outcome.made_by != "fetch":
            return
        if not old.fetched_at and datum.fetched_at:
            self._count_first(url, datum, outcome)
        elif old.waste and outcome.sketch and self._cost(url, datum, outcome) == 0:
            # A barren page has changed for the better.
            self._credit(url, datum)
            self._credit_ancestors(url, datum.parent)

    def note_paths(self, url: str) -> None:
        """Make the URL the first of its path, unless another is. Call this at the lease, so that only one can be."""
        for form in simpler_forms(url):
            if read_mark(self._tx, form) is None:
                write_mark(self._tx, form, url_mark(url))

    def _count_first(self, url: str, datum: CrawlDatum, outcome: Outcome) -> None:
        form = self._judge.form_of(url)
        cost = self._cost(url, datum, outcome)
        if cost is None:
            return
        host_is_new = not self._tx.host(host_of(url)).requested
        groups = self._judge.groups(form, datum, host_is_new)
        self.note_paths(url)
        for mark in pair_marks(url):
            write_mark(self._tx, mark)
        is_view = self._has_known_name(url, outcome.sketch) and cost > 0
        is_placeholder = is_view and self._is_placeholder(url, datum, outcome.sketch, cost)
        if cost and is_step_from(datum.parent, url):
            cost = max(_STEP_COST, cost // 10)
            is_view = False
        elif is_placeholder and groups.own.counts.tries < _PLACEHOLDERS_PER_PAGE * (
            groups.own.counts.useful + 1
        ):
            cost = _PLACEHOLDER_COST
        elif is_view:
            cost = min(cost * VIEW_WEIGHT, _UNWANTED_COSTS[-1])
        datum.waste = cost
        datum.counted_as = "" if form == url else form
        gap = cost * VIEW_WEIGHT if is_view else cost
        for group in self._hearers(groups):
            if self._judge.is_barren(group):
                group.counts.gap += gap
            group.counts.tries += 1
            group.counts.waste += cost
            if is_view:
                group.counts.views += 1
            if outcome.sketch and outcome.sketch.is_raw:
                group.counts.raw += 1
            if datum.is_catch_all or (outcome.sketch and outcome.sketch.is_unwanted):
                group.counts.unwanted += 1
            if cost:
                write_counts(self._tx, group.key, group.counts)
            else:
                self._add_useful(url, group)
        if not cost and outcome.page and (groups.own.is_good or not split_parameters(url)[1]):
            self._credit_ancestors(url, datum.parent)

    def _is_placeholder(self, url: str, datum: CrawlDatum, sketch: Sketch | None, cost: int) -> bool:
        """Whether a page only stands in for content that its neighbours may well have.

        "No reviews yet" and an untranslated page are such: exact repeats at plain URLs, which a useful page links to.
        """
        is_repeat = cost == _REPEAT_COSTS[0] or datum.is_catch_all
        if not is_repeat or sketch is None or sketch.is_raw or split_parameters(url)[1] or has_token(url):
            return False
        parent = self._tx.get(datum.parent) if datum.parent else None
        return parent is not None and not parent.waste

    def _has_known_name(self, url: str, sketch: Sketch | None) -> bool:
        """Whether another URL's path has ended in the same name. A barren page is then only a view of that one."""
        name = page_name(url)
        if not name:
            return False
        mark = name_mark(url, name)
        if read_mark(self._tx, mark) is not None:
            return True
        # The mark holds a sentence of the name's first page, by which that page's editions are known.
        write_mark(self._tx, mark, sketch.sentences[0] if sketch and sketch.sentences else 0)
        return False

    def _is_edition(self, url: str, sketch: Sketch) -> bool:
        """Whether a page is one of a few near copies under one name, as in the versions of a manual.

        The few words that set it apart may be just those that a reader looks for.
        """
        name = page_name(url)
        if not name or sketch.is_raw or split_parameters(url)[1] or has_token(url):
            return False
        mark = name_mark(url, name)
        if read_mark(self._tx, mark) not in sketch.sentences:
            return False
        editions = (read_mark(self._tx, f"{mark} editions") or 1) + 1
        write_mark(self._tx, f"{mark} editions", editions)
        return editions <= _MOST_EDITIONS

    def _hearers(self, groups: Groups) -> list[Group]:
        counts = groups.own.counts
        is_early = counts.tries < _HEARD_BY_BROAD_GROUPS and 2 * counts.waste < self._budget
        if is_early or any(map(self._judge.is_barren, groups.broad)):
            return groups.all
        return [*groups.narrow, groups.own, *groups.found]

    def _cost(self, url: str, datum: CrawlDatum, outcome: Outcome) -> int | None:
        """0 for a useful page. None for an answer that says nothing about its group, such as an error."""
        parameters = len(split_parameters(url)[1])
        column = min(parameters, 2)
        if outcome.location:
            return self._redirect_cost(url, outcome.location, column)
        if outcome.result in (Result.GONE, Result.DENIED) and outcome.http_status and parameters > 1:
            return _UNWANTED_COSTS[column]
        sketch = outcome.sketch
        if sketch is None:
            return None
        if sketch.is_unwanted:
            return _UNWANTED_COSTS[column]
        site = domain_of(host_of(url))
        # Which of two like pages came first must not matter. So a page beats any that has more parameters,
        # and a formatted page beats its raw text.
        # A page at a lasting URL also beats its revisions.
        named = len(split_parameters(without_tokens(url))[1]) + 2 * pinning_ids(url)
        rank = 2 * max(named, min(parameters, 1)) + (1 if sketch.is_raw else 0)
        is_changed = self._claim(f"{site} whole {sketch.whole}", rank)
        if not is_changed:
            is_new_path = not (parameters or datum.waste or is_step_from(datum.parent, url))
            if is_new_path and self._is_catch_all(url, sketch):
                datum.is_catch_all = True
                return _CATCH_ALL_COST
            return _REPEAT_COSTS[column]
        new_sentences = [each for each in sketch.sentences if self._claim(f"{site} sentence {each}", rank)]
        new_labels = [label for label in sketch.labels if self._claim(f"{site} label {label}", rank)]
        if new_labels or 2 * len(new_sentences) > len(sketch.sentences) or not sketch.sentences:
            return 0
        return 0 if self._is_edition(url, sketch) else _SIMILAR_COSTS[column]

    def _redirect_cost(self, url: str, location: str, column: int) -> int | None:
        """A redirect to a new place is not counted. A redirect to a known page is a repeat."""
        place = split_parameters(location)[0]
        target = place if place == split_parameters(url)[0] else location
        if self._claim(f"{domain_of(host_of(url))} redirect {target}", 0):
            return None
        return _REPEAT_COSTS[column]

    def _claim(self, mark: str, rank: int) -> bool:
        """Returns whether no page of this rank or a better one has had the mark."""
        best = read_mark(self._tx, mark)
        if best is not None and best <= rank:
            return False
        write_mark(self._tx, mark, rank)
        return True

    def _is_catch_all(self, url: str, sketch: Sketch) -> bool:
        """Whether the site has given this very page for several paths, as it does with a soft 404."""
        mark = f"{origin_of(url)} paths {sketch.whole}"
        paths = (read_mark(self._tx, mark) or 1) + 1
        write_mark(self._tx, mark, paths)
        return paths >= _CATCH_ALL_PATHS

    def _credit_ancestors(self, url: str, parent: str) -> None:
        """A barren page that leads to a useful one was worth its request."""
        for _ in range(_CREDITED_LEVELS):
            old = self._tx.get(parent) if parent and parent != url else None
            if old is None or not (old.waste or old.moved_to):
                return
            if old.waste:
                datum = old.copy()
                self._credit(parent, datum)
                self._tx.put(parent, old, datum)
            parent = old.parent

    def _credit(self, url: str, datum: CrawlDatum) -> None:
        for group in self._judge.groups(datum.counted_as or url, datum, host_is_new=False).all:
            if group.counts.useful < group.counts.tries:
                group.counts.views = min(group.counts.views, group.counts.tries - group.counts.useful - 1)
                self._add_useful(url, group)
        datum.waste = 0
        datum.is_catch_all = False

    def _add_useful(self, url: str, group: Group) -> None:
        """One useful page opens a group again, with a tenth of its budget. Each further one adds to that."""
        counts = group.counts
        counts.useful += 1
        counts.waste = min(counts.waste, self._budget) * 9 // 10
        counts.gap //= 2
        if counts.skipped:
            counts.skipped = 0
            if group.site == origin_of(url):
                TO_RELEASE.put(self._tx, group.site, "")
            else:
                self._tx.meta.request_rescan(full=True)
        write_counts(self._tx, group.key, counts)
