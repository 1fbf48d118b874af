import math

import pytest

from crawlerd.errors import UsageError
from crawlerd.model import Part
from crawlerd.scoring.base import ScoringFilter
from crawlerd.scoring.chain import ScoringChain
from tests.scoring.test_properties import total_cash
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
    assert sim.updater.chain.filters["opic"].generator_sort_value(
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
    sim.updater.chain = ScoringChain(sim.updater.chain.filters | {"wild": Wild(sim.context)})
    assert len(sim.crawl()) == 5
    assert all(0 <= value < math.inf for _, d in sim.store.crawldb.items() for value in (d.score, d.sort))
    assert total_cash(sim) == pytest.approx(1)
    assert len(sim.updater.chain.errors) == 3


def test_a_change_of_chain_sorts_the_frontier_again(sim):
    sim.open(scoring__chain=["opic"]).add_graph({"a": ["near", "b", "c"], "b": ["far"], "c": ["far"]})
    sim.inject("a")
    sim.visit("a")
    sim.visit("b", "c")
    assert sim.frontier()[0][3] == url_of("far")
    sim.open(scoring__chain=["depth"]).tend()
    assert sim.frontier()[0][3] == url_of("near")


@pytest.mark.parametrize("chain", [["similarity"], ["similarity", "opic"], ["opic", "depth", "similarity"]])
def test_similarity_steers_wherever_it_stands(sim, tmp_path, chain):
    (tmp_path / "gold.txt").write_text("sailing boats and rigging")
    sim.open(scoring__chain=chain, scoring__similarity__gold_file=str(tmp_path / "gold.txt"))
    sim.add_page("on", "a boat sails", ["x", "y", "z"])
    sim.add_page("off", "tax law", ["a"])
    sim.inject("on", "off")
    sim.visit("on", "off")
    assert sim.crawl()[-1] == url_of("a")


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


def test_tld_boosts_by_the_longest_suffix(sim):
    sim.open(scoring__chain=["tld"], scoring__tld__boosts={".UK": 2, "ac.uk": 5})
    urls = {"http://a.ac.uk/": 5, "http://www.a.co.uk/": 2, "http://a.test/": 1, "http://10.0.0.1/": 1}
    sim.add_graph(dict.fromkeys(urls, ()))
    sim.inject(*urls)
    sim.crawl()
    assert {url: doc["boost"] for url, doc in sim.docs.items()} == urls


def test_metadata_travels_hop_by_hop_and_is_indexed(sim):
    sim.open(
        scoring__chain=["metadata"],
        scoring__metadata__db_keys=["a", "b"],
        scoring__metadata__content_keys=["a", "Content-Language"],
        scoring__metadata__parse_keys=["a", "c", "Content-Language", "metatag.keywords"],
        index__metadata__db_keys=["b"],
    )
    sim.add_page("s", links=["t"], head='<meta name="Keywords" content="k">')
    sim.pages[url_of("s")].headers = {
        "Content-Language": "fr",
        "Last-Modified": "Sun, 06 Nov 1994 08:49:37 GMT",
    }
    sim.inject("s", metadata={"a": "1", "b": "2", "c": "3"})
    sim.crawl()
    assert sim.row("t")["metadata"] == {"a": "1", "Content-Language": "fr", "metatag.keywords": "k"}
    expected = {
        "b": "2",
        "metatag.keywords": "k",
        "type": ["text/html", "text", "html"],
        "date": "1994-11-06T08:49:37Z",
    }
    assert {key: sim.docs[url_of("s")][key] for key in expected} == expected


def test_only_a_page_that_has_lost_its_links_is_orphaned_and_a_link_brings_it_back(sim):
    sim.open(scoring__chain=["opic", "orphan"], schedule__mode="fixed").add_graph(
        {"a": "bc", "b": "", "c": ""}
    )
    sim.inject("a")
    sim.crawl()
    sim.time_s += 400 * 86_400
    sim.settle()
    assert len(sim.docs) == 3
    sim.crawl()
    sim.add_page("a", links=["b"])
    for days, status in ((29, "notmodified"), (2, "gone"), (10, "orphan")):
        sim.recrawl(days)
        assert sim.row("c")["status"] == status
    assert set(sim.docs) == {url_of("a"), url_of("b")}
    sim.add_page("a", links=["c"])
    sim.recrawl(8)
    assert url_of("c") in sim.docs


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
    sim.upkeep.step(last_chance=True)
    assert url_of("b") in sim.crawl()


def test_scores_survive_a_change_of_opic_mode(sim):
    sim.open(scoring__opic__mode="nutch").add_graph(G)
    sim.inject("a")
    sim.crawl(3)
    sim.open(scoring__opic__mode="conserving").tend()
    assert min(sim.column("score").values()) > 0.3
    assert sim.frontier()[0][2] > 0


def test_a_filter_can_neither_mint_cash_nor_poison_a_record(sim):
    class Careless(ScoringFilter):
        def links_paid(self, url, datum, targets):
            raise RuntimeError

        def update_db_score(self, url, old, datum, links):
            datum.state["thing"], datum.metadata["count"] = object(), 1

    sim.open().add_graph(G)
    sim.inject("a")
    sim.updater.chain = ScoringChain({"careless": Careless(sim.context)} | sim.updater.chain.filters)
    assert len(sim.crawl()) == 5
    assert (total_cash(sim), sim.row("a")["metadata"]) == (pytest.approx(1), {"count": "1"})
    assert sim.store.meta().scoring["opic"]["pool"] > -1e-9


def test_ranks_of_other_settings_do_not_linger(sim):
    sim.open(scoring__chain=["linkrank"]).add_graph({"a": ["http://a.test/x"], "http://a.test/x": "a"})
    sim.inject("a")
    sim.crawl()
    sim.open(scoring__linkrank__ignore_same_host=True).settle()
    assert [doc["boost"] for doc in sim.docs.values()] == [1, 1]


def test_density_does_not_mark_a_short_page_down(sim, tmp_path):
    words = [f"w{n}" for n in range(400)]
    (tmp_path / "gold.txt").write_text(" ".join(words))
    sim.open(
        scoring__chain=["similarity"],
        scoring__similarity__gold_file=str(tmp_path / "gold.txt"),
        scoring__similarity__measure="density",
    )
    similarity = sim.updater.chain.filters["similarity"].similarity
    assert [
        similarity(" ".join(page)) for page in (words[:60], words, [*words[:60], *["other"] * 60], words[:5])
    ] == [1, 1, 0.5, 0.1]
