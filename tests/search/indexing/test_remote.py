"""Against real servers. Each takes seconds to start, so the tests share it, and each has its own index."""

import asyncio
import re
import shutil
from urllib.parse import quote

import pytest

from crawlerd.search.indexing.remote import EPOCH, RemoteWriter
from tests.support.harness import Crawler, eventually
from tests.support.servers import OpenSearch, Solr, running
from tests.support.web import Reply
from tests.support.wide_web import twin

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400)]
FOREIGN = "https://elsewhere.test/"
LONG_PATH = "/long,?a=${b}&c=" + "x" * 600  # A macro to Solr, and too long for an OpenSearch _id.


@pytest.fixture(scope="module", params=[Solr, OpenSearch], ids=["solr", "opensearch"])
def shared_server(request):
    with running(request.param) as server:
        yield server


@pytest.fixture
def server(shared_server, crawler, monkeypatch):
    monkeypatch.setattr(RemoteWriter, "check_gap_s", 0.2)
    with shared_server.new_index() as server:
        point_at(crawler, server)
        yield server


async def crawl_three_pages(crawler, site):
    site.add_page("/a", title="A")
    site.add_page("/c", title="C")
    await crawler.crawl(site.add_page("/", links=["/a", "/c"]))


def point_at(crawler, server, url=None):
    crawler.settings["index.writers"] = ["embedded", server.name]
    crawler.settings[f"index.{server.name}.url"] = url or server.origin + server.path


def embedded(crawler, site):
    with crawler.open() as crawl:
        return {hit.url: hit.title for hit in crawl.search(f"host:{site.address}", 1000)}


def titles(server, site):
    return {
        url: doc.get("title", "") for url, doc in server.documents().items() if url.startswith(site.origin)
    }


async def test_pages_appear_change_and_disappear(server, crawler, site):
    site.add_page("/", "home", [("/a", "the first"), "/b", "/c", LONG_PATH], "404")
    for path in ("/a", "/b", "/c", LONG_PATH):
        site.add_page(path, f"café {path}", title=f"Page {path[:5]}")
    await crawler.crawl(site.url())
    assert len(titles(server, site)) == 5
    assert titles(server, site) == embedded(crawler, site)
    doc = server.documents()[site.url("/a")]
    assert (doc["host"], doc["content"], doc["anchor"]) == (site.address, "café /a", ["the first"])
    assert doc.keys() >= {"url", "segment", "digest", "tstamp", "boost", "type", "contentLength", "date"}

    site.add_page("/a", "rewritten", title="New")
    site.add("/b", Reply("gone", 410))
    site.add(LONG_PATH, Reply("gone", 410))
    await crawler.recrawl()
    assert titles(server, site) == {site.url(): "404", site.url("/a"): "New", site.url("/c"): "Page /c"}
    assert (await crawler.crawl())["index"][server.name] == {"sent": 0, "caught_up": True, "error": None}


async def test_a_rejected_page_blocks_no_other(server, crawler, site, caplog):
    await crawl_three_pages(crawler, site)
    server.make_numeric("metatag.keywords")
    bad = site.add_page("/bad", head='<meta name="keywords" content="no number">')
    good = [site.add_page(path) for path in ("/bab", "/bac", "/bae")]
    state = (await crawler.crawl(bad, *good))["index"][server.name]
    assert (state["rejected"], state["error"]) == (1, None)
    assert bad in state["rejected_example"] and "metatag.keywords" in state["rejected_example"]
    assert f"the server rejected {bad}" in caplog.text
    assert embedded(crawler, site).keys() - titles(server, site).keys() == {bad}
    with crawler.open() as crawl:
        assert crawl.status()["index"][server.name]["rejected"] == 1

    caplog.clear()
    await crawler.crawl()
    assert f"the server rejected {bad}" in caplog.text  # Each start tries it again.
    site.add_page("/bad")
    assert "rejected" not in (await crawler.recrawl())["index"][server.name]
    assert bad in server.documents()


