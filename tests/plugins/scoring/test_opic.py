import pytest

from crawlerd.model.records import Part
from tests.support.sim import G, url_of
from tests.support.web import Reply


def payments(sim, name):
    return dict(sim.reads.part(url_of(name), Part.CRAWL_PARSE)["links"])


@pytest.mark.parametrize(("mode", "inside", "outside"), [("conserving", 0.25, 0.75), ("nutch", 0.5, 1.5)])
def test_link_weights(sim, mode, inside, outside):
    sim.open(scoring__opic__mode=mode, scoring__opic__external_weight=3, scope__exclude=["//c"])
    sim.add_page("a", links=["http://a.test/x", "b", "c"])
    sim.inject("a")
    sim.visit("a")
    assert payments(sim, "a") == {"http://a.test/x": inside, url_of("b"): outside}


def test_a_304_pays_the_stored_links(sim):
    sim.open().add_graph({"a": "bc", "b": "a", "c": "a"})
    sim.inject("a")
    sim.crawl()
    sim.visit("b", "c")
    sim.pages[url_of("a")] = Reply(status=304)
    sim.visit("a")
    assert payments(sim, "a") == pytest.approx({url_of("b"): 0.5, url_of("c"): 0.5})


def test_cash_does_not_pile_up_where_it_cannot_be_spent(sim):
    sim.open(generate__max_per_host=1).add_page("a", links=["missing", "http://a.test/over-budget"])
    sim.inject("a")
    sim.crawl()
    sim.recrawl()
    assert sim.reducer.chain.filters["opic"].generator_sort_value(
        url_of("a"), sim.datum("a"), 1
    ) == pytest.approx(1)


def test_history_fades_so_that_a_new_page_can_rise(sim):
    sim.open(schedule__mode="fixed").add_graph({"a": ["old"], "old": "a", "new": "a"})
    sim.inject("a")
    for _ in range(60):
        sim.recrawl()
    sim.add_page("a", links=["new"])
    for _ in range(15):
        sim.recrawl()
    assert sim.row("new")["score"] > sim.row("old")["score"]


def test_reopened_links_are_paid_and_the_virtual_page_can_lift_a_url_over_the_threshold(sim):
    sim.open(scoring__chain=["opic", "depth"], scoring__depth__max=1, generate__min_score=0.3).add_graph(
        {"a": "bcde", "z": ""}
    )
    sim.inject("a")
    sim.crawl()
    assert sim.open(scoring__depth__max=2).crawl() == []
    assert sim.row("b")["score"] > 0
    sim.inject("z")
    sim.crawl()
    sim.stages.background.step(last_chance=True)
    assert url_of("b") in sim.crawl()


def test_scores_survive_a_change_of_opic_mode(sim):
    sim.open(scoring__opic__mode="nutch").add_graph(G)
    sim.inject("a")
    sim.crawl(3)
    sim.open(scoring__opic__mode="conserving").tend()
    assert min(sim.column("score").values()) > 0.3
    assert sim.frontier()[0][2] > 0


def test_rounding_after_a_huge_seed_is_lowered_is_not_taken_for_damage(sim):
    sim.open().inject("a", score=1e21)
    sim.inject("b", "c")
    sim.inject("a", mode="update", score=1)
    assert sim.problems() == []


def test_a_page_that_is_found_late_is_boosted_nearly_as_its_equals_are(sim):
    early = [f"early{n}" for n in range(30)]
    late = [f"late{n}" for n in range(30)]
    graph = {"front": ["first", "second"], "first": early, "second": late}
    sim.open().add_graph(graph | dict.fromkeys(early + late, ""))
    sim.inject("front")
    for name in ["front", "first", *early * 5, "second", *late]:
        sim.visit(name)
    sim.settle()
    boosts = [sim.docs[url_of(name)]["boost"] for name in early + late]
    assert max(boosts) < 1.1 * min(boosts)
