import pytest

from crawlerd.operations.report import ADVICE, added_up
from crawlerd.operations.table import GetReport
from tests.support.web import Reply, html, redirect

ROUTES = {
    "/shell": ("needs_javascript", Reply("<div id=app>Loading</div><script src=/app.js></script>")),
    "/end": ("nofollow", Reply(html("the end", ["/beyond"], head="<meta name=robots content=nofollow>"))),
    "/hidden": ("noindex", Reply(html("hidden", head="<meta name=robots content=noindex>"))),
    "/picture": ("empty", Reply("<img src=/a.png>")),
    "/banned": ("robots", Reply(html("banned"))),
    "/private": ("denied", Reply(status=403)),
    "/missing": ("gone", Reply(status=404)),
    "/archive": ("unreadable", Reply(b"\0\1\2", content_type="application/x-unknown")),
    "/away": ("redirect", redirect("http://elsewhere.test/")),
    "/same-again": ("duplicate", Reply(html("same"))),
    "/same": (None, Reply(html("same"))),
    "/moved": (None, redirect("/same")),
}


@pytest.mark.parametrize("shards", [1, 2])
async def test_a_report_names_each_kind_of_lack(crawler, site, shards):
    crawler.shards = shards
    crawler.settings["render.mode"] = "off"
    site.robots("User-agent: *\nDisallow: /banned")
    for path, (_, reply) in ROUTES.items():
        site.add(path, reply)
    await crawler.crawl(site.add_page("/", links=[*ROUTES, "/missing2"]))
    (report,) = crawler.json("report")
    found = {row["kind"]: (row["count"], row["example"]) for row in report["problems"]}
    expected = {kind: (1, site.url(path)) for path, (kind, _) in ROUTES.items() if kind}
    assert found == expected | {"gone": (2, site.url("/missing"))}
    assert report["searchable"] == len(crawler.json("export"))
    assert all(
        row["host"] == site.address and row["advice"] == ADVICE[row["kind"]] for row in report["problems"]
    )
    assert site.url("/private") in crawler.cli("report").stdout


def test_the_slices_add_up(sim, monkeypatch):
    monkeypatch.setattr("crawlerd.operations.report._SLICE_RECORDS", 2)
    sim.open().inject(*(f"http://a.test/{number}" for number in range(3)))
    first = GetReport().run(sim.reads)
    second = GetReport(first.after).run(sim.reads)
    assert second.after is None
    assert [(lack.kind, lack.count) for lack in added_up([first, second]).problems] == [("waiting", 3)]


def test_a_crawl_that_ends_at_its_seed_says_why(crawler, site):
    site.add("/", Reply(html("front", links=["/more"], head="<meta name=robots content=nofollow>")))
    said = crawler.cli("crawl", site.url()).stdout
    assert "Searchable: 1 page." in said
    assert "obey_robots_meta" in said


def kinds(sim):
    parts = [GetReport().run(sim.reads)]
    while parts[-1].after:
        parts.append(GetReport(parts[-1].after).run(sim.reads))
    return {lack.kind: lack for lack in added_up(parts).problems}


@pytest.mark.parametrize("slice_size", [1, 5000])
def test_links_that_were_refused_when_found_are_counted(sim, monkeypatch, slice_size):
    monkeypatch.setattr("crawlerd.operations.report._SLICE_RECORDS", slice_size)
    links = ["/open", "/private/1", "/private/2", "http://0.test/", "http://z.test/"]
    sim.open(scope__mode="host", scope__exclude=["/private"]).fallback = lambda url: Reply(html(url, links))
    sim.inject("http://a.test/")
    sim.crawl()
    (lack,) = kinds(sim).values()
    assert (lack.kind, lack.count, lack.example) == ("not_admitted", 2, "http://a.test/private/1")
    assert "scope.exclude" in lack.reason


