import pytest

from tests.support.sim import url_of


def test_linkrank_orders_fetches_and_boosts(sim):
    graph = {"a": ["p", "q", "r", "lone"], "p": ["hub"], "q": ["hub"], "r": ["hub"], "hub": "", "lone": ""}
    sim.open(scoring__chain=["linkrank"]).add_graph(graph)
    sim.inject("a")
    sim.visit("a")
    sim.visit("p", "q", "r")
    sim.settle()
    assert sim.crawl() == [url_of("hub"), url_of("lone")]
    assert sim.docs[url_of("hub")]["boost"] == pytest.approx((1 + 0.85 * 3 * (1 + 0.85 / 4)) ** 0.1, rel=0.02)


@pytest.mark.parametrize(
    ("option", "outlinks"),
    [
        (None, 5),
        ("ignore_same_host", 4),
        ("ignore_same_domain", 3),
        ("one_link_per_page", 4),
        ("one_link_per_domain", 2),
    ],
)
def test_linkrank_edge_options(sim, option, outlinks):
    links = [
        "http://a.test/x",
        "http://w.a.test/",
        "http://b.test/p?1",
        "http://b.test/P?2",
        "http://b.test/q",
        "out",
    ]
    sim.open(scoring__chain=["linkrank"], scope__exclude=["//out"]).add_page("a", links=links)
    sim.inject("a")
    sim.crawl()
    sim.open(**({f"scoring__linkrank__{option}": True} if option else {})).settle()
    assert max(row["outlinks"] for row in sim.reads.ranks()["rows"]) == outlinks


def test_ranks_of_other_settings_do_not_linger(sim):
    sim.open(scoring__chain=["linkrank"]).add_graph({"a": ["http://a.test/x"], "http://a.test/x": "a"})
    sim.inject("a")
    sim.crawl()
    sim.open(scoring__linkrank__ignore_same_host=True).settle()
    assert [doc["boost"] for doc in sim.docs.values()] == [1, 1]
