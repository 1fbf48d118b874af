"""Whole crawls with `fetch.assets`."""

import asyncio
import subprocess

import pytest

from crawlerd.model.records import Status
from tests.support.browsing import with_browser
from tests.support.login_site import everything_in
from tests.support.rendering import data, script, shell
from tests.support.web import Reply, html, redirect

LIVE = (Status.FETCHED, Status.NOTMODIFIED)
PICTURE = b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 2000  # As a page, its download would be cut short.


@pytest.fixture
def crawler(crawler):
    crawler.settings |= {"fetch.assets": True, "fetch.allow_networks": ["127.0.0.0/16"]}
    return crawler


def tagged(body, content_type):
    """A handler that answers 304 to a request with its ETag."""

    def reply(seen):
        if seen.headers.get("if-none-match") == '"1"':
            return Reply(status=304, content_type=None)
        return Reply(body, content_type=content_type, headers={"ETag": '"1"'})

    return reply


def picture(site, path):
    return site.add(path, tagged(PICTURE, "image/png"))


def stored_bodies(crawler):
    """By URL, for each record that is live."""
    live = {url for url, record in crawler.records().items() if record.status in LIVE}
    with crawler.open() as crawl:
        stored = [pair for segment in crawl.segments for pair in segment.content]
    return {url: content.body for url, content in stored if url in live and not content.revisit}


def live_assets(crawler):
    return {
        url for url, record in crawler.records().items() if record.role == "asset" and record.status in LIVE
    }


def styled_site(web):
    """Two pages, whose style sheet and its font lie on another host. Returns both sites and the assets."""
    site, cdn = web.site(), web.site()
    head = f"<link rel=stylesheet href={cdn.url('/old.css')}>"
    site.add("/", tagged(html("apple <img src=a.png>", ["/b"], head=head), "text/html"))
    site.add("/b", tagged(html("banana <img src=b.png>", head=head), "text/html"))
    cdn.add("/old.css", redirect("/css/site.css"))
    cdn.robots(f"Sitemap: {cdn.url('/sitemap.xml')}")
    return (
        site,
        cdn,
        {
            picture(site, "/a.png"),
            picture(site, "/b.png"),
            cdn.add("/css/site.css", tagged("@import 'more.css';", "text/css")),
            cdn.add("/css/more.css", tagged("@font-face { src: url(../f.woff2) }", "text/css")),
            cdn.add("/f.woff2", tagged(b"wOF2", "font/woff2")),
        },
    )


def assert_sound(crawler):
    crawler.cli("verify")


async def test_assets_are_stored_whole_and_change_nothing_about_the_pages(crawler, web):
    site, cdn, assets = styled_site(web)
    crawler.settings["scoring.depth.max"] = 2
    crawler.settings["generate.max_per_host"] = 2

    summary = await crawler.crawl(site.url())

    assert (summary["pages"], summary["assets_fetched"]) == (2, 5)
    assert live_assets(crawler) == assets
    assert stored_bodies(crawler)[site.url("/b.png")] == PICTURE
    assert cdn.guesses == []
    assert crawler.status()["assets"] == 6
    records = crawler.records()
    assert {records[url].score for url in assets} == {0}
    assert [url for url in assets if crawler.inlinks(url)] == []
    assert {row["url"] for row in crawler.json("export", "--status", "fetched")} == {
        site.url(),
        site.url("/b"),
    }
    assert crawler.json("report") == [{"urls": 8, "searchable": 2, "problems": []}]
    assert "it is an asset" in crawler.cli("explain", cdn.url("/f.woff2")).stdout
    assert_sound(crawler)


