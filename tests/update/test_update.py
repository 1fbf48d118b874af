import random

import pytest

from crawlerd.model import Slot
from tests.support.sim import G, url_of
from tests.support.web import Reply, redirect


def test_best_sort_value_first(sim):
    sim.open()
    scores = random.Random(1).sample(range(1, 1000), 30)
    for score in scores:
        sim.inject(f"http://a.test/{score}", score=score)
    assert sim.crawl() == [f"http://a.test/{score}" for score in sorted(scores, reverse=True)]


def test_a_better_url_jumps_the_cursor_and_a_leased_one_is_not_generated_twice(sim):
    sim.open().add_page("b", links=["http://a.test/1"])
    sim.inject("http://a.test/1", "http://a.test/2", "b")
    queue = "a.test", Slot.NEW
    (first,) = sim.take(queue)
    sim.visit("b")  # Pays the leased URL.
    sim.inject("http://a.test/3", score=9)
    assert [first.url, *(job.url for job in sim.take(queue, 10))] == [f"http://a.test/{n}" for n in (1, 3, 2)]
    sim.open()  # Leases die with the process.
    assert len(sim.take(queue, 10)) == 3


def test_only_values_above_the_threshold_are_fetched(sim):
    sim.open(generate__min_score=0.5, scoring__chain=["opic"]).add_graph(G | {"z": "b"})
    sim.inject("a")
    assert sim.crawl() == [url_of("a")]
    sim.inject("z")
    assert url_of("b") in sim.crawl()


def test_a_host_budget_counts_distinct_pages(sim):
    sim.open(generate__max_per_host=3)
    urls = [f"http://a.test/{n}" for n in range(6)]
    sim.add_graph(dict.fromkeys(urls, urls))
    sim.inject(urls[0])
    fetched = sim.crawl()
    assert len(fetched) == 3
    assert sum("generate.max_per_host" in str(reason) for reason in sim.column("reason").values()) == 3
    assert sorted(sim.recrawl()) == sorted(fetched)
    assert len(sim.open(generate__max_per_host=5).crawl()) == 2


@pytest.mark.parametrize("seed", range(5))
def test_depth_is_the_shortest_path_in_any_order(sim, seed):
    rng = random.Random(seed)
    names = [f"n{i}" for i in range(40)]
    graph = {name: rng.sample(names, rng.randint(1, 3)) for name in names}
    depths = {"n0": 1}
    for name in (queue := ["n0"]):
        for target in graph[name]:
            if target not in depths and depths[name] < 6:
                depths[target] = depths[name] + 1
                queue.append(target)
    sim.open(scoring__depth__max=6).add_graph(graph)
    sim.inject("n0")
    while waiting := sim.frontier():
        sim.visit(max(rng.sample(waiting, min(3, len(waiting))), key=lambda row: sim.datum(row[3]).depth)[3])
        sim.tend()
    assert sim.column("depth") == depths


def test_a_redirect_is_a_sole_outlink_at_the_same_depth_and_passes_anchors(sim):
    sim.open(scoring__depth__max=2).add_page("a", links=[("old", "the handbook")])
    sim.pages[url_of("old")] = redirect(url_of("new"))
    sim.add_page("new")
    sim.inject("a")
    sim.crawl()
    assert sim.column("status") == {"a": "fetched", "old": "redir_perm", "new": "fetched"}
    assert sim.row("new")["depth"] == 2
    assert sim.docs[url_of("new")]["anchor"] == ["the handbook"]


def test_redirect_chains_and_loops_end_with_a_reason(sim):
    sim.open().pages |= {url_of(f"r{n}"): redirect(url_of(f"r{n + 1}"), 302) for n in range(30)}
    sim.pages |= {url_of("x"): redirect(url_of("y")), url_of("y"): redirect(url_of("x"))}
    sim.inject("r0", "x")
    assert len(sim.crawl()) == 11 + 2
    assert "more than 10 redirects" in sim.row("r10")["reason"]
    assert "loop" in sim.row("y")["reason"]
    sim.inject("r10")
    assert url_of("r11") in sim.crawl()


def test_scope_follows_only_a_seeds_first_permanent_redirect(sim):
    sim.open(scope__mode="host").pages |= {
        url_of("a"): redirect(url_of("b")),
        url_of("b"): redirect(url_of("c")),
        "http://c.test/out": redirect(url_of("d")),
        url_of("t"): redirect(url_of("u"), 302),
    }
    sim.add_page("c", links=["http://c.test/out"])
    sim.inject("a", "t")
    sim.crawl()
    assert set(sim.column("status")) == {"a", "b", "c", "http://c.test/out".removeprefix("http://"), "t"}
    assert "out of scope" in sim.row("t")["reason"]


