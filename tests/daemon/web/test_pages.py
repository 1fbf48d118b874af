import json

import lxml.html
import pytest

from crawlerd.daemon.web import routes
from crawlerd.daemon.web.history import Sample
from crawlerd.daemon.web.plots import plots
from crawlerd.daemon.web.render import pieces, render
from crawlerd.daemon.web.searching import FILTERS, Asked, page_count
from crawlerd.model.errors import UsageError
from crawlerd.model.results import Hit, Results
from tests.support.browsing import MARKUP, ask, crawl_orchard
from tests.support.web import Reply


async def test_search_pages_and_filters_alike_in_html_and_json(crawler, web):
    _, other = await crawl_orchard(crawler, web)
    async with crawler.running() as daemon:

        async def urls(**query):
            found = [
                hit["url"] for hit in json.loads((await ask(daemon, "search.json", **query)).text)["hits"]
            ]
            assert (await ask(daemon, "/", **query)).texts("//cite") == found
            return found

        first, second = await urls(q="apple"), await urls(q="apple", page=2)
        assert (len(first), len({*first, *second})) == (10, 13)
        assert await urls(q="apple", page=9) == []
        assert len(await urls(q="apple OR orchard", host=other.address)) == 1
        assert len(await urls(host=other.address)) == 2
        assert [url[-9:] for url in await urls(q="apple", type="text/plain")] == ["notes.txt"]

        page = await ask(daemon, "/", q="apple", type="html")
        assert page.texts("//mark") == ["apple"] * 10
        assert page.values("//a[@rel='next']/@href") == ["?q=apple&type=html&page=2"]
        assert "default-src 'none'" in page.headers["Content-Security-Policy"]

        wrong = await ask(daemon, "/", q='"apple', host="[")
        assert (wrong.status, wrong.values("//input[@name='q']/@value")) == (400, ['"apple'])
        assert "not a host name" in wrong.texts("//*[@role='alert']")[0]
        deep = await ask(daemon, "search.json", q="apple", page=101)
        assert (deep.status, json.loads(deep.text)) == (400, {"error": "page must be a number from 1 to 100"})


async def test_a_page_shows_its_text_inlinks_and_explanation(crawler, site, monkeypatch):
    monkeypatch.setattr(routes, "PAGE_INLINKS", 2)
    monkeypatch.setattr(routes, "MAX_TEXT_CHARS", 9)
    site.add_graph({"a": "bcd", "b": "d", "c": "de"})
    site.add_page("/d", "a stored text", title="Dee")
    await crawler.crawl(site.url("/a"))
    crawler.settings["web.listen"] = "127.0.0.1:0"
    async with crawler.running() as daemon:
        page = await ask(daemon, "page", url=site.url("/d"))
        rest = await ask(daemon, page.values("//a[@rel='next']/@href")[0])
        gone = await ask(daemon, "page", url=site.url("/e"))
        unknown = await ask(daemon, "page", url="javascript:alert(1)")
        assert (await ask(daemon, "page")).status == 400

    assert (page.texts("//h1"), page.texts("//*[@id='text']/pre")) == (["Dee"], ["a stored "])
    assert page.texts("//*[@id='markdown']/pre") == ["a stored "]
    assert len(page.texts("//td[2]")) == 2
    assert sorted(page.texts("//td[2]") + rest.texts("//td[2]")) == [f"to d from {name}" for name in "abc"]
    assert page.texts("//*[@id='explain']//li") == [site.url("/a"), site.url("/d")]
    assert gone.texts("//*[@id='verdict']/h2")[0].split() == ["Gone", "not", "in", "search"]
    assert "404" in gone.texts("//*[@id='verdict']/p")[0]
    assert (unknown.status, unknown.values("//cite/a")) == (404, [])
    assert "not a URL that can be crawled" in unknown.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        pytest.param({"q": "a" * 1001}, "longer than 1000", id="long-query"),
        pytest.param({"q": "a", "page": "0"}, "from 1 to 100", id="page-0"),
        pytest.param({"q": "a", "page": "²"}, "from 1 to 100", id="page-not-a-number"),
        pytest.param({"q": "a", "page": "9" * 5000}, "from 1 to 100", id="page-huge"),
        pytest.param({"q": "a", "type": 'x"OR"y'}, "type must be one name", id="filter-holds-syntax"),
        pytest.param({"q": " "}, "give q", id="nothing"),
    ],
)
def test_a_search_is_bounded(arguments, message):
    with pytest.raises(UsageError, match=message):
        Asked.parse(arguments).search()


def test_no_page_is_offered_beyond_the_last_allowed():
    assert [page_count(total) for total in (0, 10, 11, 10**6)] == [0, 1, 2, 100]


@pytest.mark.parametrize(
    ("url", "is_link"),
    [(f"https://a.test/{MARKUP}", True), ("javascript:alert(1)//http://", False), ("file:///a.txt", False)],
)
def test_a_hit_is_text_and_only_a_web_url_is_a_link(url, is_link):
    results = Results(1, [Hit(url, f"{MARKUP}\u202e", MARKUP, 1.0, [(3, 7)], None, url, [])])
    page = lxml.html.fromstring(
        render(
            "search",
            asked=Asked(MARKUP),
            max_chars=500,
            filter_names=FILTERS,
            results=results,
            problem=None,
            pages=1,
        )
    )
    assert page.xpath("//h2/a/@href") == [url] * is_link
    assert page.xpath("string(//h2)") == f"{MARKUP}\\u202e"
    assert page.xpath("string(//*[@class='snippet'])") == MARKUP
    assert page.xpath("//script/@src") == ["complete.js"]
    assert not page.xpath("//script[not(@src)] | //main//img")


def test_overlapping_highlights_repeat_no_text():
    found = list(pieces("abcdefg", [(2, 5), (1, 3), (3, 4)]))
    assert "".join(text for text, _ in found) == "abcdefg"
    assert "".join(text for text, marked in found if marked) == "bcde"


def test_a_plot_ends_at_the_present_under_a_round_top():
    rate, _, _, waiting = plots([Sample(0, 10, 0, 0, 0), Sample(90, 30, 0, 0, 0)])
    assert (rate.span_min, rate.top, rate.line) == (2, 40, "25.00,75.0 100.00,25.0")
    assert waiting.line == "25.00,100.0 100.00,100.0"


async def test_a_page_shows_its_metadata_and_its_markdown_as_text(crawler, site):
    body = """<html lang=de><meta name=author content="<i>Ann</i>"><title>T</title>
        <h1>Head</h1><p>One <b class=sku>&lt;script></b></p><p>Two</p>"""
    crawler.settings["sites"] = [{"url": site.url(), "main": "body", "fields": {"sku": ".sku"}}]
    await crawler.crawl(site.add("/", Reply(body)))
    crawler.settings["web.listen"] = "127.0.0.1:0"
    async with crawler.running() as daemon:
        page = await ask(daemon, "page", url=site.url())
    assert page.texts("//*[@id='metadata']//dd") == ["<i>Ann</i>", "de", "<script>"]
    assert page.values("//*[@id='text']/pre/text()") == ["Head\n\nOne <script>\n\nTwo"]
    assert page.values("//*[@id='markdown']/pre/text()") == ["# Head\n\nOne **\\<script>**\n\nTwo"]