@pytest.mark.parametrize("shards", [1, 3])
async def test_assets_are_revalidated_and_survive_compaction_and_a_rebuild(crawler, web, shards):
    site, cdn, assets = styled_site(web)
    crawler.shards = shards
    await crawler.crawl(site.url())
    cdn.log.clear()

    await crawler.recrawl()

    conditional = {seen.path for seen in cdn.log if "if-none-match" in seen.headers}
    assert conditional == {"/css/site.css", "/css/more.css", "/f.woff2"}
    crawler.cli("compact", "--keep", "1")
    crawler.cli("rebuild", "crawldb")
    assert live_assets(crawler) == assets
    assert crawler.status()["assets"] == 6
    await crawler.crawl()
    assert crawler.found("apple") == [site.url()]
    assert_sound(crawler)


async def test_an_asset_obeys_every_rule_and_opens_nothing(crawler, web):
    site, cdn, private = web.site(), web.site(), web.site(address="127.1.0.1")
    cdn.robots("User-agent: *\nDisallow: /banned")
    cdn.add("/moved.png", redirect("/page"))
    cdn.add_page("/page", "quince", ["/next"])
    sources = [cdn.url("/banned.png"), cdn.url("/ad.png"), cdn.url("/moved.png"), private.url("/a.png")]
    sources += ["file:///etc/passwd", "/logout", picture(site, "/big.png")]
    site.add_page("/", "apple" + "".join(f"<img src={url}>" for url in sources))
    crawler.settings |= {
        "scope.exclude": [r"/ad\."],
        "scope.include": ["nothing"],
        "fetch.max_bytes": 100_000,
        "fetch.credentials": [{"origin": site.origin, "bearer": "secret"}],
    }

    await crawler.crawl(site.url())

    assert cdn.paths() == ["/moved.png", "/page"]
    assert private.log == []
    assert site.paths() == ["/", "/big.png"]
    assert "authorization" in site.log[-1].headers
    assert not any("authorization" in seen.headers for seen in cdn.log)
    assert crawler.found("quince") == []
    assert crawler.record(site.url("/big.png")).reason == "larger than fetch.max_bytes (100000 bytes)"
    [report] = crawler.json("report")
    assert {(lack["host"], lack["kind"]) for lack in report["problems"]} == {
        (site.address, "large_asset"),
        (site.address, "missing_asset"),
        (cdn.address, "missing_asset"),
        (private.address, "missing_asset"),
    }


@pytest.mark.parametrize("order", ["asset first", "link first", "together"])
async def test_a_url_can_be_both_an_asset_and_a_page(crawler, site, order):
    urls = [picture(site, "/a.png"), site.add("/both", tagged(html("quince", ["/next"]), "text/html"))]
    site.add_page("/next", "pear")
    as_assets = "".join(f"<img src={url}>" for url in urls)
    as_links = "".join(f"<a href={url}>see</a>" for url in urls)
    first, second = {
        "asset first": (as_assets, as_links),
        "link first": (as_links, as_assets),
        "together": (as_links + as_assets, ""),
    }[order]

    await crawler.crawl(site.add_page("/1", f"one {first}"))
    await crawler.crawl(site.add_page("/2", f"two {second}"))

    assert stored_bodies(crawler)[urls[0]] == PICTURE
    assert crawler.found("quince") == [urls[1]]
    assert crawler.found("pear") == [site.url("/next")]
    assert crawler.record(urls[1]).depth == 2
    assert crawler.status()["assets"] == 0
    assert crawler.json("report")[0]["problems"] == []
    assert_sound(crawler)
    crawler.cli("rebuild", "crawldb")
    assert [crawler.record(url).role for url in urls] == ["both", "both"]
    assert crawler.json("report")[0]["searchable"] == 4


async def test_a_url_that_gains_a_role_in_flight_is_fetched_again(crawler, web):
    site, slow = web.site(), web.site()

    async def once_it_is_needed(seen):
        gate.set()
        while not await asyncio.to_thread(lambda: crawler.record(slow.url("/a.png")).role == "both"):
            await asyncio.sleep(0.02)
        return Reply(PICTURE, content_type="image/png")

    async def once_it_is_in_flight(seen):
        await gate.wait()
        return Reply(html(f"<img src={slow.url('/a.png')}>"))

    gate = asyncio.Event()
    slow.add("/a.png", once_it_is_needed, Reply(PICTURE, content_type="image/png"))

    await crawler.crawl(site.add("/", once_it_is_in_flight), slow.url("/a.png"))

    assert stored_bodies(crawler)[slow.url("/a.png")] == PICTURE


