"""The demo: a real, cross-linked site made by pydoc, served on loopback, crawled and searched."""

import asyncio
import importlib
import pkgutil
import pydoc
import re
import shlex
import shutil
import warnings
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from aiohttp import web

from crawlerd.api.daemons import Spread
from crawlerd.cli import foreground
from crawlerd.cli.app import Options
from crawlerd.cli.commands.read import show_search
from crawlerd.cli.output import remark, say
from crawlerd.model.errors import UsageError
from crawlerd.store.directory import CrawlDirectory

# Importing a module runs it, so these are ones known to do nothing when imported.
_PACKAGES = (
    "asyncio",
    "collections",
    "concurrent",
    "email",
    "html",
    "http",
    "json",
    "logging",
    "urllib",
    "xml",
)
_MODULES = ("argparse", "csv", "dataclasses", "datetime", "decimal", "functools", "heapq", "pathlib", "queue")
QUERY = "event loop"
_MARKER = ".demo"


def render_site() -> dict[str, str]:
    """HTML by file name."""
    names = [*_PACKAGES, *_MODULES]
    pages = {}
    with warnings.catch_warnings(action="ignore"):
        for name in names:
            try:
                module = importlib.import_module(name)
            except ImportError:  # One for another platform.
                continue
            inner = pkgutil.iter_modules(getattr(module, "__path__", []))
            names += [f"{name}.{info.name}" for info in inner if not info.name.startswith("_")]
            pages[f"{name}.html"] = pydoc.html.page(pydoc.describe(module), pydoc.html.document(module, name))

    def unlink_if_absent(link: re.Match[str]) -> str:
        target, text = link.groups()
        if not target or target in pages:
            return link[0]
        return "" if target.startswith("file:") else text

    pages = {
        name: re.sub(r'<a href="([^"#]*)[^"]*">(.*?)</a>', unlink_if_absent, page)
        for name, page in pages.items()
    }
    items = "".join(f'<li><a href="{name}.html">{name}</a></li>' for name in (*_PACKAGES, *_MODULES))
    return pages | {
        "": f"<!doctype html><title>Python reference</title><h1>Python reference</h1><ul>{items}</ul>"
    }


@asynccontextmanager
async def _serve(pages: dict[str, str]) -> AsyncIterator[str]:
    async def answer(request: web.Request) -> web.Response:
        page = pages.get(request.match_info["name"])
        return web.Response(text=page, status=200 if page else 404, content_type="text/html")

    app = web.Application()
    app.router.add_get("/{name:.*}", answer)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}/"
    finally:
        await runner.cleanup()


def _make_room(path: Path) -> None:
    """An earlier demo's crawl is replaced, since its server is gone. Any other is left alone."""
    directory = CrawlDirectory(path)
    if directory.check(may_create=True):
        marker = path / _MARKER
        if not marker.exists() or marker.read_text() != _stamp(directory):
            raise UsageError(f"{path} holds a crawl that is not just the demo's; give the demo another --dir")
        directory.lock()
        directory.format_file.unlink()
        for folder in (
            directory.segments,
            directory.crawldb,
            directory.linkdb,
            directory.indexes,
            directory.set_aside,
        ):
            shutil.rmtree(folder, ignore_errors=True)
        directory.unlock()


def _stamp(directory: CrawlDirectory) -> str:
    """A value that changes with any inject or fetch."""
    return str(sum(file.stat().st_size for file in directory.segments.rglob("*.zst")))


async def run_demo(options: Options) -> None:
    source = replace(options.source, overrides=("fetch.delay_s=0", *options.source.overrides))
    if not options.directory_given:
        source = replace(source, directory=Path("demo-crawl"))
    _make_room(source.directory)
    pages = await asyncio.to_thread(render_site)
    async with _serve(pages) as url:
        remark(f"Serving {len(pages)} pages of Python's reference at {url}")
        try:
            await foreground.crawl(source, [url], None, options.json, Spread())
        finally:
            if source.directory.is_dir():
                (source.directory / _MARKER).write_text(_stamp(CrawlDirectory(source.directory)))
    where = shlex.quote(str(source.directory))
    if not options.json:
        say()
        say(f'$ crawlerd search "{QUERY}" --limit 3 --dir {where}')
    show_search(replace(options, source=source), QUERY, 3)
    remark(f'Try your own: crawlerd search "parse headers" --dir {where}')
