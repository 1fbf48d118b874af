"""The counts by state follow every commit, and need no daemon."""

from collections import Counter

from crawlerd.operations.table import GetReport, ListUrls, Recrawl
from crawlerd.operations.write import Writes
from crawlerd.store import keys
from crawlerd.store.crawldb import decode_host
from tests.support.web import Reply


def listed(sim, **filters):
    return [row.url for row in ListUrls(**filters).run(sim.reads).rows]


def test_a_url_that_has_used_up_its_short_retries_is_failing(sim):
    sim.open().pages["http://a.test/"] = Reply(status=500)
    sim.inject("a", "b")
    for _ in range(3):
        sim.visit("a")
    status = sim.reads.status()
    assert (status["failing_urls"], status["untried_urls"], status["due_urls"]) == (1, 1, 1)
    assert listed(sim, kind="retrying") == listed(sim, kind="failing") == ["http://a.test/"]
    assert listed(sim, kind="untried") == ["http://b.test/"]


def test_a_page_that_fails_stays_searchable_and_is_retried_alone(sim):
    sim.open().add_graph({"a": "b", "b": ""})
    sim.inject("a", "b")
    sim.crawl()
    sim.pages["http://a.test/"] = Reply(status=500)
    for _ in range(3):
        sim.visit("a")
    status = sim.reads.status()
    assert (status["by_state"]["searchable"], status["failing_urls"], status["finished"]) == (2, 0, True)
    assert [(lack.kind, lack.count) for lack in GetReport().run(sim.reads).problems] == [("stale", 1)]
    assert Recrawl(failing=True).run(Writes(sim.reducer)).counts == {"due": 1}


def test_a_crawl_of_an_earlier_release_is_counted_while_it_changes(sim):
    sim.real_index = True
    sim.open().add_graph({"a": "bc", "b": "", "c": ""})
    sim.inject("a", "b", "c")
    sim.visit("a")
    tx = sim.reducer.tx
    for name, row in list(sim.reducer.crawldb.scan(keys.HOST)):
        tx.put_host(name, host := decode_host(row))
        host.states = {}
    tx.meta.counted_after = ""
    tx.commit()
    sim.visit("b")
    status = sim.reads.status()
    assert (status["by_state"]["uncounted"], status["finished"]) == (3, False)
    sim.settle()
    assert +Counter(sim.reads.status()["by_state"]) == {"searchable": 2, "untried": 1}
    assert sim.problems() == []
