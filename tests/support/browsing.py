"""Clients of the web page, and a crawl whose text is meant to break out of it."""

import shutil
import socket
from contextlib import asynccontextmanager
from html import escape
from importlib.util import find_spec
from typing import NamedTuple

import aiohttp
import lxml.html
import pytest
from yarl import URL

from tests.support.isolation import isolated
from tests.support.web import Reply

MARKUP = """"'><img src=x onerror=alert(1)><script>alert(2)</script>"""
ODD_PATH = "/odd'onmouseover='alert(3)'%22%3E%3Cb%3E?a=1&lt;b&gt;"
_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


class Answer(NamedTuple):
    status: int
    headers: dict
    text: str

    def texts(self, xpath):
        return [node.text_content() for node in lxml.html.fromstring(self.text).xpath(xpath)]

    def values(self, xpath):
        return lxml.html.fromstring(self.text).xpath(xpath)


async def ask(daemon, path, method="GET", headers=None, public=False, **query):
    url = (
        URL(daemon.web.search_url if public else daemon.web.url)
        .join(URL(path, encoded=True))
        .update_query(query)
    )
    async with aiohttp.request(method, url, headers=headers) as response:
        return Answer(response.status, response.headers, await response.text())


def taken_port():
    """A listening socket, and its address as a setting."""
    holder = socket.create_server(("127.0.0.1", 0))
    return holder, f"127.0.0.1:{holder.getsockname()[1]}"


async def crawl_orchard(crawler, web):
    """13 pages say "apple": 11 plain ones and a text file on one host, and an odd one on another."""
    site, other = web.site(), web.site()
    for number in range(11):
        site.add_page(f"/{number}", f"an apple of kind {number}", title=f"Tree {number}")
    site.add("/notes.txt", Reply("apple notes", content_type="text/plain"))
    site.add_page("/", "orchard", [*(f"/{number}" for number in range(11)), "/notes.txt"])
    other.fallback = Reply(f"<title>{escape(MARKUP)}</title><p>apple quince {escape(MARKUP)}")
    other.robots("")
    other.add_page("/", "gate", [(escape(ODD_PATH), escape(MARKUP))])
    await crawler.crawl(site.url(), other.url())
    crawler.settings["web.listen"] = "127.0.0.1:0"
    return site, other


async def crawl_library(crawler, web):
    """Five pages say "python": three in English, of which one is a text file, and two in Hebrew on another host."""
    site, other = web.site(), web.site()
    for host, path, language, title, text in [
        (site, "/venv", "en", "Environments", "A python environment keeps each package apart."),
        (site, "/wheels", "en", "Publishing", "Publish a python package for windows. The publisher signs."),
        (other, "/", "he", "Python למתחילים בעברית", "Python היא שפת תכנות פשוטה ונוחה. <a href=/b>עוד</a>"),
        (other, "/b", "he", "ספרייה", "הספרייה של python גדולה מאוד."),
    ]:
        host.add(path, Reply(f"<html lang={language}><meta charset=utf-8><title>{title}</title><p>{text}"))
    site.add(
        "/notes.txt", Reply("python notes", content_type="text/plain", headers={"Content-Language": "en"})
    )
    site.add_page("/", "shelves", ["/venv", "/wheels", "/notes.txt"])
    await crawler.crawl(site.url(), other.url())
    crawler.settings["web.listen"] = "127.0.0.1:0"
    return site, other


def with_browser(test):
    """Chromium looks up its maker's hosts as it starts, so a test that opens it runs in a network namespace."""
    is_installed = shutil.which("chromium") and find_spec("playwright")
    return pytest.mark.skipif(not is_installed, reason="needs chromium and playwright")(isolated(test))


@asynccontextmanager
async def browser_tab(**options):
    from playwright.async_api import async_playwright

    async with async_playwright() as driver:
        browser = await driver.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET)
        try:
            yield await browser.new_page(**options)
        finally:
            await browser.close()
