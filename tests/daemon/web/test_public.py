"""The listener on `web.search_listen`."""

import json

import pytest

from crawlerd.model.errors import CrawlerdError, UsageError
from crawlerd.settings.file import from_table
from tests.support.browsing import ask, taken_port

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
