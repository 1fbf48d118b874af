import pytest

from crawlerd.model.records import Seed
from crawlerd.model.results import Injected
from tests.support.web import Reply

LINKED = [
    "http://b.test/docs",
    "http://b.test/docs/x",
    "https://www.b.test/docs/y",
    "http://b.test:8080/other",
    "http://sub.b.test/z",
    "http://b.test.example/no",
    "http://bb.test/no",
]


@pytest.fixture(params=[0.05, 0.0], ids=["whole", "one-url-a-slice"])
def slices(request, monkeypatch):
    monkeypatch.setattr("crawlerd.util.slices.SLICE_S", request.param)


@pytest.mark.parametrize(("mode", "admitted"), [("prefix", 3), ("host", 4), ("domain", 5)])
def test_a_new_seed_admits_every_link_into_its_site(sim, slices, mode, admitted):
    sim.open(scope__mode=mode).add_page("a", links=[f"http://a.test/{n}" for n in range(len(LINKED))])
    for number, url in enumerate(LINKED):
        sim.add_page(f"http://a.test/{number}", links=[url])
    sim.inject("a")
    sim.crawl()
    sim.inject("http://b.test/docs/")
    sim.open().tend()
    assert [url for url in LINKED if sim.datum(url)] == LINKED[:admitted]
    assert not sim.reducer.meta.is_rescanning


def test_links_that_the_linkdb_has_yet_to_take_in_count_too(sim):
    sim.open(scope__mode="host").add_page("a", links=[LINKED[1]])
    sim.inject("a")
    sim.visit("a")
    sim.inject("b")
    sim.tend()
    assert sim.datum(LINKED[1])


def test_a_redirect_into_the_new_site_is_followed(sim):
    sim.open(scope__mode="host").add_page("a", links=["http://a.test/away"])
    sim.pages["http://a.test/away"] = Reply(status=301, headers={"Location": LINKED[1]})
    sim.inject("a")
    sim.crawl()
    assert not sim.datum(LINKED[1])
    sim.inject("b")
    assert LINKED[1] in sim.crawl()


def test_many_new_domains_are_taken_in_by_one_rescan(sim):
    sim.open(scope__mode="domain").add_page("a", links=[f"http://sub.n{n}.test/" for n in range(20)])
    sim.inject("a")
    sim.crawl()
    sim.reducer.injector.inject([Seed(f"http://n{n}.test/") for n in range(20)], "keep", Injected())
    sim.tend()
    assert all(sim.datum(f"http://sub.n{n}.test/") for n in range(20))
