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
    assert [sim.reducer.chain.generator_sort_value(url_of(n), sim.datum(n)) for n in "abcd"] == [3, 2, 2, 1]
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


@pytest.mark.parametrize(
    ("text", "ngram", "cosine"),
    [
        ("web crawling robots", 1, 0.707107),
        ("web crawling robots", 2, 0.408248),
        ("crawling the web", 1, 0.866025),
        ("", 1, 0),
    ],
)
def test_cosine(sim, tmp_path, text, ngram, cosine):
    (tmp_path / "gold.txt").write_text("Web crawls\nweb links", encoding="utf-16")
    gold = str(tmp_path / "gold.txt")
    sim.open(
        scoring__chain=["similarity"],
        scoring__similarity__gold_file=gold,
        scoring__similarity__min_ngram=ngram,
    )
    sim.add_page("a", text, [("b", ""), ("c", "")])
    sim.inject("a")
    sim.visit("a")
    assert sim.column("score") == approx(a=1, b=cosine, c=cosine)


def test_linkrank_is_the_converged_formula(sim):
    sim.open(scoring__chain=["linkrank"], scoring__linkrank__tolerance=1e-7).add_graph(G)
    sim.inject("a")
    sim.crawl()
    ranks = dict.fromkeys(G, 1.0)
    for step in range(1, 200):
        ranks = {p: 0.15 + 0.85 * (1 / 5 + sum(ranks[q] / len(G[q]) for q in G if p in G[q])) for p in G}
        if step == 10:  # Where Nutch stops.
            assert ranks == approx(a=0.692716, b=0.614666, c=0.876095, d=0.954145, e=1.131906)
    assert sim.column("rank") == approx(**ranks)
