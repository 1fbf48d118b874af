"""Public search answers as if the private pages had never been crawled."""

import json
import shutil

import pytest

from crawlerd.daemon import base
from crawlerd.operations.table import GetStatus, Search
from crawlerd.search.indexing.documents import Documents
from tests.support.browsing import ask
from tests.support.harness import Crawler, eventually
from tests.support.semantic import add_pages
from tests.support.web import Reply, html, redirect

pytestmark = pytest.mark.slow
LISTEN = {"web.search_listen": "127.0.0.1:0"}
NOTICE = "The office closes on public holidays."


@pytest.fixture
def sites(web):
    public, private = web.site(), web.site()
    public.add_page(
        "/", "Welcome to the orchard.", [("/apples", "harvest guide"), "/copy-of-notice", "/staff"]
    )
    public.add_page("/apples", "Apples ripen in autumn.", title="Apples")
    public.add_page("/copy-of-notice", NOTICE)
    public.add("/staff", redirect(private.url("/pay")))
    links = [(public.url("/apples"), "takeover target"), (public.url("/apples"), "harvest guide")]
    private.add_page("/", "Orchard staff only.", [*links, "/pay", "/n", ("/go", "merger")])
    private.add_page("/pay", "Salaries at the orchard: applesauce bonus.", title="Salaries")
    private.add_page("/n", NOTICE)
    private.add("/go", redirect(public.url("/apples")))
    return public, private


async def public_json(daemon, path, q):
    answer = await ask(daemon, path, public=True, q=q)
    assert answer.status == 200
    found = json.loads(answer.text)
    for hit in found.get("hits", ()):
        del hit["score"]
    return found


async def public_urls(daemon, q):
    return {hit["url"] for hit in (await public_json(daemon, "search.json", q))["hits"]}


async def public_answers(crawler, public, private):
    queries = [
        *(
            "orchard",
            "salaries",
            "salarise",
            "sal",
            "apple",
            "orchard bonus",
            '"applesauce bonus"',
            "holidays",
        ),
        *("takeover", "merger", "anchor:harvest", f"host:{private.address}", "type:html -orchard -apples"),
        *(
            private.url("/pay"),
            private.url("/go"),
            private.url("/n"),
            public.url("/staff"),
            public.url("/apples"),
        ),
    ]
    async with crawler.running() as daemon:
        paths = ("search.json", "complete.json")
        return {(path, q): await public_json(daemon, path, q) for path in paths for q in queries}


@pytest.mark.parametrize("shards", [1, 2])
async def test_a_mixed_crawl_answers_as_its_public_site_alone(crawler, web, sites, tmp_path, shards):
    public, private = sites
    alone = Crawler(tmp_path / "alone", web)
    alone.shards = crawler.shards = shards
    alone.settings |= LISTEN
    await alone.crawl(public.url())
    expected = await public_answers(alone, *sites)
    assert (
        expected["search.json", "holidays"]["total"]
        == expected["search.json", "anchor:harvest"]["total"]
        == 1
    )

    crawler.settings["fetch.credentials"] = [{"origin": private.origin.upper(), "bearer": "sesame"}]
    await crawler.crawl(public.url(), private.url())
    crawler.settings |= LISTEN | {"fetch.credentials": []}
    await crawler.crawl()
    assert await public_answers(crawler, *sites) == expected

    crawler.cli("rebuild", "crawldb")
    crawler.cli("reshard", 3 - shards)
    crawler.cli("backup", tmp_path / "copy")
    crawler.directory = tmp_path / "copy"
    crawler.shards = 3 - shards
    await crawler.crawl()
    assert await public_answers(crawler, *sites) == expected

    crawler.settings["web.search_private"] = True
    async with crawler.running() as daemon:
        assert await public_urls(daemon, "salaries") == {private.url("/pay")}


@pytest.mark.parametrize("shards", [1, 2])
async def test_an_origin_that_gets_credentials_is_hidden_at_once(crawler, sites, shards):
    public, private = sites
    crawler.shards = shards
    crawler.settings |= LISTEN
    await crawler.crawl(public.url(), private.url())
    async with crawler.running() as daemon:
        assert await public_urls(daemon, "salaries")
        (crawler.directory / "crawlerd.toml").write_text(
            f'[[fetch.credentials]]\norigin = "{private.origin}"\nbearer = "sesame"'
        )
        await daemon.reload()
        assert await public_urls(daemon, "orchard") == {public.url()}
        assert (await daemon.call(Search("orchard"))).total == 3


async def test_only_a_run_without_public_search_deletes_its_index(crawler, sites):
    public, private = sites
    index = crawler.directory / "public-index"
    crawler.settings |= LISTEN | {"fetch.credentials": [{"origin": private.origin, "bearer": "sesame"}]}
    await crawler.crawl(public.url(), private.url())
    del crawler.settings["web.search_listen"]
    crawler.cli("exclude", "/apples")
    await crawler.crawl(public.add_page("/pears", "Pears ripen too."))
    assert index.exists()
    crawler.settings |= LISTEN
    async with crawler.running() as daemon:
        assert await public_urls(daemon, "ripen salaries") == {public.url("/pears")}
    del crawler.settings["web.search_listen"]
    async with crawler.running():
        assert not index.exists()