async def test_an_asset_can_become_a_seed(crawler, web):
    site, other = web.site(), web.site()
    url = other.add_page("/", "quince")
    await crawler.crawl(site.add_page("/", f"<img src={url}>"))

    await crawler.crawl(url)

    assert crawler.found("quince") == [url]
    assert_sound(crawler)


async def test_a_page_that_has_left_the_scope_can_be_an_asset(crawler, site):
    url = site.add_page("/other", "quince")
    site.add_page("/docs/", "apple", [url])
    await crawler.crawl(site.url("/docs/"))
    crawler.settings["scope.mode"] = "prefix"
    await crawler.crawl()

    await crawler.crawl(site.add_page("/docs/new", f"<img src={url}>"))

    assert live_assets(crawler) == {url}
    assert crawler.found("quince") == []
    assert_sound(crawler)


@pytest.mark.parametrize("shards", [1, 3])
@pytest.mark.slow
async def test_a_page_budget_leaves_no_page_without_its_assets(crawler, web, shards):
    site, cdn, assets = styled_site(web)
    cdn.routes["/f.woff2"].insert(0, Reply(status=500))
    crawler.shards = shards

    await crawler.crawl(site.url(), max_pages=1)

    assert live_assets(crawler) == assets - {site.url("/b.png")}
    assert "/b" not in site.paths()


async def test_the_setting_can_be_switched_on_and_off(crawler, web):
    site, cdn, assets = styled_site(web)
    crawler.settings["fetch.assets"] = False
    await crawler.crawl(site.url())
    assert sorted(crawler.records()) == [site.url(), site.url("/b")]

    crawler.settings["fetch.assets"] = True
    await crawler.crawl()
    assert live_assets(crawler) == assets
    assert sorted(site.paths()) == ["/", "/a.png", "/b", "/b.png"]

    crawler.settings["fetch.assets"] = False
    cdn.log.clear()
    await crawler.recrawl()
    assert cdn.log == []
    assert live_assets(crawler) == assets

    crawler.settings["fetch.assets"] = True
    await crawler.crawl()
    assert len(cdn.paths()) == 4
    assert_sound(crawler)


async def test_an_asset_that_no_page_needs_is_fetched_no_more(crawler, site):
    old, kept = picture(site, "/old.png"), picture(site, "/kept.png")
    await crawler.crawl(site.add_page("/", f"<img src={old}><img src={kept}>"))
    site.add_page("/", f"<img src={kept}>")
    site.log.clear()

    await crawler.recrawl(days=200)

    assert site.paths() == ["/", "/kept.png"]
    assert crawler.record(old).reason == "it is an asset that no page needs any more"


async def test_style_sheets_that_import_without_end_come_to_an_end(crawler, site, monkeypatch):
    monkeypatch.setattr("crawlerd.features.assets.needs.MAX_ASSETS", 20)
    site.fallback = Reply("@import 'a/s.css'; @import 'b/s.css';", content_type="text/css")
    site.robots("")

    await crawler.crawl(site.add_page("/", head="<link rel=stylesheet href=s.css>"))

    assert len(live_assets(crawler)) == 1 + 20


async def test_a_script_s_files_are_guessed_and_a_wrong_guess_is_no_problem(crawler, site):
    script = "import {a} from './a.js'; get('data/index.json'); x = 'src/gone.js'; get('//other.test/b.js')"
    assets = {
        site.add("/docs/js/app.js", Reply(script, content_type="text/javascript")),
        site.add("/docs/js/a.js", Reply("", content_type="text/javascript")),
        site.add("/docs/data/index.json", Reply("{}", content_type="application/json")),
    }

    await crawler.crawl(
        site.add_page("/docs/deep/page", "apple " * 30, head="<script type=module src=../js/app.js></script>")
    )

    assert live_assets(crawler) == assets
    assert crawler.record(site.url("/docs/src/gone.js")).status is Status.GONE
    assert crawler.status()["assets"] == 4
    assert crawler.json("report")[0]["problems"] == []


