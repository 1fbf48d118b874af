"""The listener on `web.search_listen`."""

import asyncio
import json
from contextlib import aclosing, closing, suppress

import aiohttp
import pytest
from yarl import URL

from crawlerd.daemon.web import query_queue, server
from crawlerd.daemon.web.listener import Listener
from crawlerd.model.errors import CrawlerdError, UsageError
from crawlerd.settings.file import from_table
from crawlerd.settings.schema import Web
from tests.support.browsing import ask, taken_port
from tests.support.harness import eventually

DOCS = "https://docs.example.org"


@pytest.mark.parametrize(
    ("typed", "origin"),
    [
        (" HTTPS://Docs.Example.org:443/", DOCS),
        ("docs.example.org", DOCS),
        ("http://bücher.test:8000", "http://xn--bcher-kva.test:8000"),
        ("*", "*"),
    ],
)
def test_an_origin_is_taken_as_people_type_it(typed, origin):
    assert from_table({"web": {"search_origins": [typed]}}).web.search_origins == (origin,)


@pytest.mark.parametrize("typed", [f"{DOCS}/manual", f"{DOCS}?a", "https://*.example.org", "file:///", ""])
def test_what_is_no_origin_is_refused(typed):
    with pytest.raises(UsageError, match=r"web\.search_origins: .* with no path"):
        from_table({"web": {"search_origins": [typed]}})


async def test_no_note_advises_against_a_fixed_filter(crawler, site):
    async def notes(q, **more):
        answer = await ask(daemon, "search.json", public=True, q=q, url="/docs/", **more)
        return " ".join(json.loads(answer.text)["notes"])

    site.add_page("/docs/", "a pear")
    await crawler.crawl(site.add_page("/", "an apple", ["/docs/"]))
    crawler.settings["web.search_listen"] = "127.0.0.1:0"
    async with crawler.running() as daemon:
        assert (await notes("apple")).startswith("The filter “url:/docs/” removed")
        assert (await notes("apple", fixed=1)).startswith("No page in this part of the site has any")
        assert (await notes("pear type:pdf", fixed=1)).startswith(
            "The filter “type:pdf” removed the only hit"
        )
        assert "but 1 page has some" in await notes("apple AND pear", fixed=1)


async def test_it_serves_search_alone_and_follows_a_reload(crawler, site):
    def configure(more):
        (crawler.directory / "crawlerd.toml").write_text(f"[web]\n{more}")

    async def allowed(origin, **query):
        answer = await ask(daemon, "search.json", headers={"Origin": origin}, public=True, **query)
        assert answer.headers["Vary"] == "Origin"
        return answer.headers.get("Access-Control-Allow-Origin")

    await crawler.crawl(site.add_page("/", "an apple"))
    configure(f'search_listen = "127.0.0.1:0"\nsearch_origins = ["{DOCS}/"]')
    async with crawler.running() as daemon:
        found = json.loads(
            (await ask(daemon, "search.json", public=True, q="apple", places=3, counts=0)).text
        )
        assert (found["hits"][0]["link"], found["counts"], found["notes"]) == (site.url(), {}, [])
        assert (await ask(daemon, "search.json", public=True, q="apple", places=4)).status == 400
        wrong = await ask(daemon, "search.json", public=True, q="apple", after="2024/03")
        assert (wrong.status, "'2024/03' is not a date" in wrong.text) == (400, True)
        assert "apple" in (await ask(daemon, "complete.json", public=True, q="app")).text
        for path in ("dashboard", "page", "urls", "hosts", "host", "metrics", "refresh.js", "status"):
            assert (await ask(daemon, path, public=True)).status == 404
        assert await allowed(DOCS, q="apple") == await allowed(DOCS) == DOCS
        assert await allowed(f"{DOCS}.a.test", q="apple") is None

        holder, busy = taken_port()
        with holder, pytest.raises(CrawlerdError, match=r"web\.search_listen: .* in use"):
            configure(f'listen = "127.0.0.1:0"\nsearch_listen = "{busy}"')
            await daemon.reload()
        assert (daemon.web.url, await allowed(DOCS)) == (None, DOCS)

        configure(f'search_listen = "{busy}"\nsearch_origins = ["*"]')
        await daemon.reload()
        assert (daemon.web.search_url, await allowed("https://a.test")) == (f"http://{busy}/", "*")


async def test_the_page_links_only_to_what_is_served(crawler, site):
    crawler.settings["web.search_listen"] = "127.0.0.1:0"
    await crawler.crawl(site.add_page("/", "an apple"))
    async with crawler.running() as daemon:
        for q in ("", "apple", "quince"):
            page = await ask(daemon, "/", public=True, q=q)
            for link in set(page.values("//@href | //@src | //@action")) - {site.url()}:
                assert (await ask(daemon, link, public=True)).status == 200, link
        script = await ask(daemon, "widget.js", public=True)
        assert script.headers["Content-Encoding"] == "gzip"
        again = await ask(daemon, "widget.js", headers={"If-None-Match": script.headers["ETag"]}, public=True)
        assert again.status == 304


@pytest.mark.slow
@pytest.mark.parametrize("kind", [UsageError, CrawlerdError, OSError])
async def test_an_error_of_the_crawl_is_only_logged(kind, caplog):
    async def call(operation):
        raise kind("cannot read secret.onnx")

    async with aclosing(Listener(call, None)) as listener:
        await listener.apply(Web(search_listen="127.0.0.1:0"))
        async with aiohttp.request("GET", f"{listener.search_url}?q=apple") as response:
            assert (response.status, "secret" in await response.text()) == (503, False)
    assert "secret.onnx" in caplog.text


@pytest.mark.slow
async def test_a_flood_is_refused_and_a_query_whose_client_has_gone_is_dropped():
    asked = []
    may_answer = asyncio.Event()

    async def call(operation):
        asked.append(operation.operation.query)
        await may_answer.wait()
        return []

    async def complete(q):
        async with aiohttp.request("GET", f"{listener.search_url}complete.json?q={q}") as response:
            return response

    async with aclosing(Listener(call, None)) as listener:
        await listener.apply(Web(search_listen="127.0.0.1:0", search_origins=("*",), search_private=True))
        first = asyncio.create_task(complete("first"))
        await eventually(lambda: asked)
        flood = [asyncio.create_task(complete("flood")) for _ in range(query_queue.MAX_WAITING + 1)]
        refusal = await next(asyncio.as_completed(flood))
        assert (refusal.status, refusal.headers["Access-Control-Allow-Origin"]) == (429, "*")
        assert refusal.headers["Retry-After"]
        for request in flood:
            request.cancel()
        await asyncio.wait(flood)
        await asyncio.sleep(0.2)  # For the server to see the connections close.
        may_answer.set()
        assert (await first).status == (await complete("last")).status == 200
        assert asked == ["first", "last"]


@pytest.mark.parametrize(("limit", "value"), [("MAX_CONNECTIONS", 1), ("IDLE_S", 0.3)])
async def test_a_connection_that_never_finishes_its_request_is_dropped(monkeypatch, limit, value):
    monkeypatch.setattr(server, limit, value)
    async with aclosing(Listener(None, None)) as listener:
        await listener.apply(Web(search_listen="127.0.0.1:0"))
        reader, writer = await asyncio.open_connection("127.0.0.1", URL(listener.search_url).port)
        writer.write(b"GET / HTTP/1.1\r\nHost: ")
        async with aiohttp.request("GET", listener.search_url) as response:
            assert response.status == 200
        with closing(writer), suppress(ConnectionResetError):
            assert await asyncio.wait_for(reader.read(), 10) == b""
