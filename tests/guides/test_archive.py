"""docs/guides/archive.md, with a real MkDocs Material site, real pywb and Chromium."""

import gzip
import hashlib
import json
import mimetypes
import os
import shutil
import socket
import subprocess
import urllib.request
from pathlib import Path

import pytest

from tests.support.browsing import browser_tab, with_browser
from tests.support.guides import Guide
from tests.support.harness import ROOT, eventually
from tests.support.web import Reply

TOOLS = os.environ.get("CRAWLERD_TEST_ARCHIVE_TOOLS")  # See .ci/install-archive-tools.
REPLAY = "http://127.0.0.1:8080/site"
SETTINGS = """
site_name: Orchard
site_url: {origin}/
theme: {{name: material, font: false}}
extra_css: [{cdn}/brand.css]
markdown_extensions: [admonition, attr_list, pymdownx.superfences, pymdownx.highlight]
"""
HOME = """
# The orchard

!!! note "Its icon is a picture in a style sheet"
    The headings' font and this box's background come from another host.

![The search page](img/search.png){ width=400 }
<img srcset="img/search-box.png 1x, img/double.png 2x" width=250>
"""
BRAND = """
@import "fonts/faces.css";
h1 { font-family: Brand !important }
.admonition { background: image-set("paper.svg" 1x) !important }
"""
PAPER = '<svg xmlns="http://www.w3.org/2000/svg" width="12" height="12"><circle cx="6" cy="6" r="2" fill="#cfc"/></svg>'


def build_site(folder, site, cdn):
    docs = folder / "docs"
    shutil.copytree(ROOT / "docs" / "img", docs / "img")
    shutil.copy(docs / "img" / "search-box.png", docs / "img" / "double.png")
    (docs / "index.md").write_text(HOME)
    (docs / "care.md").write_text("# Care\n\nPrune the quince in winter.\n\n```python\nprune(tree)\n```\n")
    (folder / "mkdocs.yml").write_text(SETTINGS.format(origin=site.origin, cdn=cdn.origin))
    subprocess.run([f"{TOOLS}/bin/mkdocs", "build", "--quiet"], cwd=folder, check=True)
    for file in (folder / "site").rglob("*"):
        if file.is_file():
            path = f"/{file.relative_to(folder / 'site')}".removesuffix("index.html")
            site.add(path, served(file.read_bytes(), mimetypes.guess_type(file)[0]))
    font = next(Path(TOOLS).rglob("fa-solid-900.woff2"))  # MkDocs' own theme has it.
    cdn.add("/brand.css", Reply(BRAND, content_type="text/css"))
    cdn.add(
        "/fonts/faces.css", Reply("@font-face{font-family:Brand;src:url(b.woff2)}", content_type="text/css")
    )
    cdn.add("/fonts/b.woff2", Reply(font.read_bytes(), content_type="font/woff2"))
    cdn.add("/paper.svg", Reply(PAPER, content_type="image/svg+xml"))


def served(body, content_type):
    """As a web server sends a file: compressed, and with an ETag."""
    etag = f'"{hashlib.sha1(body).hexdigest()}"'

    def reply(seen):
        assert "zstd" not in seen.headers["accept-encoding"]
        if seen.headers.get("if-none-match") == etag:
            return Reply(status=304, content_type=None)
        headers = {"ETag": etag, "Content-Encoding": "gzip"}
        return Reply(gzip.compress(body, 1, mtime=0), content_type=content_type, headers=headers)

    return reply


def pywb_listens():
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", 8080)) == 0


def latest_capture(url):
    with urllib.request.urlopen(f"{REPLAY}/cdx?url={url}&output=json") as answer:
        return max(map(json.loads, answer), key=lambda capture: capture["timestamp"])


async def assert_replays(home, screenshot):
    async with browser_tab(viewport={"width": 1280, "height": 800}) as tab:
        missing, loaded, failed = [], [], []
        tab.context.on("requestfailed", failed.append)
        tab.context.on("response", lambda answer: (loaded if answer.ok else missing).append(answer.url))
        await tab.goto(f"{REPLAY}/{home}", wait_until="networkidle")
        page = tab.frame_locator("#replay_iframe")
        await page.get_by_role("heading", name="The orchard").wait_for()
        await tab.screenshot(path=screenshot)

        header = page.locator(".md-header")
        assert await header.evaluate("e => getComputedStyle(e).backgroundColor") == "rgb(64, 81, 181)"
        widths = await page.locator("article img").evaluate_all("all => all.map(e => e.naturalWidth)")
        assert len(widths) == 2 and all(widths)
        assert await header.evaluate("() => [...document.fonts].map(font => font.status)") == ["loaded"]
        # The site's search needs a worker and an index that only its scripts name.
        await page.get_by_role("textbox", name="Search").press_sequentially("quince")
        await page.locator(".md-search-result__link").first.click()
        await page.locator("article p", has_text="Prune the quince").last.wait_for()

        assert missing == []
        # The browser itself aborts what is still loading when it leaves a page.
        assert [request.url for request in failed if request.failure != "net::ERR_ABORTED"] == []
        assert any(url.endswith("/paper.svg") for url in loaded)
        assert all(url.startswith(("http://127.0.0.1:8080/", "blob:", "data:")) for url in loaded)


@pytest.mark.skipif(not TOOLS, reason="needs MkDocs Material and pywb: see .ci/install-archive-tools")
@with_browser
async def test_a_site_replays_with_no_missing_asset_also_after_a_recrawl_and_compaction(web, tmp_path):
    site, cdn = web.site(), web.site()
    build_site(tmp_path / "source", site, cdn)
    replacements = {
        "crawlerd crawl https://www.example.org/": f"crawlerd crawl {site.url()} --delay 0"
        f" --set 'fetch.allow_networks=[\"{cdn.address}/32\"]'"
    }
    with Guide("archive.md", tmp_path, replacements) as guide:
        guide.environment["PATH"] += f"{os.pathsep}{TOOLS}/bin"
        assert "missing_asset" not in guide.run("Crawl")
        guide.run("Replay")
        await eventually(pywb_listens)
        await assert_replays(site.url(), tmp_path / "first.png")

        guide.run("Add a later capture")
        web.stop(site)
        web.stop(cdn)
        # One of these has answered 304, and the other has sent the same body again.
        assert latest_capture(site.url())["mime"] == "warc/revisit"
        assert latest_capture(cdn.url("/brand.css"))["mime"] == "warc/revisit"
        await assert_replays(site.url(), tmp_path / "replay.png")