@pytest.mark.parametrize("shows_private", [False, True])
async def test_an_index_that_is_being_built_gives_no_public_answer(crawler, site, monkeypatch, shows_private):
    await crawler.crawl(site.add_page("/", "an apple"))
    shutil.rmtree(crawler.directory / "indexes")
    crawler.settings |= LISTEN | {"web.search_private": shows_private}
    with monkeypatch.context() as held:
        held.setattr(Documents, "next_shipment", lambda self, hurry: None)
        async with crawler.running() as daemon:
            await eventually((crawler.directory / "indexes" / "meta.json").exists)
            assert (await ask(daemon, "search.json", public=True, q="apple")).status == 503
            held.undo()
            assert await public_urls(daemon, "apple") == {site.url()}


async def test_local_files_are_private(crawler, site, tmp_path):
    (tmp_path / "files").mkdir()
    (note := tmp_path / "files" / "note.txt").write_text("An apple a day.")
    crawler.settings |= LISTEN | {"fetch.protocols": ["http", "file"], "fetch.file_roots": [str(note.parent)]}
    await crawler.crawl(note.as_uri(), site.add_page("/", "apple"))
    async with crawler.running() as daemon:
        assert (await daemon.call(Search("apple"))).total == 2
        assert await public_urls(daemon, "apple") == {site.url()}


@pytest.mark.parametrize(
    ("file", "text"),
    [("FORMAT", "crawlerd format 2\n"), ("PRIVATE", "This crawl has been run with credentials.\n")],
)
async def test_a_page_of_unknown_credentials_is_hidden_until_it_is_fetched_again(
    crawler, site, caplog, file, text
):
    site.add_page("/", "open apple", ["/closed"])
    site.add("/closed", Reply(html("closed apple")), Reply(status=401))
    await crawler.crawl(site.url())
    (crawler.directory / file).write_text(text)
    crawler.cli("inject", site.url())
    crawler.settings |= LISTEN
    await crawler.crawl()
    async with crawler.running() as daemon:
        assert (await daemon.call(Search("apple"))).total == 2
        assert await public_urls(daemon, "apple") == {site.url()}
        assert "hidden until" in (await daemon.call(GetStatus()))["public_search"]
    assert "hidden until" in crawler.cli("status").stdout
    assert "hidden until" in caplog.text


@pytest.mark.parametrize("shards", [1, 2])
async def test_the_doubt_ends_once_every_page_has_been_fetched_again(crawler, site, monkeypatch, shards):
    monkeypatch.setattr(base, "DOUBT_CHECK_GAP_S", 0.2)
    crawler.shards = shards
    await crawler.crawl(site.add_page("/", "open apple"))
    mark = crawler.directory / "PRIVATE"
    mark.write_text("This crawl has been run with credentials.\n")
    crawler.settings |= LISTEN
    async with crawler.running():
        await eventually(lambda: '"doubt_before": 0.0' in mark.read_text())
    assert site.paths() == ["/", "/"]
    assert "hidden until" not in crawler.cli("status").stdout


async def test_an_imported_page_is_hidden_until_it_is_fetched(crawler, web, sites, tmp_path):
    public, private = sites
    other = Crawler(tmp_path / "other", web)
    await other.crawl(private.url())
    crawler.settings |= LISTEN
    await crawler.crawl(public.url())
    crawler.cli("import", other.directory / "segments")
    for command in (["reparse"], ["compact"], ["rebuild", "crawldb"], ["rebuild", "index"]):
        crawler.cli(*command)
    async with crawler.running() as daemon:
        assert (await daemon.call(Search("orchard"))).total == 3
        assert await public_urls(daemon, "orchard") == {public.url()}
    crawler.cli("inject", private.url("/pay"))
    crawler.cli("recrawl", private.url("/pay"))
    await crawler.crawl()
    async with crawler.running() as daemon:
        assert await public_urls(daemon, "salaries") == {private.url("/pay")}


async def test_semantic_search_offers_no_private_page(crawler, web):
    public, private = web.site(), web.site()
    crawler.settings |= LISTEN | {"fetch.credentials": [{"origin": private.origin, "bearer": "sesame"}]}
    garage = public.add_page("/", "Our garage services engines and tyres.", title="Automobile workshop")
    await crawler.crawl(garage, *add_pages(crawler, private))
    async with crawler.running() as daemon:
        assert private.url("/car") in {hit.url for hit in (await daemon.call(Search("fixing my car"))).hits}
        assert await public_urls(daemon, "fixing my car") == {garage}
