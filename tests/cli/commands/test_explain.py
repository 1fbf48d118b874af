import shlex

import pytest

from tests.support.web import Reply, redirect


def test_explain(crawler, site):
    crawler.settings |= {"scope.exclude": ["/skip"], "scoring.depth.max": 3}
    site.robots("User-agent: *\nDisallow: /private")
    site.add_graph({"": ["a", "b", "private", "skip"], "a": ["c"], "b": ["c", "a"], "c": ["deep"]})
    crawler.cli("crawl", site.url())

    def explain(url):
        return crawler.json("explain", url)[0]

    found = explain(site.url("/c"))
    assert found["path"] in ([site.url(), site.url(via), site.url("/c")] for via in ("/a", "/b"))
    assert [row["from"] for row in found["contributors"]] == [site.url("/a"), site.url("/b")]
    assert [(step["filter"], step["factor"]) for step in found["sort"]][1] == ("depth", 1)
    assert found["boost"][-1]["value"] == pytest.approx(((found["record"]["score"] + 1) / 2) ** 0.1)
    verdicts = {
        site.url("/private"): "blocked: robots.txt line 2: Disallow: /private",
        site.url("/skip"): "never admitted: matches scope.exclude /skip",
        site.url("/deep"): "never admitted: it would have depth 4",
        site.url("/unknown"): "never admitted: no crawled page links to it",
        "http://elsewhere.test/": "never admitted: out of scope",
        "ftp://a.test/": "never admitted: no protocol",
    }
    assert {url: explain(url)["verdict"][: len(text)] for url, text in verdicts.items()} == verdicts
    assert "Path from a seed" in crawler.cli("explain", site.url("/deep")).stdout


@pytest.mark.parametrize(
    "ban",
    [
        pytest.param([], id="unlinked"),
        pytest.param(["exclude", "--", "-x"], id="excluded"),
        pytest.param(["purge", "--yes", "--pattern=-x"], id="purged"),
    ],
)
def test_the_commands_that_explain_gives_add_a_missing_url(crawler, site, ban):
    site.add_page("/", "home")
    site.fallback = Reply("<p>quince")
    site.robots("")
    url = site.url("/it's-x;$(id)?a=1&b=*")
    crawler.cli("crawl", site.url())
    if ban:
        crawler.cli(ban[0], "--dir", crawler.directory, *ban[1:])
    lines = crawler.cli("explain", url).stdout.splitlines()
    assert lines[1].startswith("The crawl does not have this URL.")
    for line in lines:
        if line.strip().startswith("crawlerd "):
            crawler.cli(*shlex.split(line)[1:])
    crawler.cli("crawl")
    shown = crawler.cli("explain", url).stdout
    assert "search finds it" in shown.splitlines()[1]
    assert "where * is any text" in shown or "since it is a seed" in shown


def test_linkrank_with_and_without_a_daemon(crawler, web):
    one, two = web.site(), web.site()
    one.add_page("/", links=[one.add_page("/a", links=[two.url()]), two.add_page("/")])
    crawler.cli("crawl", one.url(), two.url())
    pages = crawler.json("linkrank")
    assert [row["url"] for row in pages] == [two.url(), one.url("/a"), one.url()]
    assert crawler.record(two.url()).rank == pages[0]["rank"]
    crawler.settings["scoring.chain"] = ["linkrank"]
    crawler.start_daemon()
    (host,) = crawler.json("linkrank", "--hosts", "--by", "outlinks", "--top", 1)
    assert host["host"] == one.address
    assert host["pages"] == 2
    assert host["outlinks"] == 3
    assert crawler.json("status")[0]["linkrank"]["nodes"] == 3


def test_checkers_obey_robots_and_store_nothing(crawler, site):
    site.robots("User-agent: *\nDisallow: /private")
    site.add_page("/page", "some words", [("/x", "ex")], "Title")
    (parse,) = crawler.json("parsechecker", site.add("/", redirect("/page")))
    assert parse["url"] == site.url("/page")
    assert parse["text"] == "some words\n\nex"
    assert parse["outlinks"] == [{"url": site.url("/x"), "anchor": "ex"}]
    (doc,) = crawler.json("indexchecker", site.url("/page"))
    assert doc["title"] == "Title"
    assert doc["boost"] == 1
    assert doc["host"] == site.address
    assert "robots.txt line 2" in crawler.cli("parsechecker", site.url("/private"), status=1).stderr
    assert "HTTP 404" in crawler.cli("indexchecker", site.url("/missing"), status=1).stderr
    assert "/private" not in site.paths()
    assert not crawler.directory.exists()


def test_parsechecker_shows_what_a_sites_settings_do(crawler, site):
    fields = {"sku": ".sku", "price": "json-ld:offers.price"}
    crawler.settings["sites"] = [{"url": site.origin, "main": "article", "fields": fields}]
    url = site.add("/", Reply('<p>Menu</p><article><h2>Hose</h2><p class="sku">H_1*</p></article>'))
    shown = crawler.cli("parsechecker", url).stdout
    lines = [" ".join(line.split()) for line in shown.splitlines()]
    assert "fields sku H_1*" in lines
    assert "unmatched sites[0].fields.price" in lines
    assert any(line.startswith(f"site url {site.url()}, main article") for line in lines)
    assert "Headings\n  Hose\n\nMain content\n  Hose\n\n  H_1*\n\nOther text\n  Menu\n" in shown
    assert "Markdown\n  ## Hose\n\n  H_1\\*\n" in shown