async def test_no_name_or_value_of_a_field_costs_a_page(server, crawler, site):
    if server.name == "opensearch":
        server.ask("PUT", server.path)  # An index that the user made guesses at dates.
    selected = ["part_s", "price_i", "at_dt", "place_p", "random_x", "_id", "_version_", "_source", "größe"]
    tagged = ["dc.date", "dc.date.issued", "og:title", "title.short", "a..b", "end.", "x.y.z", "x.y"]
    crawler.settings["sites"] = [{"url": site.url(), "fields": dict.fromkeys(selected, "b")}]
    crawler.settings["index.metadata.db_keys"] = tagged
    seeds = crawler.directory.with_name("seeds.txt")

    async def crawl(path, values, tags):
        site.add(path, Reply(f"<title>{path}</title>" + "".join(f"<b>{value}</b> " for value in values)))
        seeds.write_text("\t".join([site.url(path), *(f"{name}={value}" for name, value in tags.items())]))
        await asyncio.to_thread(crawler.cli, "inject", str(seeds))
        state = (await crawler.crawl())["index"][server.name]
        assert (state.get("rejected_example"), state["error"]) == (None, None)
        return server.documents()[site.url(path)]

    first = await crawl("/1", ["7"], {"dc.date": "2024-03-05", "og:title": "404", "x.y.z": "deep"})
    assert first["part_s"] == "7"
    second = await crawl("/2", ["left", "right"], {name: f"text{n}" for n, name in enumerate(tagged)})
    assert all(f"text{n}" in str(second) for n in range(len(tagged)))
    assert list(second.values()).count(["left", "right"]) >= len(selected)
    if server.name == "solr":
        assert second["field_part_s_text"] == ["left", "right"]
    else:
        assert (second["dc.date"], second["field_dc_date_issued_text"]) == ("text0", ["text1"])
    third = await crawl("/3", ["a word"], {"dc.date.issued": "2024"})
    assert third["part_s"] == "a word"
    assert str(third).count("a word") > len(selected)


async def test_the_crawl_outlasts_an_outage(server, crawler, site):
    await crawl_three_pages(crawler, site)
    paths = [f"/n{number}" for number in range(60)]
    for path in paths:
        site.add_page(path, title=path)

    def kill_the_server(seen):
        server.kill()
        return Reply("<title>fatal</title>the end")

    site.add("/n30", kill_the_server, Reply("<title>fatal</title>the end"))
    site.add_page("/a", "links", paths, "Newer")
    site.add("/c", Reply("gone", 410))
    state = (await crawler.recrawl())["index"][server.name]
    assert "connection refused" in state["error"]
    assert embedded(crawler, site).keys() >= set(map(site.url, paths))
    async with crawler.running() as daemon:
        await eventually(lambda: daemon.engine.indexers and daemon.engine.indexers[-1].error)
        await asyncio.to_thread(server.start)
        await eventually(lambda: daemon.engine.indexers[-1].caught_up, 90)
        assert daemon.quick_status()["index"][server.name]["error"] is None
    assert titles(server, site) == embedded(crawler, site)
    await asyncio.to_thread(crawler.cli, "purge", site.url("/n2"), "--yes")
    assert site.url("/n2") not in server.documents()


async def test_a_resend_deletes_only_its_own_stale_pages(server, crawler, web, site):
    await crawl_three_pages(crawler, site)
    server.put({"id": FOREIGN, "title": "not crawled"})
    other, other_site = Crawler(crawler.directory.with_name("other"), web), web.site()
    point_at(other, server)
    await other.crawl(other_site.add_page("/"))

    crawler.settings["index.writers"] = ["embedded"]
    site.add("/c", Reply("gone", 410))
    await crawler.recrawl()
    await asyncio.to_thread(crawler.cli, "rebuild", "crawldb")
    assert site.url("/c") in server.documents()
    point_at(crawler, server)
    await crawler.crawl()
    assert server.documents().keys() == {FOREIGN, other_site.url(), *embedded(crawler, site)}
    assert site.url("/c") not in server.documents()


async def test_an_emptied_index_is_filled_again(server, crawler, site):
    await crawl_three_pages(crawler, site)
    expected = embedded(crawler, site)
    server.empty()
    await crawler.crawl()
    assert titles(server, site) == expected
    async with crawler.running() as daemon:
        await eventually(lambda: daemon.engine.indexers and daemon.engine.indexers[-1].caught_up)
        server.empty()
        await eventually(lambda: daemon.engine.indexers[-1].sent and daemon.engine.indexers[-1].caught_up)
    assert titles(server, site) == expected


