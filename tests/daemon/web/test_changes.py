"""The recent changes, as a page and as a feed, and a page's versions."""

import asyncio
from base64 import b64encode
from html import escape

import lxml.html
import pytest
from lxml import etree

from crawlerd.daemon.web import atom, changes
from crawlerd.daemon.web.readable_diff import BRIEF, readable
from crawlerd.model.results import PageChange
from crawlerd.util.diffs import unified_diff
from tests.support.browsing import MARKUP, ask, browser_tab, with_browser
from tests.support.web import Reply, redirect

ATOM = {"a": "http://www.w3.org/2005/Atom"}
FILLER = " ".join(f"word{number}" for number in range(5000))


def shown(old, new):
    diff = readable(unified_diff(old, new, "old", "new"), BRIEF)
    signs = {"same": " ", "removed": "-", "added": "+", "gap": "@"}
    lines = [
        signs[line.kind] + "".join(f"[{text}]" if is_changed else text for text, is_changed in line.pieces)
        for line in diff.lines
    ]
    return lines, diff.is_cut


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [
        pytest.param(
            "a\n\nb\n\nIt is $10.\n\nc\n\nd",
            "a\n\nb\n\nIt is $12.\n\nc\n\nd",
            [" b", "-It is $[10].", "+It is $[12].", " c"],
            id="word",
        ),
        pytest.param(
            "[![a](http://a/i)](http://a/\\(1\\)) f[0](x)\n[old](http://a/2) [c](http://a/3)",
            "[![a](http://a/i)](http://a/\\(1\\)) f[0](x)\n[new](http://a/2) [c](http://a/4)",
            [" [![a]] f[0](x)", "-[[old]] [c](http://a/[3])", "+[[new]] [c](http://a/[4])"],
            id="links",
        ),
        pytest.param("a\nb", "a\nnew\nb", [" a", "+[new]", " b"], id="line"),
        pytest.param(
            "one two three", "one two\nand three", ["-one two three", "+one two", "+[and] three"], id="split"
        ),
        pytest.param("今日は晴れ", "今日は曇り", ["-今日は[晴れ]", "+今日は[曇り]"], id="no-spaces"),
        pytest.param(
            "-- a\n@@ b\n\\ c", "++ a\n@@ b\n\\ c", ["-[--] a", "+[++] a", " @@ b"], id="like-a-diff"
        ),
        pytest.param(
            "1\na\nb\nc\n2", "3\na\nb\nc\n4", ["-[1]", "+[3]", " a", "@", " c", "-[2]", "+[4]"], id="gap"
        ),
    ],
)
def test_changed_words_are_marked(old, new, lines):
    assert shown(old, new) == (lines, False)


def test_a_change_deep_in_a_long_line_is_shown_and_a_long_diff_is_cut():
    (_, line), is_cut = shown(f"{FILLER} old {FILLER}", f"{FILLER} new {FILLER}")
    assert ("word4999 [new] word0" in line, len(line) < 500, is_cut) == (True, True, False)
    lines, is_cut = shown(FILLER.replace(" ", "\n"), FILLER.upper())
    assert is_cut
    assert len("".join(lines)) < BRIEF.chars
    assert {line[0] for line in lines} == {"-", "@", "+"}


def test_no_character_breaks_the_feed():
    text = "a\0\x0b\x1b\ud800\uffff]]>&"
    diff = changes.ShownDiff(readable(unified_diff("", text, "", ""), BRIEF), "")
    change = PageChange("http://a.test/", "changed", "2027-01-01T00:00:00Z", text, "place")
    root = etree.fromstring(atom.feed("", text, "", [changes.ShownChange(change, diff)]))
    assert root.findtext("a:entry/a:title", namespaces=ATOM) == "Changed: a\\x00\\x0b\\x1b\ufffd\ufffd]]>&"


async def crawl_and_edit(crawler, web):
    """A page of one host is edited, one moves and one goes. Then another host is crawled for the first time."""
    site, other = web.site(), web.site()
    for name in ("price", "old", "gone"):
        site.add_page(f"/{name}", f"The {name} is 10 coins.", title=name)
    await crawler.crawl(site.add_page("/", "home", ["/price", "/old", "/gone"]))
    site.add_page("/price", f"The price is 12 coins. {escape(MARKUP)}", title=escape(MARKUP))
    site.add("/old", redirect(site.add_page("/new", "It is new.")))
    site.add("/gone", Reply("no", status=410))
    crawler.cli("recrawl")
    await crawler.crawl()
    await crawler.crawl(other.add_page("/", "hub", [other.add_page(f"/{n}", f"leaf {n}") for n in range(30)]))
    crawler.settings["web.listen"] = "127.0.0.1:0"
    return site, other


def entries(answer, path):
    return etree.fromstring(answer.text.encode()).xpath(f"a:entry/{path}", namespaces=ATOM)


