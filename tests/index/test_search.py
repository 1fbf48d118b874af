import pytest

from crawlerd.errors import UsageError
from crawlerd.index.query import compile_query
from tests.support.harness import eventually

PAGES = {
    "/loop": ("Event loop", "The event loop runs tasks."),
    "/apart": ("Other", "A loop is no event. Use os.path or std::vector with print()."),
    "/cafe": ("Café", "Crème brûlée, cafe\u0301 noir"),
    "/tokyo": ("東京", "私は東京都に住んでいます"),
    "/kyoto": ("京都", "京都は東にない"),
}
EXPECTED = {
    "event loop": ["/loop", "/apart"],
    "EVENT AND loop": ["/loop", "/apart"],
    '"event loop"': ["/loop"],
    "loop -tasks": ["/apart"],
    "loop NOT (tasks OR missing)": ["/apart"],
    "title:other": ["/apart"],
    "os.path std::vector print()": ["/apart"],
    "creme BRULEE café": ["/cafe"],
    '"café noir"': ["/cafe"],
    "東京": ["/tokyo"],
    "handbook -index": ["/loop"],
    "tasks host:elsewhere.test": [],
    "nothing": [],
}


async def test_the_query_language(crawler, site):
    for path, (title, text) in PAGES.items():
        site.add_page(path, text, title=title)
    await crawler.crawl(site.add_page("/", "index", [*PAGES, ("/loop", "handbook")]))
    with crawler.open() as crawl:
        found = {
            query: [hit.url.removeprefix(site.origin) for hit in crawl.search(query)] for query in EXPECTED
        }
        assert found == EXPECTED
        assert len(crawl.search("tasks OR 東京")) == 2
        assert len(crawl.search(f"host:{site.address}")) == 6
        (hit,) = crawl.search("住んで")
        assert (hit.title, hit.snippet) == ("東京", "私は東京都に住んでいます")


async def test_the_snippet_shows_the_match(crawler, site):
    await crawler.crawl(site.add_page("/", "filler é " * 500 + "the needle is here " + "filler " * 500))
    (hit,) = crawler.json("search", "needle")
    (start, end), snippet = hit["highlights"][0], hit["snippet"]
    assert snippet[start:end] == "needle"
    assert len(snippet) <= 200


async def test_the_score_is_bm25_times_the_boost(crawler, site):
    crawler.settings["scoring.opic.mode"] = "nutch"
    scores = (90_000, 4, 1, 0.0001)
    await crawler.crawl(
        *(f"{site.add_page(f'/{n}', f'same {n}')}\tnutch.score={s}" for n, s in enumerate(scores))
    )
    with crawler.open() as crawl:
        hits = crawl.search("same")
    assert [hit.score / hits[2].score for hit in hits] == pytest.approx([300, 2, 1, 0.01], rel=1e-4)


async def test_pages_and_later_anchors_reach_the_index_of_a_running_daemon(crawler, site):
    target = site.add_page("/target", "plain")
    async with crawler.running(target) as daemon:
        await eventually(lambda: crawler.found("plain") == [target])
        await daemon.perform(
            "inject", {"seeds": [{"url": site.add_page("/later", links=[("/target", "aardvark")])}]}
        )
        await eventually(lambda: crawler.found("aardvark plain") == [target])


@pytest.mark.parametrize(
    "query",
    [
        "",
        "!!",
        '"open',
        "(open",
        "shut)",
        "a OR",
        "AND a",
        "a AND OR b",
        "-only",
        "host:[",
        "(" * 500,
        "a " * 600,
    ],
)
def test_malformed_query(query):
    with pytest.raises(UsageError, match="query"):
        compile_query(query)
