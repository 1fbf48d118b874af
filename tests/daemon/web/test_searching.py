import json

import lxml.html
import pytest

from crawlerd.daemon.web.render import direction, render
from crawlerd.daemon.web.searching import FILTERS, Asked
from crawlerd.model.results import Hit, Results
from tests.support.browsing import MARKUP, ask, crawl_library


async def follow(daemon, page, xpath):
    [link] = page.values(f"{xpath}/@href")
    return await ask(daemon, link)


def counts(page, name):
    return dict(text.split() for text in page.texts(f"//*[@id='by-{name}']/a"))


async def test_counts_narrow_a_search_and_can_be_undone(crawler, web):
    site, other = await crawl_library(crawler, web)
    async with crawler.running() as daemon:
        whole = await ask(daemon, "/", q="python")
        assert counts(whole, "host") == {site.address: "3", other.address: "2"}
        assert counts(whole, "type") == {"text/html": "4", "text/plain": "1"}
        assert counts(whole, "lang") == {"en": "3", "he": "2"}
        for link in whole.values("//*[@class='counts']//a"):
            narrowed = await ask(daemon, link.get("href"))
            assert len(narrowed.texts("//cite")) == int(link.findtext("span"))
            assert (
                await follow(daemon, narrowed, "//*[@class='counts']//a[@aria-current]")
            ).text == whole.text

        nothing = await ask(daemon, "/", q="python", lang="he", type="text/plain")
        assert nothing.texts("//cite") == []
        assert nothing.values("//form//input[@type='hidden']/@value") == ["text/plain", "he"]
        hebrew = await follow(daemon, nothing, "//*[@class='narrowed']/a[contains(., 'Type')]")
        assert sorted(hebrew.texts("//cite")) == [other.url(), other.url("/b")]
        assert hebrew.values("//*[@class='snippet']/@lang") == ["he", "he"]
        assert hebrew.values("//*[@class='snippet']/@dir") == ["rtl", "rtl"]

        answer = json.loads((await ask(daemon, "search.json", q="python", type="html")).text)
        assert answer["counts"]["lang"] == {"en": 2, "he": 2}


async def test_the_page_says_what_became_of_the_query(crawler, web):
    site, _ = await crawl_library(crawler, web)
    async with crawler.running() as daemon:
        mistyped = await ask(daemon, "/", q="pubish", lang="en")
        assert mistyped.texts("//cite") == [site.url("/wheels")]
        assert mistyped.texts("//*[@id='corrected']//bdi") == ["publish", "pubish"]
        assert mistyped.values("//*[@id='corrected']/a[1]/@href") == ["?q=publish&lang=en"]
        assert mistyped.values("//*[@id='help']/@open") == []

        exact = await follow(daemon, mistyped, "//*[@id='corrected']/a[2]")
        assert (exact.texts("//cite"), exact.values("//*[@id='query']/@value")) == ([], ["pubish"])
        assert exact.values("//*[@id='help']/@open") != []
        assert (await follow(daemon, exact, "//*[@class='narrowed']/a[2]")).text == mistyped.text

        excluding = await ask(daemon, "/", q="package -windows")
        assert excluding.texts("//cite") == [site.url("/venv")]
        assert "windows" in excluding.texts("//*[@id='excluded']//bdi")[0]
        assert excluding.values("//*[@id='excluded']/a/@href") == ["?q=%22package+-windows%22"]

        assert (await ask(daemon, "/", q="python zzyzx")).texts("//*[@id='missing']//bdi") == ["zzyzx"]
        answer = json.loads((await ask(daemon, "search.json", q="pubish")).text)
        assert (answer["corrected"], answer["corrections"]) == ("publish", {"pubish": "publish"})

        for example in exact.texts("//*[@id='help']//code"):
            assert (await ask(daemon, "/", q=example)).status == 200, example


async def test_completions_are_whole_queries(crawler, web):
    await crawl_library(crawler, web)
    async with crawler.running() as daemon:

        async def complete(q):
            answer = await ask(daemon, "complete.json", q=q)
            return answer.status, json.loads(answer.text)

        assert await complete("python pack") == (200, {"completions": ["python package"]})
        assert await complete("תכנ") == (200, {"completions": ["תכנות"]})
        for q in ("", "pack ", '"(', "zzyzx"):
            assert await complete(q) == (200, {"completions": []})
        assert await complete("a" * 1001) == (400, {"error": "the query is longer than 1000 characters"})


def test_crawled_and_typed_text_stay_text_in_notices_and_counts():
    results = Results(
        1,
        [Hit("http://a.test/", "title", "snippet", 1.0, (), MARKUP, "http://a.test/", [])],
        corrected=MARKUP,
        corrections={MARKUP: MARKUP},
        excluded=(MARKUP,),
        missing=(MARKUP,),
        counts={"type": {MARKUP: 1}},
    )
    asked = Asked(MARKUP, {"lang": MARKUP})
    values = {"max_chars": 500, "filter_names": FILTERS, "problem": None, "pages": 1}
    page = lxml.html.fromstring(render("search", asked=asked, results=results, **values))
    assert page.xpath("//bdi/text()") == [MARKUP] * 6
    assert page.xpath("//h2/@lang") == [MARKUP]
    assert not page.xpath("//main//script | //main//img")


def test_links_keep_the_search_but_start_at_its_first_page():
    asked = Asked.parse({"q": "a & b", "host": "a.test", "exact": "1", "page": "3"})
    assert asked.link(4) == "?q=a+%26+b&host=a.test&exact=1&page=4"
    assert asked.link_with("lang", "de") == "?q=a+%26+b&host=a.test&lang=de&exact=1"
    assert asked.link_without("host") == "?q=a+%26+b&exact=1"
    assert Asked('say "no" -x').link_word_for_word() == "?q=%22say+no+-x%22"


def test_a_pasted_query_loses_its_direction_marks_but_not_its_joiners():
    assert Asked.parse({"q": "\u202bمی\u200cخواهم\u202c\u200f"}).q == "می\u200cخواهم"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        pytest.param("Git هو نظام للتحكم بالإصدارات", "rtl", id="arabic-that-starts-in-latin"),
        pytest.param("שלום means peace", "ltr", id="english-that-starts-in-hebrew"),
        pytest.param("… 2024 שנה", "rtl", id="digits-do-not-count"),
        pytest.param("", "ltr", id="nothing"),
    ],
)
def test_text_runs_the_way_of_most_of_its_letters(text, expected):
    assert direction(text) == expected
