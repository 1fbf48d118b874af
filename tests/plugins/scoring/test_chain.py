import math

import pytest

from crawlerd.model.errors import UsageError
from crawlerd.plugins.scoring.base import ScoringFilter
from tests.support.cash import total_cash
from tests.support.sim import G, url_of


@pytest.mark.parametrize("score", [math.nan, math.inf, -1.0, "high", None])
def test_an_impossible_score_never_reaches_the_store(sim, score):
    class Wild(ScoringFilter):
        def update_db_score(self, url, old, datum, links):
            datum.score = score

        def distribute_score_to_outlinks(self, url, datum, parse, targets, all_count):
            for link in targets[:1]:
                link.score = score

        def generator_sort_value(self, url, datum, value):
            return score

    sim.open().add_graph(G)
    sim.inject("a")
    sim.reopen_with_filters(lambda filters: filters | {"wild": Wild(sim.context)})
    assert len(sim.crawl()) == 5
    assert all(0 <= value < math.inf for _, d in sim.store.crawldb.items() for value in (d.score, d.sort))
    assert total_cash(sim) == pytest.approx(1)
    assert len(sim.reducer.chain.errors) == 3


def test_a_change_of_chain_sorts_the_frontier_again(sim):
    sim.open(scoring__chain=["opic"]).add_graph({"a": ["near", "b", "c"], "b": ["far"], "c": ["far"]})
    sim.inject("a")
    sim.visit("a")
    sim.visit("b", "c")
    assert sim.frontier()[0][3] == url_of("far")
    sim.open(scoring__chain=["depth"]).tend()
    assert sim.frontier()[0][3] == url_of("near")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"scoring__chain": ["similarity"]}, "gold_file"),
        ({"scoring__chain": ["similarity"], "scoring__similarity__gold_file": "absent.txt"}, "absent.txt"),
        ({"scoring__chain": ["tld"], "scoring__tld__boosts": {"example.com": 2}}, "not a public suffix"),
    ],
)
def test_bad_filter_settings_stop_the_start(sim, settings, message):
    with pytest.raises(UsageError, match=message):
        sim.open(**settings)


def test_a_filter_can_neither_mint_cash_nor_poison_a_record(sim):
    class Careless(ScoringFilter):
        def links_paid(self, url, datum, targets):
            raise RuntimeError

        def update_db_score(self, url, old, datum, links):
            datum.state["thing"], datum.metadata["count"] = object(), 1

    sim.open().add_graph(G)
    sim.inject("a")
    sim.reopen_with_filters(lambda filters: {"careless": Careless(sim.context)} | filters)
    assert len(sim.crawl()) == 5
    assert (total_cash(sim), sim.row("a")["metadata"]) == (pytest.approx(1), {"count": "1"})
    assert sim.store.meta().scoring["opic"]["pool"] > -1e-9