async def test_shards_feed_one_index_across_reshards(server, crawler, web, site):
    await crawl_three_pages(crawler, site)
    sharded, sites = twin(crawler, web, "sharded"), [web.site() for _ in range(6)]
    pages, others = {site.add_page("/", site.origin) for site in sites}, set(server.documents())
    sharded.shards = 2
    await sharded.crawl(*pages)
    assert server.documents().keys() == others | pages
    for sharded.shards in (3, 1):
        # Its deletion never reaches the server under the mark that it was sent with.
        sharded.settings["index.writers"] = ["embedded"]
        await asyncio.to_thread(sharded.cli, "exclude", f"^{pages.pop()}$")
        await asyncio.to_thread(sharded.cli, "reshard", sharded.shards)
        assert len(server.documents()) == len(others) + len(pages) + 1
        point_at(sharded, server)
        await sharded.crawl()
        assert server.documents().keys() == others | pages


async def test_a_wrong_url_or_schema_is_named(server, crawler, site):
    async def state_at(url):
        point_at(crawler, server, url)
        return (await crawler.crawl())["index"][server.name]

    await crawl_three_pages(crawler, site)
    assert (await state_at(f"{server.origin}{server.path}/"))["sent"] == 0
    changed = await state_at(f"http://localhost:{server.port}{server.path}")
    assert changed["sent"] >= len(embedded(crawler, site))
    assert (
        f"index.{server.name}.url must be like"
        in (await state_at(f"{server.origin}/solr/nothing/here"))["error"]
    )
    server.empty()
    state = await state_at(server.make_misfit())
    assert "schema does not fit" in state["error"] and "digest" in state["error"]
    assert "rejected" not in state


async def test_fields_that_the_server_does_not_give_back(server, crawler, web, site):
    """OpenSearch can still be searched for the owner. A Solr schema is refused, with the reason."""
    if server.name == "solr":
        await unstored_solr_fields_are_named(server, crawler, site)
        return
    for number, source in enumerate([{"excludes": ["crawlerd_*"]}, {"enabled": False}]):
        server.ask("PUT", server.path, {"mappings": {"_source": source}})
        own = twin(crawler, web, f"crawl{number}")
        await deletions_reach_opensearch(server, own, site)
        server.empty()


async def deletions_reach_opensearch(server, crawler, site):
    await crawl_three_pages(crawler, site)
    assert server.ids() == {site.url(), site.url("/a"), site.url("/c")}
    # Someone else now has a document under one of the two URLs that are about to go.
    server.ask("PUT", f"{server.path}/_doc/{quote(site.url('/a'), safe='')}", {"title": "not crawled"})
    site.add_page("/", "changed", links=["/a", "/c"])
    site.add("/a", Reply("gone", 410))
    site.add("/c", Reply("gone", 410))
    state = (await crawler.recrawl())["index"]["opensearch"]
    assert state["error"] is None
    assert server.ids() == {site.url(), site.url("/a")}
    assert (await crawler.crawl())["index"]["opensearch"]["sent"] == 0


async def unstored_solr_fields_are_named(server, crawler, site):
    hidden = {"type": "string", "indexed": True, "stored": False, "docValues": False}
    for change, name in (("add-field", "crawlerd_owner"), ("replace-field", "id")):
        server.ask("POST", f"{server.path}/schema", {change: {"name": name, **hidden}})
        error = (await crawler.crawl(site.add_page("/")))["index"]["solr"]["error"]
        assert "schema does not fit" in error
        assert re.search(rf"\b{name}\b.* stored", error)


@pytest.mark.parametrize("means", ["backup", "plain copy"])
async def test_a_restored_crawl_takes_its_index_back_with_it(server, crawler, site, tmp_path, means):
    await crawl_three_pages(crawler, site)
    before = titles(server, site)
    if means == "backup":
        crawler.cli("backup", tmp_path / "copy")
    else:
        shutil.copytree(crawler.directory, tmp_path / "copy")
    site.add_page("/a", "rewritten", [site.add_page("/new", title="New")], "Changed")
    await crawler.recrawl()
    assert len(titles(server, site)) == 4
    epochs = {doc[EPOCH] for doc in server.documents().values()}
    await crawler.crawl()
    assert {
        doc[EPOCH] for doc in server.documents().values()
    } == epochs  # A mere restart sends nothing again.
    shutil.rmtree(crawler.directory)
    (tmp_path / "copy").rename(crawler.directory)
    await crawler.crawl(max_pages=0)
    assert titles(server, site) == before
