import pytest

from crawlerd.model.errors import CrawlerdError
from crawlerd.operations import procedures
from crawlerd.operations.base import Write
from crawlerd.operations.write import Writes
from tests.support.harness import eventually

URLS = [
    "http://a.test/",
    "http://a.test/news/1",
    "https://a.test:8443/news/2",
    "http://a.test.example/news/3",
]


@pytest.fixture
def call(sim, monkeypatch):
    monkeypatch.setattr("crawlerd.operations.write.RECRAWL_SLICE", 1)
    sim.open().add_graph(dict.fromkeys(URLS, ()))
    sim.inject(*URLS)
    sim.crawl()

    async def call(operation):
        return operation.run(Writes(sim.reducer) if isinstance(operation, Write) else sim.reads)

    return call


@pytest.mark.parametrize(
    ("urls", "host", "pattern", "due"),
    [
        pytest.param([], None, None, URLS, id="all"),
        pytest.param(["A.test/news/1#top"], None, None, URLS[1:2], id="a-url-as-typed"),
        pytest.param([], "A.TEST", None, URLS[:3], id="a-host-on-any-port"),
        pytest.param([], None, "/news/", URLS[1:], id="a-pattern"),
        pytest.param([URLS[0]], "a.test", "/news/", URLS[:3], id="a-url-and-a-pattern-on-a-host"),
    ],
)
async def test_recrawl_makes_just_those_pages_due(sim, call, urls, host, pattern, due):
    counts = await procedures.recrawl(call, urls, host, pattern)
    assert sorted(sim.crawl()) == sorted(due)
    assert counts["due"] == len(due)


@pytest.mark.parametrize(
    ("urls", "host", "pattern", "message"),
    [
        ([URLS[0], "http://a.test/typo"], None, None, "typo is not in the crawl"),
        ([], "b.test", None, "no known URL matches"),
        ([URLS[0]], None, "(", "the pattern"),
    ],
)
async def test_a_mistake_is_named_and_changes_nothing(sim, call, urls, host, pattern, message):
    with pytest.raises(CrawlerdError, match=message):
        await procedures.recrawl(call, urls, host, pattern)
    assert sim.crawl() == []


@pytest.mark.parametrize("shards", [1, 2])
async def test_a_running_daemon_sees_a_ban_withdrawn(crawler, site, shards):
    crawler.shards = shards
    site.add_graph({"a": "b", "b": ""})
    site.robots("User-agent: *\nDisallow: /b")
    async with crawler.running(site.url("/a")) as daemon:
        await eventually(lambda: crawler.statuses(site).get("/b") == "blocked")
        site.robots("")
        await procedures.recrawl(daemon.call, [site.url("/b")], None, None)
        await eventually(lambda: "/b" in site.paths())


async def test_the_next_crawl_sees_a_ban_withdrawn(crawler, site):
    site.robots("User-agent: *\nDisallow: /")
    await crawler.crawl(site.add_page("/"))
    site.robots("")
    assert crawler.json("recrawl", plain=True) == [{"due": 1, "left_out": 0}]
    await crawler.crawl()
    assert crawler.found("page") == [site.url("/")]
