"""The search page, its JSON and its files, which both listeners serve."""

import asyncio
import gzip
import zlib
from functools import cache, partial
from importlib.resources import files
from pathlib import PurePath
from typing import Any

import msgspec
from aiohttp import web

from crawlerd.daemon.control_socket import json_response
from crawlerd.daemon.web.render import render
from crawlerd.daemon.web.searching import FILTERS, Asked, completion, page_count
from crawlerd.daemon.web.server import Handler
from crawlerd.model.errors import CrawlerdError, UsageError
from crawlerd.operations.base import Call
from crawlerd.search.query.steps import MAX_QUERY_CHARS

SEARCH_FILES = ("style.css", "complete.js", "icon.svg", "widget.js")
_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FOR_OTHER_SITES = {
    "Cross-Origin-Resource-Policy": "cross-origin",
    "Access-Control-Allow-Origin": "*",  # A script tag with `integrity` needs this.
    "Cache-Control": "max-age=3600",
}


class SearchRoutes:
    """If `search_only` is set, the pages have no link to the rest of the web page."""

    def __init__(self, read: Call, search_only: bool) -> None:
        self._read = read
        self._html = partial(html_response, search_only=search_only)
        self.handlers: dict[str, Handler] = {
            "/": self._search,
            "/search.json": self._search_json,
            "/complete.json": self._complete,
        }

    async def _search(self, request: web.BaseRequest) -> web.Response:
        asked = Asked.parse(request.query)
        values = {
            "asked": asked,
            "max_chars": MAX_QUERY_CHARS,
            "filter_names": FILTERS,
            "results": None,
            "problem": None,
        }
        if asked.is_empty:
            return await self._html("search", 200, **values)
        try:
            results = await self._read(asked.search())
        except CrawlerdError as error:
            return await self._html("search", status_of(error), **values | {"problem": str(error)})
        values |= {"results": results, "pages": page_count(results.total)}
        return await self._html("search", 200, **values)

    async def _search_json(self, request: web.BaseRequest) -> web.Response:
        asked = Asked.parse(request.query)
        results = await self._read(asked.search())
        paging = {"page": asked.page, "pages": page_count(results.total)}
        return json_response(paging | msgspec.structs.asdict(results))

    async def _complete(self, request: web.BaseRequest) -> web.Response:
        return json_response({"completions": await self._read(completion(request.query))})


def static_files(*names: str) -> dict[str, Handler]:
    return {f"/{name}": partial(_static_file, name) for name in names}


async def _static_file(name: str, request: web.BaseRequest) -> web.Response:
    body, compressed, etag = _load(name)
    headers = {"ETag": etag, "Vary": "Accept-Encoding", "Cache-Control": "no-cache"}
    if name == "widget.js":
        headers |= _FOR_OTHER_SITES
    if etag in request.headers.get("If-None-Match", ""):
        return web.Response(status=304, headers=headers)
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        body = compressed
        headers["Content-Encoding"] = "gzip"
    return web.Response(
        body=body, content_type=_TYPES[PurePath(name).suffix], charset="utf-8", headers=headers
    )


@cache
def _load(name: str) -> tuple[bytes, bytes, str]:
    body = (files(__package__) / "static" / name).read_bytes()
    return body, gzip.compress(body), f'W/"{zlib.crc32(body):x}"'


def status_of(error: CrawlerdError) -> int:
    return 400 if isinstance(error, UsageError) else 503


async def html_response(template: str, status: int, **values: Any) -> web.Response:
    body = await asyncio.to_thread(render, template, **values)
    return web.Response(body=body, status=status, content_type="text/html", charset="utf-8")
