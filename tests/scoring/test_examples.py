"""The worked examples of Nutch's formulas."""

import pytest

from tests.support.sim import G, url_of


def approx(**values):
    return pytest.approx(values, rel=1e-5)


@pytest.mark.parametrize(
    ("order", "scores"),
    [
        ("acbde", approx(a=1.25, b=0.5, c=0.75, d=0.5, e=0.5)),
        ("abcde", approx(a=1.375, b=0.5, c=0.75, d=0.625, e=0.625)),
    ],
)
@pytest.mark.parametrize("one_commit", [False, True])
def test_nutch_opic(sim, order, scores, one_commit):
    sim.open(scoring__opic__mode="nutch").add_graph(G)
    sim.inject("a")
    for names in [order[0], order[1:3], *order[3:]] if one_commit else order:
        sim.visit(*names)
    sim.settle()
    assert sim.column("score") == scores
    assert sim.docs[url_of("a")]["boost"] == pytest.approx(sim.row("a")["score"] ** 0.5)


def test_depth(sim):
    sim.open(scoring__chain=["depth"]).add_graph(G)
    sim.inject("a", max_depth=3)
    sim.crawl()
    assert sim.column("depth") == {"a": 1, "b": 2, "c": 2, "d": 3}
    assert [sim.updater.chain.generator_sort_value(url_of(n), sim.datum(n)) for n in "abcd"] == [3, 2, 2, 1]
    assert sim.row("d")["status"] == "fetched"
    assert sim.inlinks("e") == [(url_of("d"), "link")]


@pytest.mark.parametrize("order", ["st", "ts"])
def test_urlmeta_goes_by_the_best_link(sim, order):
    sim.open(scoring__opic__mode="nutch", scoring__urlmeta__tags=["topic"]).add_graph(
        {"s": "xy", "t": "x", "x": ""}
    )
    sim.inject("s", score=1, metadata={"topic": "news", "owner": "x"})
    sim.inject("t", score=4, metadata={"topic": "sport"})
    for name in order:
        sim.visit(name)
    assert [(sim.row(n)["score"], sim.row(n)["metadata"]) for n in "xy"] == [
        (4.5, {"topic": "sport"}),
        (0.5, {"topic": "news"}),
    ]
    sim.crawl()
    assert sim.docs[url_of("x")]["topic"] == "sport"