@pytest.mark.parametrize("shards", [1, pytest.param(3, marks=pytest.mark.slow)])
async def test_the_list_and_its_feed(crawler, web, monkeypatch, shards):
    crawler.shards = shards
    site, other = await crawl_and_edit(crawler, web)
    crawler.settings |= {"web.search_listen": "127.0.0.1:0"}
    async with crawler.running() as daemon:
        with monkeypatch.context() as patch:
            patch.setattr(changes, "DIFFS_WAIT_S", 0)
            assert "Show what changed" in (await ask(daemon, "changes")).text
        page = await ask(daemon, "changes")
        assert page.texts("//h2/span") == [other.address, site.address]
        assert sorted(page.texts("//li//*[contains(@class, 'badge')]")) == [
            *["added"] * 10,
            "changed",
            "moved",
            "removed",
        ]
        assert page.texts("//del") == ["10"]
        assert page.texts("//li/p[contains(., 'moved to')]/a") == [site.url("/new")]
        assert len((await ask(daemon, page.values("//*[@id='more-added']/a/@href")[0])).values("//li")) == 33

        monkeypatch.setattr(changes, "PAGE_CHANGES", 2)
        first = await ask(daemon, "changes", host=site.url())
        second = await ask(daemon, first.values("//a[@rel='next']/@href")[0])
        listed = first.texts("//cite") + second.texts("//cite")
        assert sorted(listed) == [site.url(path) for path in ("/", "/gone", "/new", "/old", "/price")]

        (address,) = first.values("//link[@type='application/atom+xml']/@href")
        feed = await ask(daemon, address)
        assert sorted(entries(feed, "a:category/@term")) == ["added", "added", "changed", "moved", "removed"]
        (content,) = entries(feed, "a:content[../a:category/@term='changed']/text()")
        assert lxml.html.fromstring(content).xpath("//del/text() | //img | //script") == ["10"]
        proxy = {"X-Forwarded-Proto": "https", "X-Forwarded-Host": "a.test", "X-Forwarded-Prefix": "/crawl"}
        for headers, base in (({}, daemon.web.url), (proxy, "https://a.test/crawl/")):
            answer = await ask(daemon, address, headers=headers)
            (content,) = entries(answer, "a:content[../a:category/@term='changed']/text()")
            links = entries(answer, "a:link/@href") + lxml.html.fromstring(content).xpath("//a/@href")[1:]
            assert [link.partition("?")[0] for link in links] == [f"{base}page"] * 5 + [f"{base}diff"]
        unchanged = {"If-None-Match": feed.headers["ETag"]}
        assert (await ask(daemon, address, headers=unchanged)).status == 304

        site.add_page("/price", "The price is 15 coins.")
        await daemon.perform("recrawl", {"urls": [site.url("/price")]})
        while (later := await ask(daemon, address, headers=unchanged)).status == 304:
            await asyncio.sleep(0.05)
        assert len(set(entries(later, "a:id/text()")) - set(entries(feed, "a:id/text()"))) == 1
        details = await ask(daemon, "page", url=site.url("/price"))
        assert details.texts("//*[@id='versions']//li/p/span[2]") == ["Version 3", "Version 2", "Version 1"]
        assert details.texts("//*[@id='versions']//li[1]//ins") == ["15"]
        assert "\n-The price is 10" in (await ask(daemon, "diff.txt", url=site.url("/price"), version=2)).text

        for wrong in ("changes?kind=odd", "changes?host=[", "diff", f"diff?url={site.url()}&version=x"):
            assert (await ask(daemon, wrong)).status == 400
        for path in ("changes", "changes/", "changes.atom", "diff", "diff.txt"):
            assert (await ask(daemon, path, public=True)).status == 404


async def test_the_feed_needs_the_password(crawler):
    crawler.settings |= {"web.listen": "127.0.0.1:0", "web.password": "a long password"}
    async with crawler.running() as daemon:
        assert (await ask(daemon, "changes.atom")).status == 401
        signed_in = {"Authorization": "Basic " + b64encode(b"any:a long password").decode()}
        assert entries(await ask(daemon, "changes.atom", headers=signed_in), "a:id") == []


@with_browser
async def test_a_reader_follows_a_change_to_its_whole_diff_and_the_versions(crawler, web):
    site, _ = await crawl_and_edit(crawler, web)
    async with browser_tab() as tab, crawler.running() as daemon:
        await tab.goto(daemon.web.url)
        await tab.get_by_role("link", name="Changes").click()
        await tab.get_by_label("Host").fill(site.address)
        await tab.keyboard.press("Enter")
        await tab.get_by_role("heading", name=f"Recent changes on {site.address}").wait_for()
        for link in ("Show with more context", "All versions", "Changes"):
            old = tab.get_by_role("deletion")
            assert await old.inner_text() == "10"
            assert await old.evaluate("node => getComputedStyle(node).textDecorationLine") == "line-through"
            assert MARKUP in await tab.locator("main").inner_text()
            assert await tab.locator("main :is(img, script)").count() == 0
            await tab.get_by_role("link", name=link, exact=True).click()
