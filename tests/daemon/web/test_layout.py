"""Every page, as someone with a keyboard or a small phone meets it."""

from contextlib import asynccontextmanager
from urllib.parse import urlencode

import aiohttp
import pytest
from aiohttp import web as server
from aiohttp.test_utils import TestServer
from yarl import URL

from tests.support.browsing import browser_tab, with_browser
from tests.support.web import Reply

LONG = "long" * 60


@pytest.fixture(autouse=True)
def listening(crawler):
    crawler.settings["web.listen"] = "127.0.0.1:0"


@asynccontextmanager
async def behind_prefix(daemon):
    """Yields the address of a proxy that serves the page under /crawl/, and rewrites nothing."""

    async def forward(request):
        target = URL(daemon.web.url + request.raw_path.removeprefix("/crawl/"), encoded=True)
        async with aiohttp.request("GET", target, allow_redirects=False) as answer:
            headers = {
                name: answer.headers[name] for name in ("Content-Type", "Location") if name in answer.headers
            }
            return server.Response(body=await answer.read(), status=answer.status, headers=headers)

    app = server.Application()
    app.router.add_get("/crawl/{rest:.*}", forward)
    async with TestServer(app) as proxy:
        yield str(proxy.make_url("/crawl/"))


@with_browser
async def test_each_page_fits_320_px_has_a_skip_link_and_takes_a_slash_behind_a_prefix(crawler, site):
    crawler.settings["sites"] = [{"url": site.url(), "fields": {LONG[:40]: "p"}}]
    url = site.add_page(f"/{LONG}", f"apple {LONG}", title=LONG)
    await crawler.crawl(site.add_page("/", "home", [(url, LONG), f"/missing{LONG}"]))
    site.add_page(f"/{LONG}", f"apple pear {LONG}s", title=LONG)
    crawler.cli("recrawl")
    await crawler.crawl()
    addresses = [
        "?q=apple",
        f"?q={LONG}",
        "dashboard/",
        "hosts//",
        f"host/?name={site.address}",
        "urls/",
        "urls/?kind=gone",
        "changes/",
        f"changes/?host={'long.' * 30}test",
        "page/",
        *(f"{path}/?{urlencode({'url': each})}" for path in ("page", "diff") for each in (url, f"{url}?a&b")),
    ]
    async with (
        browser_tab(viewport={"width": 320, "height": 568}) as tab,
        crawler.running() as daemon,
        behind_prefix(daemon) as home,
    ):
        for address in addresses:
            await tab.goto(home + address)
            path, mark, query = address.partition("?")
            assert URL(tab.url) == URL(home + path.rstrip("/") + mark + query)
            await tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
            assert await tab.evaluate("document.documentElement.scrollWidth") == 320, address
            assert (await tab.locator("header").bounding_box())["height"] < 60, address
            await tab.keyboard.press("Tab")
            assert (await tab.locator(".skip:focus").bounding_box())["y"] >= 0
            await tab.keyboard.press("Enter")
            assert await tab.evaluate("document.activeElement.localName") == "main", address


@with_browser
async def test_a_refresh_keeps_the_focus_on_its_link_and_keeps_details_and_scrolling(crawler, web):
    async def fail_on_new_hosts(count):
        urls = [web.site().add("/", Reply("no", status=500)) for _ in range(count)]
        await daemon.perform("inject", {"seeds": [{"url": url} for url in urls]})
        return urls

    async def wait_for_errors(urls):
        for url in urls:
            await tab.locator("#errors a", has_text=url).wait_for(state="attached")

    async with browser_tab(viewport={"width": 800, "height": 400}) as tab, crawler.running() as daemon:
        await tab.goto(daemon.web.url + "dashboard")
        (first,) = await fail_on_new_hosts(1)
        await tab.locator("#errors a", has_text=first).focus()
        await wait_for_errors(await fail_on_new_hosts(1))
        assert await tab.locator(":focus").inner_text() == first

        # The link is about to go into the closed details, so its card waits.
        later = await fail_on_new_hosts(6)
        await tab.locator("#errors.held").wait_for()
        assert await tab.locator(":focus").inner_text() == first
        await tab.locator(":focus").blur()
        await wait_for_errors(later)

        await tab.locator("#errors summary").press("Enter")
        await tab.keyboard.press("Shift+Tab")
        last_shown = await tab.locator("a:focus").inner_text()
        await wait_for_errors(await fail_on_new_hosts(1))
        assert await tab.locator("details[open] a:focus").inner_text() == last_shown
        assert await tab.evaluate("scrollY") > 0


@with_browser
async def test_a_pages_details_lead_with_plain_words_and_a_command(crawler, site):
    await crawler.crawl(site.add_page("/", "home", [site.add_page("/2020/post/", "words")]))
    async with browser_tab() as tab, crawler.running() as daemon:
        await tab.goto(f"{daemon.web.url}page?{urlencode({'url': site.url('/2020/post/')})}")
        assert "search finds it" in await tab.locator("#verdict").inner_text()
        assert "opic" not in await tab.locator("main").inner_text()
        await tab.get_by_text("How it is scored").click()
        assert "for the score that it has from links (opic)" in await tab.locator("#sort").inner_text()

        missing = site.url("/new?a=1&b=2")
        await tab.goto(f"{daemon.web.url}page?{urlencode({'url': missing})}")
        assert "* is any text and # is a number" in await tab.locator("#explain").inner_text()
        command = await tab.locator(".command").inner_text()
        assert command == f"crawlerd inject '{missing}' --dir {crawler.directory}"
        for width in range(320, 420, 7):
            await tab.set_viewport_size({"width": width, "height": 600})
            option = tab.locator(".command").get_by_text("--dir")
            assert await option.evaluate("word => word.getClientRects().length") == 1
            assert (await option.bounding_box())["height"] < 30