async def test_an_exported_archive_imports_with_its_assets_and_they_can_be_purged(crawler, web, tmp_path):
    site, cdn, assets = styled_site(web)
    # Only its style sheet says what it is.
    cdn.add("/f.woff2", Reply(b"wOF2 " * 9, content_type="text/plain"))
    await crawler.crawl(site.url())
    with (tmp_path / "site.warc.gz").open("wb") as file:
        crawler.cli("export", "warc", stdout=file, stdin=subprocess.DEVNULL)
    crawler.directory = tmp_path / "second"

    crawler.cli("import", tmp_path / "site.warc.gz")
    assert live_assets(crawler) == assets - {cdn.url("/f.woff2")}
    assert crawler.record(cdn.url("/f.woff2")).role == "both"
    assert crawler.found("apple") == [site.url()]

    site.log.clear()
    cdn.log.clear()
    await crawler.recrawl()
    assert site.log + cdn.log == []  # The imported pages are out of scope.

    crawler.cli("purge", "--host", cdn.address, "--yes")
    assert set(stored_bodies(crawler)) == {site.url(path) for path in ("/", "/b", "/a.png", "/b.png")}
    assert crawler.status()["assets"] == 2
    assert_sound(crawler)


@with_browser
async def test_what_a_rendered_page_loads_is_stored_and_an_asset_is_never_rendered(crawler, site):
    script = """fetch("/da" + "ta").then(answer => answer.text()).then(text => {
        document.body.innerHTML = `<p>${text}</p><img src="/no-picture">` })"""
    assets = {
        site.add("/data", Reply("quince", content_type="text/plain")),
        site.add("/no-picture", Reply('<script>fetch("/ran")</script>')),
    }
    crawler.settings["render.mode"] = "always"

    await crawler.crawl(site.add("/", Reply(f"<body><script>{script}</script>")))

    assert crawler.found("quince") == [site.url()]
    assert live_assets(crawler) == assets
    assert "/ran" not in site.paths()
    assert crawler.json("reparse")[0].get("changed", 0) == 0


@pytest.mark.slow
async def test_assets_survive_a_reshard_and_stop_with_their_seed(crawler, web):
    site, cdn, assets = styled_site(web)
    await crawler.crawl(site.url(), web.site().add_page("/"))

    crawler.cli("reshard", "3")
    crawler.shards = 3
    assert live_assets(crawler) == assets
    assert crawler.status()["assets"] == 6
    assert len([shard for shard in crawler.status()["shards"] if shard["urls"] >= 4]) == 2
    assert_sound(crawler)

    crawler.cli("seeds", "--remove", site.url())
    cdn.log.clear()
    await crawler.recrawl()
    assert cdn.log == []


async def test_an_asset_keeps_the_parameters_that_a_replay_asks_with(crawler, site, tmp_path):
    assets = {
        picture(site, "/a.png?utm_source=x&v=1"),
        picture(site, "/c.png?gclid=2"),
        picture(site, "/d.png"),
    }
    site.add("/b.png", redirect("/c.png?gclid=2"))
    images = "<img src='a.png?utm_source=x&amp;v=1'><img src=b.png><img src='d.png?PHPSESSID=a1b2'>"

    await crawler.crawl(site.add_page("/", images, ["/?utm_source=x"]))

    assert live_assets(crawler) == assets
    assert site.url("/?utm_source=x") not in crawler.records()
    crawler.cli("rebuild", "crawldb")
    assert live_assets(crawler) == assets
    with (tmp_path / "site.warc.gz").open("wb") as file:
        crawler.cli("export", "warc", stdout=file, stdin=subprocess.DEVNULL)
    crawler.directory = tmp_path / "second"
    crawler.cli("import", tmp_path / "site.warc.gz")
    assert live_assets(crawler) == assets


