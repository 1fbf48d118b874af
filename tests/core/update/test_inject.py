import pytest

from crawlerd.model.records import Seed
from crawlerd.model.results import Injected
from tests.support.sim import G, url_of


@pytest.fixture
def known(sim):
    sim.open(scoring__opic__mode="nutch").add_graph(G)
    sim.inject("a", score=2, interval_s=60, metadata={"topic": "old", "owner": "me"})
    sim.visit("a")
    return sim


@pytest.mark.parametrize(
    ("mode", "status", "score", "metadata"),
    [
        ("keep", "fetched", 2, {"topic": "old", "owner": "me"}),
        ("update", "fetched", 5, {"topic": "new", "owner": "me"}),
        ("overwrite", "unfetched", 5, {"topic": "new"}),
    ],
)
def test_a_known_url(known, mode, status, score, metadata):
    known.inject("a", mode=mode, score=5, metadata={"topic": "new"})
    row = known.row("a")
    assert (row["status"], row["score"], row["metadata"]) == (status, score, metadata)


def test_update_keeps_what_the_line_does_not_give(known):
    known.inject("a", mode="update")
    assert (known.row("a")["score"], known.row("a")["interval_s"]) == (2, 60)


def test_repeats_merge_across_batches(sim):
    sim.open(scoring__opic__mode="nutch")
    tally = sim.reducer.injector.inject([Seed("HTTP://A.test", 3, metadata={"x": "1"})], "keep", Injected())
    tally = sim.reducer.injector.inject([Seed("http://a.test/#top", metadata={"y": "2"})], "keep", tally)
    assert (tally.added, tally.repeated) == (1, 1)
    assert (sim.row("a")["score"], sim.row("a")["metadata"]) == (3, {"x": "1", "y": "2"})


def test_refused_seeds_are_named_without_their_passwords(sim):
    sim.open(scope__exclude=["private"])
    tally = sim.inject("http://me:hunter2@a.test/", "b", "ftp://c.test/", "http://d.test/private")
    assert (tally.added, [position for position, _ in tally.refused]) == (1, [0, 2, 3])
    assert "hunter2" not in str(tally)


def test_a_page_that_becomes_a_seed_reaches_further(sim):
    sim.open(scoring__depth__max=2).add_graph(G)
    sim.inject("a")
    sim.crawl()
    sim.inject("b")
    assert sim.crawl() == [url_of("d")]
