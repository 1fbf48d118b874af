import random

import pytest

from crawlerd.model.records import Slot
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


@pytest.mark.parametrize("times", [1, 2])
def test_a_sample_that_is_given_back_is_still_fetched(sim, times):
    urls = [f"http://a.test/item?id={n:03}" for n in range(150)]
    sim.open(traps__budget=20).add_page("http://a.test/", links=urls)
    sim.fallback = lambda url: Reply(html("This item has been withdrawn."))
    sim.inject("http://a.test/")
    queue = "a.test", Slot.NEW
    samples = 0
    while sim.frontier():
        leases = sim.take(queue)
        if leases and leases[0].datum.sample_of:
            samples += 1
            chosen = leases[0].url
            for _ in range(times):
                sim.reducer.take_back(leases)
                leases = sim.take(queue)
                assert [lease.url for lease in leases] == [chosen]
        sim.commit(leases)
        sim.tend()
    assert samples > 0
    assert any(sim.datum(url).slot is Slot.HELD for url in urls)


def test_an_untried_pattern_with_parameters_gets_one_lease_and_loses_nothing_if_that_is_given_back(sim):
    urls = [f"http://a.test/item?id={n:03}" for n in range(30)]
    sim.open().add_page("http://a.test/", links=urls)
    sim.fallback = lambda url: Reply(html(f"All about thing{url[-3:]}x."))
    sim.inject("http://a.test/")
    sim.visit("http://a.test/")
    trials = sim.take(("a.test", Slot.NEW), 100)
    assert len(trials) == 1
    sim.reducer.take_back(trials)
    assert sorted(sim.crawl()) == urls
