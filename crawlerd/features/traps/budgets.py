"""Spending a pattern's budget on useless pages, and filling it again for a useful one."""

from crawlerd.features.traps.held import HeldUrls
from crawlerd.features.traps.patterns import Patterns, names_in
from crawlerd.features.traps.tables import BUDGETS, Budget, see
from crawlerd.model.records import CrawlDatum, Outcome
from crawlerd.plugins.urls.parts import domain_of, host_of, path_of
from crawlerd.plugins.urls.shapes import has_token, split_parameters
from crawlerd.store.transaction import Transaction

# A pattern makes views once its URLs have named this many known pages. A script, such as /job?id=7, names only one.
_VIEWED_PAGES = 5
# By default a view gets over 60 requests, which is enough to meet one real page in twelve.
_VIEW_COST = 3
# A view with parameters is almost surely waste if it is missing, says `noindex`, or is tied to a revision or a session.
_WASTED_VIEW_COST = 100
# In a series, new numbers may be daily readings or only a clock. So the series goes on for long, but not for ever.
_NEW_FIGURES_COST = 0.2
# So many parameters that have all come up before are a choice of filters, as in a shop's search.
_FILTERS = 3
# A useful page may lie a few useless ones below a list, and it fills the budgets of those too.
_REWARDED_ANCESTORS = 3