async def test_the_images_of_manifests_templates_and_drawings_are_stored(crawler, site):
    manifest = """\ufeff{"icons": [{"src": "icon.png"}], "shortcuts": [{"icons": [{"src": "/cut.png"}]}]}"""
    drawing = """<?xml version="1.0"?><svg xmlns="http://www.w3.org/2000/svg"><title/>
        <style><![CDATA[ a { fill: url(fill.png) } ]]></style><image xlink:href="photo.png"/></svg>"""
    paths = ("/app/icon.png", "/cut.png", "/art/fill.png", "/art/photo.png", "/outer.png", "/inner.png")
    assets = {picture(site, path) for path in paths} | {
        site.add("/app/site.json", Reply(manifest.encode(), content_type="application/json")),
        site.add("/odd.webmanifest", Reply('{"icons": 7', content_type="application/manifest+json")),
        site.add("/art/a.svg", Reply(drawing, content_type="image/svg+xml")),
    }
    body = """apple <img src=art/a.svg><TEMPLATE>quince <img src=outer.png><img src="{{ photo }}">
        <template><img src=inner.png></template></TEMPLATE>"""
    head = "<link rel=manifest href=app/site.json><link rel=manifest href=odd.webmanifest>"

    await crawler.crawl(site.add_page("/", body, head=head))

    assert live_assets(crawler) == assets
    assert crawler.found("quince") == []
    assert crawler.json("report")[0]["problems"] == []


@pytest.mark.parametrize("shards", [1, 3])
async def test_a_purge_takes_the_assets_that_no_other_page_needs(crawler, web, shards):
    site, _, assets = styled_site(web)
    crawler.shards = shards
    await crawler.crawl(site.url())

    crawler.cli("purge", site.url(), "--yes")
    assert set(stored_bodies(crawler)) == assets - {site.url("/a.png")} | {site.url("/b")}

    assert crawler.json("purge", site.url("/b"), "--yes")[0]["erased"] == 6
    assert crawler.records() == {}
    assert b"wOF2" not in everything_in(crawler.directory)
    assert_sound(crawler)


@pytest.mark.slow
async def test_a_purge_takes_earlier_and_linked_images_and_can_be_undone(crawler, site):
    old, own, linked = (picture(site, f"/{name}.png") for name in ("old", "own", "linked"))
    page = site.add_page("/p", f"quince <img src={old}>")
    await crawler.crawl(site.add_page("/", "apple", [page, linked]))
    site.add_page("/p", f"quince <a href={own}><img src={own}></a><img src={linked}><img src=/>")
    await crawler.recrawl()

    crawler.cli("purge", page, "--yes")
    assert set(crawler.records()) == {site.url(), linked}

    crawler.cli("purge", page, "--undo")
    await crawler.crawl()
    assert own in stored_bodies(crawler)
    crawler.cli("purge", page, "--yes", "--keep-assets")
    assert own in stored_bodies(crawler)


@with_browser
async def test_a_purge_takes_the_data_of_a_rendered_page(crawler, site):
    site.add("/app.js", script("known = ['api/p2.json']; text(`/api${location.pathname}.json`).then(show)"))
    for name, word in (("p1", "apple"), ("p2", "quince")):
        site.add(f"/{name}", Reply(shell().body + "<script src=/app.js></script>"))
        site.add(f"/api/{name}.json", data(word))
    await crawler.crawl(site.url("/p1"), site.url("/p2"))
    assert crawler.found("quince") == [site.url("/p2")]

    crawler.cli("purge", site.url("/p2"), "--yes")

    assert b"quince" not in everything_in(crawler.directory / "segments")
    assert live_assets(crawler) == {site.url("/app.js"), site.url("/api/p1.json")}
