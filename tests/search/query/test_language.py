import contextlib

import pytest
from hypothesis import given, settings

from crawlerd.model.errors import UsageError
from crawlerd.search.query.language import parse
from crawlerd.search.query.pipeline import search
from crawlerd.search.query.steps import Detail
from tests.support.fuzzing import pieces


@settings(max_examples=400)
@given(pieces("(", ")", '"', "-", "+", " ", "OR", "AND", "NOT", "host:", "title:", "a", ":", "東"))
def test_fuzz_queries(text):
    with contextlib.suppress(UsageError):
        assert parse(text, exact=True).clause is not None or not text.strip()
    if "a" in text.split() and "host:" not in text:
        assert parse(text).clause is not None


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
        for exact in (True, False):
            hits = {query: crawl.search(query, exact=exact) for query in EXPECTED}
            found = {query: [hit.url.removeprefix(site.origin) for hit in hits[query]] for query in EXPECTED}
            assert found == EXPECTED
        assert len(crawl.search("tasks OR 東京")) == 2
        assert len(crawl.search(f"host:{site.address}")) == 6
        (hit,) = crawl.search("住んで")
        assert (hit.title, hit.snippet) == ("東京", "私は東京都に住んでいます")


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
        search(None, query, 10, 0, exact=True, counts=False, filters={}, detail=Detail())