def test_rules_apply_to_what_is_known_and_can_be_undone(sim):
    sim.open().add_graph(G)
    sim.inject("a")
    sim.crawl()
    sim.open(scope__exclude=["//d"]).settle()
    assert sim.row("d")["status"] == "blocked"
    assert url_of("d") not in sim.docs
    assert sim.inlinks("e") == []
    assert sim.open(scope__exclude=[]).crawl() == []
    assert sim.row("d")["status"] == "fetched"
    assert url_of("d") in sim.docs
    assert sim.inlinks("e") == [(url_of("d"), "link")]


def test_a_new_seed_admits_links_that_were_out_of_scope(sim):
    sim.open(scope__mode="host").add_page("a", links=["http://b.test/deep"])
    sim.inject("a")
    sim.crawl()
    sim.inject("b")
    assert "http://b.test/deep" in sim.crawl()


def test_a_changed_page_replaces_its_edges_and_document(sim):
    sim.open().add_graph({"a": [("b", "old words")], "b": "", "c": ""})
    sim.inject("a")
    sim.crawl()
    sim.add_page("a", "second", [("c", "new words")])
    sim.recrawl()
    assert (sim.inlinks("b"), sim.inlinks("c")) == ([], [(url_of("a"), "new words")])
    assert sim.docs[url_of("b")]["anchor"] == []
    assert "second" in sim.docs[url_of("a")]["content"]
    assert (sim.row("a")["status"], sim.row("b")["status"]) == ("fetched", "notmodified")


def test_payments_do_not_each_rewrite_a_document(sim):
    sim.open().add_graph({f"p{n}": ["hub"] for n in range(100)} | {"hub": ""})
    sim.inject("hub", *(f"p{n}" for n in range(100)))
    sim.visit("hub")
    for n in range(100):
        sim.visit(f"p{n}")
        sim.settle()
    assert 101 < sim.docs_sent < 112
    assert sim.docs[url_of("hub")]["boost"] > 1.2 * sim.docs[url_of("p99")]["boost"]


@pytest.mark.parametrize(
    ("reply", "at_once", "in_the_end"),
    [
        pytest.param(Reply(status=404), "gone", "gone", id="404"),
        pytest.param(Reply(status=410), "gone", "gone", id="410"),
        pytest.param(redirect(url_of("b")), "redir_perm", "redir_perm", id="moved"),
        pytest.param(Reply("<meta name=robots content=noindex>"), "fetched", "notmodified", id="noindex"),
        pytest.param(Reply(status=500), None, "gone", id="500"),
        pytest.param(Reply(status=403), None, "gone", id="403"),
        pytest.param(redirect(url_of("login"), 302), None, "redir_temp", id="expired-login"),
        pytest.param(Reply("<b>" * 50_000), None, "parse_failed", id="unreadable"),
    ],
)
def test_when_a_page_leaves_the_index(sim, reply, at_once, in_the_end):
    sim.open(schedule__mode="fixed").add_page("a", "precious")
    sim.inject("a")
    sim.crawl()
    sim.pages[url_of("a")] = reply
    sim.recrawl(days=100)  # A long silence is no confirmation.
    for day in range(12):
        if day < 7:
            assert (url_of("a") in sim.docs) is (at_once is None)
        if day == 0 and at_once:
            assert sim.row("a")["status"] == at_once
        assert sim.datum("a").due_at > sim.time_s
        sim.recrawl(days=1)
    assert (sim.row("a")["status"], url_of("a") in sim.docs) == (in_the_end, False)
    assert sim.row("a")["reason"]
    sim.add_page("a", "precious")
    sim.recrawl()
    assert (sim.row("a")["status"], url_of("a") in sim.docs) == ("fetched", True)


def test_new_followers_walk_the_crawldb(sim):
    sim.open().add_graph(G)
    sim.inject("a")
    sim.crawl()
    before = sim.inlinks("d"), {url: doc["anchor"] for url, doc in sim.docs.items()}
    assert sim.reducer.meta.feed_tail > 0
    sim.store.empty_linkdb()
    sim.docs["http://stale.test/"] = {"epoch": "old"}
    sim._cursor = None
    sim.open().settle()
    assert (sim.inlinks("d"), {url: doc["anchor"] for url, doc in sim.docs.items()}) == before
