import random

from crawlerd.model import Slot
from tests.support.sim import G, url_of
from tests.support.web import Reply, html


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


def test_a_lease_that_is_given_back_is_ranked_afresh_and_leased_again(sim):
    sim.open(generate__max_per_host=3).add_page("b", links=["http://a.test/2"])
    sim.inject("http://a.test/1", "http://a.test/2", "http://a.test/3", "b")
    queue = "a.test", Slot.NEW
    leases = sim.take(queue, 3)
    sim.visit("b")  # Pays a leased URL.
    sim.reducer.take_back(leases)
    assert [lease.url for lease in sim.take(queue, 10)] == [f"http://a.test/{n}" for n in (2, 1, 3)]


def test_a_sample_that_is_given_back_is_still_fetched(sim):
    urls = [f"http://a.test/item?id={n:03}" for n in range(150)]
    sim.open(traps__budget=20).add_page("http://a.test/", links=urls)
    sim.fallback = lambda url: Reply(html("This item has been withdrawn."))
    sim.inject("http://a.test/")
    queue = "a.test", Slot.NEW
    while sim.frontier():
        given_back = sim.take(queue)
        sim.reducer.take_back(given_back)
        leases = sim.take(queue, len(given_back))
        assert [lease.url for lease in leases] == [lease.url for lease in given_back]
        sim.commit(leases)
        sim.tend()
    assert any(sim.datum(url).slot is Slot.HELD for url in urls)
