"""OPIC (On-line Page Importance Computation): pages pass cash along their links."""

from collections.abc import Sequence

from crawlerd.model.records import CrawlDatum, Inlink, Link, Parse
from crawlerd.plugins.loading import Context
from crawlerd.plugins.scoring.base import Fields, ScoringFilter, trusted
from crawlerd.plugins.scoring.ledger import KEY, Ledger
from crawlerd.plugins.urls.parts import host_of


def make_opic(context: Context) -> ScoringFilter:
    return NutchOpic(context) if context.settings.scoring.opic.mode == "nutch" else ConservingOpic(context)


class _Opic(ScoringFilter):
    default_power: float

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        settings = context.settings.scoring.opic
        self._internal = settings.internal_weight
        self._external = settings.external_weight
        self.power = self.default_power if settings.index_power is None else settings.index_power

    def weights(self, url: str, targets: list[Link]) -> list[float]:
        if self._internal == self._external:
            return [self._internal] * len(targets)
        host = host_of(url)
        return [self._weight(link, host) for link in targets]

    def _weight(self, link: Link, source_host: str) -> float:
        if link.hops:
            return 1.0  # A redirect is the same page under another name, wherever it leads.
        return self._internal if host_of(link.url) == source_host else self._external


@trusted
class NutchOpic(_Opic):
    """Nutch's rule: a page keeps its score when it pays, so every recrawl inflates scores."""

    default_power = 0.5

    def generator_sort_value(self, url: str, datum: CrawlDatum, value: float) -> float:
        return value * datum.score

    def distribute_score_to_outlinks(
        self, url: str, datum: CrawlDatum, parse: Parse, targets: list[Link], all_count: int
    ) -> None:
        for link, weight in zip(targets, self.weights(url, targets), strict=True):
            link.score = datum.score / len(targets) * weight

    def update_db_score(self, url: str, old: CrawlDatum | None, datum: CrawlDatum, links: list[Link]) -> None:
        datum.score += sum(link.score for link in links)

    def indexer_score(
        self, url: str, doc: Fields, datum: CrawlDatum, parse: Parse, inlinks: Sequence[Inlink], value: float
    ) -> float:
        return value * float(datum.score**self.power)


@trusted
class ConservingOpic(_Opic):
    """A visit pays out all of a page's cash. `Ledger` keeps the total constant."""

    default_power = 0.1

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._ledger = Ledger(context.state)
        self._totals = self._ledger.totals

    def injected_score(self, url: str, datum: CrawlDatum) -> None:
        self._ledger.inject(datum)

    def generator_sort_value(self, url: str, datum: CrawlDatum, value: float) -> float:
        return value * max(0.0, self._ledger.read(datum)[0])

    def distribute_score_to_outlinks(
        self, url: str, datum: CrawlDatum, parse: Parse, targets: list[Link], all_count: int
    ) -> None:
        weights = self.weights(url, targets)
        if total := sum(weights):
            unit = max(0.0, self._ledger.read(datum)[0]) / total
            for link, weight in zip(targets, weights, strict=True):
                link.score = unit * weight

    def links_paid(self, url: str, datum: CrawlDatum, targets: list[Link]) -> None:
        # Later filters may have removed or re-scored targets, so their scores count as shares.
        cash, history = self._ledger.read(datum)
        shares = sum(link.score for link in targets)
        if shares and shares != cash:
            for link in targets:
                link.score = link.score / shares * cash
        self._totals["in_transit"] += cash
        self._ledger.write(datum, 0.0, self._ledger.spend(cash, history))

    def update_db_score(self, url: str, old: CrawlDatum | None, datum: CrawlDatum, links: list[Link]) -> None:
        if old is not None and KEY not in datum.state:
            self._adopt(datum)
        cash, history = self._ledger.read(datum)
        income = 0.0
        for link in links:
            income += link.score
        self._totals["in_transit"] -= income
        self._ledger.write(datum, cash + income, history)

    def indexer_score(
        self, url: str, doc: Fields, datum: CrawlDatum, parse: Parse, inlinks: Sequence[Inlink], value: float
    ) -> float:
        # A low score says little: a page that was found late in a crawl has missed the cash that its equals got.
        # So the score is averaged with that of the average page, which is 1.
        return value * float(((self._ledger.present_score(datum) + 1) / 2) ** self.power)

    def _adopt(self, datum: CrawlDatum) -> None:
        """Open an account for a record that was scored before this mode was enabled."""
        if datum.fetched_at:
            history = datum.score
            cash = self.context.settings.scoring.injected if datum.seed else 0.0
        else:
            history = 0.0
            cash = datum.score
        self._totals["injected"] += cash
        self._totals["history"] += history
        self._ledger.write(datum, cash, history)

    def links_crossed(self, links: list[Link], inward: bool) -> None:
        cash = sum([link.score for link in links])
        self._ledger.cross(cash if inward else -cash)

    def record_removed(self, url: str, datum: CrawlDatum) -> None:
        self._ledger.close(datum)

    def before_commit(self) -> None:
        self._ledger.settle()