class Budgets:
    """Has the last word on a URL's first request, and counts what that request brought. For the update thread."""

    def __init__(self, tx: Transaction, patterns: Patterns, held: HeldUrls) -> None:
        self._tx = tx
        self._patterns = patterns
        self._held = held
        self.end_lease = held.end_lease

    def hold(self, url: str, datum: CrawlDatum) -> str | None:
        """Hold the URL back if its pattern has spent too much. Returns the reason, which the caller saves."""
        patterns = self._patterns
        if patterns.exemption(url, datum):
            return None
        pattern = patterns.payer(url, datum, patterns.own_pattern(url))
        budget = patterns.budget(pattern)
        if budget.spent >= patterns.half_budget:
            self._held.add(pattern, url)
            return f"trap: its pattern, {path_of(pattern)}, has brought nothing new lately (traps.budget)"
        if _is_on_trial(url, budget):
            budget.spent = patterns.half_budget
            BUDGETS.put(self._tx, pattern, budget)
        return None

    def count(self, url: str, old: CrawlDatum, datum: CrawlDatum, outcome: Outcome) -> None:
        """Count a URL's first answer, or a change in a page that was useless. `datum` is the URL's new record."""
        if not self._patterns.enabled or outcome.made_by != "fetch" or datum.sitemap_of:
            return
        if not old.fetched_at and datum.fetched_at:
            self._count_first(url, datum, outcome)
        elif old.charged_to and self._share_of_news(domain_of(host_of(url)), outcome) > 0.5:
            self._reward(url, datum, {old.charged_to, *self._patterns_that_led_to(datum)})

    def _count_first(self, url: str, datum: CrawlDatum, outcome: Outcome) -> None:
        own_pattern = self._patterns.own_pattern(url)
        pattern = datum.sample_of or self._patterns.payer(url, datum, own_pattern)
        datum.sample_of = ""
        see(self._tx, split_parameters(url)[0])
        budget = self._patterns.budget(pattern)
        names = self._patterns.known_names(url)
        if any(see(self._tx, f"{pattern} {name}") for name in names):
            budget.named_pages += 1
        is_view = bool(names) and budget.named_pages >= _VIEWED_PAGES
        budget.pages += 1
        has_new_figures = not is_view and self._has_new_figures(pattern, outcome)
        budget.spent += _NEW_FIGURES_COST if has_new_figures else _cost(url, outcome, is_view)
        BUDGETS.put(self._tx, pattern, budget)
        new_on_site = self._share_of_news(domain_of(host_of(url)), outcome)
        if not self._is_useful(url, pattern, outcome, is_view, new_on_site):
            datum.charged_to = pattern
        elif new_on_site > 0:
            self._reward(url, datum, {pattern, own_pattern, *self._patterns_that_led_to(datum)})
        else:
            self._reward(url, datum, {pattern, own_pattern})

    def _is_useful(self, url: str, pattern: str, outcome: Outcome, is_view: bool, new_on_site: float) -> bool:
        """One sentence that is new on the site is enough, but a view with parameters must be mostly new there.

        Any other page may be a translation, a version, or a known page at its new address. So it is also useful
        if it is mostly unlike the earlier pages of its pattern.
        """
        place, pairs = split_parameters(url)
        if self._is_choice_of_filters(place, pairs) or (is_view and pairs):
            return new_on_site > 0.5
        if new_on_site > 0 and not is_view:
            return True
        is_unlike_pattern = self._share_of_news(pattern, outcome) > 0.5
        return is_unlike_pattern and self._patterns.budget(pattern).pages > 1

    def _has_new_figures(self, pattern: str, outcome: Outcome) -> bool:
        figures = outcome.sketch.figures if outcome.sketch and _is_indexed(outcome) else 0
        return bool(figures) and see(self._tx, f"{pattern} {figures}")

    def _is_choice_of_filters(self, place: str, pairs: list[str]) -> bool:
        """Whether all of a URL's many parameters have come up before. This also marks them as seen."""
        new_pairs = [pair for pair in pairs if see(self._tx, f"{place} {pair}")]
        return len(pairs) >= _FILTERS and not new_pairs

    def _share_of_news(self, scope: str, outcome: Outcome) -> float:
        """The share of a page's sketch that no page within the scope has had. It is 0 for a page that is not indexed.

        The scope is a site's domain or a pattern. The sketch is marked as seen there, so a second call gives 0.
        """
        if not (outcome.sketch and outcome.sketch.sentences and _is_indexed(outcome)):
            return 0.0
        hashes = outcome.sketch.sentences
        new = [each for each in hashes if see(self._tx, f"{scope} {each}")]
        return len(new) / len(hashes)

    def _patterns_that_led_to(self, datum: CrawlDatum) -> list[str]:
        """The patterns of the useless pages by which a URL was found, such as lists."""
        patterns: list[str] = []
        while datum.parent and len(patterns) < _REWARDED_ANCESTORS:
            parent = self._tx.get(datum.parent)
            if parent is None or not parent.charged_to:
                break
            patterns.append(parent.charged_to)
            datum = parent
        return patterns

    def _reward(self, url: str, datum: CrawlDatum, patterns: set[str]) -> None:
        datum.charged_to = ""
        if not split_parameters(url)[1]:
            see(self._tx, names_in(url)[0])
        for pattern in sorted(patterns):
            budget = self._patterns.budget(pattern)
            budget.spent = 0
            budget.useful += 1
            BUDGETS.put(self._tx, pattern, budget)
            self._held.reopen(pattern)


def _is_on_trial(url: str, budget: Budget) -> bool:
    """Whether the pattern must prove itself with this one request, or else be only sampled.

    Parameters mostly make views, and a fast host would answer a great many before the first was judged.
    """
    if not split_parameters(url)[1]:
        return False
    return budget.useful == 0 or (has_token(url) and 2 * budget.useful <= budget.pages)


def _is_indexed(outcome: Outcome) -> bool:
    return outcome.page is not None and not outcome.page.noindex


def _cost(url: str, outcome: Outcome, is_view: bool) -> float:
    parameters = len(split_parameters(url)[1])
    if is_view and parameters and (has_token(url) or not _is_indexed(outcome)):
        return _WASTED_VIEW_COST
    if outcome.sketch is None and not outcome.location:
        # A missing or unreadable file leads nowhere, and says little of its neighbours, unless a script made it up.
        return 2 if parameters > 1 else 0
    return _VIEW_COST if is_view else 1
