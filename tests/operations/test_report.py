import pytest

from crawlerd.operations.report import ADVICE, added_up
from crawlerd.operations.table import GetReport
from tests.support.web import Reply, html, redirect

ROUTES = {
    "/shell": ("needs_javascript", Reply("<div id=app>Loading</div><script src=/app.js></script>")),
    "/end": ("nofollow", Reply(html("the end", head="<meta name=robots content=nofollow>"))),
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