@pytest.mark.parametrize("text", ["Call us at (404) 555-0123.", "Sorry, we couldn't find that page."])
def test_a_page_that_many_urls_give_is_searchable_once(sim, text):
    copies = 3
    sim.real_index = True
    sim.open().fallback = lambda url: Reply(html(text))
    sim.add_page("http://a.test/", links=[f"http://a.test/p{number}" for number in range(copies)])
    sim.inject("http://a.test/")
    for visit in (sim.crawl, sim.recrawl):
        visit()
        assert {kind: lack.count for kind, lack in kinds(sim).items()} == {"duplicate": copies - 1}
        assert set(sim.docs) == {"http://a.test/", "http://a.test/p0"}
    sim.fallback = lambda url: Reply(html(f"Now there is something at {url}"))
    sim.recrawl()
    assert len(sim.docs) == 1 + copies
    assert sim.problems() == []


@pytest.mark.parametrize(("text", "outcome"), [("the same", "is obeyed"), ("quite another", "is not obeyed")])
def test_explain_says_what_became_of_a_canonical(sim, text, outcome):
    sim.open().add_page("a", "the same")
    sim.add_page("b", text, head='<link rel="canonical" href="http://a.test/">')
    sim.inject("a", "b")
    sim.crawl()
    detail = sim.reads.explain("http://b.test/").checks[-1].detail
    assert "rel=canonical, http://a.test/" in detail
    assert outcome in detail


@pytest.mark.parametrize(
    "paths",
    [
        ["errors/e1", "errors/e1?from=list", "errors/e1?from=top", "errors/e1/"],
        ["errors/e1?from=list", "errors/e1?from=top", "errors/e1?from=menu", "errors/e1"],
        ["docs/stable/e1.html", "docs/latest/e1.html", "docs/old/e1.html", "docs/v/e1.html"],
    ],
)
def test_a_short_page_about_an_error_is_searchable_once(sim, paths):
    sim.real_index = True
    sim.open().fallback = lambda url: Reply(html("Module not found: check your path."))
    for path in paths:
        sim.inject(f"http://a.test/{path}")
        sim.crawl()
    assert {kind: lack.count for kind, lack in kinds(sim).items()} == {"duplicate": 3}
    assert len(sim.docs) == 1
    assert sim.problems() == []


def test_a_followed_redirect_that_fails_later_is_failing(sim):
    sim.open().pages["http://a.test/old"] = redirect("http://a.test/new")
    sim.add_page("http://a.test/new")
    sim.inject("http://a.test/old")
    sim.crawl()
    assert not kinds(sim)
    sim.pages["http://a.test/old"] = Reply(status=500)
    sim.recrawl()
    assert list(kinds(sim)) == ["failing"]


async def test_pages_whose_unfollowed_links_lead_to_unknown_urls_are_named(crawler, site):
    closed = "<meta name=robots content=noindex,nofollow>"
    articles = [f"/wiki/{name}" for name in ("apple", "birch", "cedar")]
    for path in articles:
        site.add_page(path, f"article {path}")
    site.add_page("/edit", "form", links=["/", "/index", "http://elsewhere.test/"], head=closed)
    site.add_page("/history", "versions", links=["/old"], head=closed)
    site.add_page("/index", "titles", links=["/", *articles], head=closed)
    await crawler.crawl(site.add_page("/", links=["/edit", "/history", "/index"]))
    (lack,) = (each for each in crawler.json("report")[0]["problems"] if each["kind"] == "nofollow")
    assert (lack["count"], lack["example"]) == (2, site.url("/index"))
    assert [(page["url"], page["unknown_urls"]) for page in lack["pages"]] == [
        (site.url("/index"), 3),
        (site.url("/history"), 1),
    ]
    said = crawler.cli("report").stdout
    assert site.url("/wiki/birch") in said
    assert "edit form" not in said

    assert "obey_robots_meta = false, run `crawlerd reparse`" in lack["advice"]
    crawler.settings["sites"] = [{"url": site.url("/index"), "obey_robots_meta": False}]
    crawler.cli("reparse")
    await crawler.crawl()
    assert len(crawler.found("article")) == 3
