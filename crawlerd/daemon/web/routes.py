"""What the web page answers. A request never names an operation: each route calls those that it needs."""

import asyncio
import logging
from contextlib import suppress
from importlib.resources import files
from typing import Any, TypeVar

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from crawlerd.daemon.control_socket import Metrics, json_response, metrics_response
from crawlerd.daemon.web.access import check_access
from crawlerd.daemon.web.history import History
from crawlerd.daemon.web.overview import Overview
from crawlerd.daemon.web.render import render
from crawlerd.daemon.web.searching import FILTERS, Asked, completion, page_count
from crawlerd.model.errors import CrawlerdError, UsageError
from crawlerd.model.records import Inlink, Parse, Part, rfc3339
from crawlerd.operations.base import Call, Operation
from crawlerd.operations.browse import MAX_INLINKS_COUNTED
from crawlerd.operations.table import CountInlinks, Explain, GetMarkdown, GetPart, ListInlinks
from crawlerd.search.query.steps import MAX_QUERY_CHARS
from crawlerd.settings.schema import Web

log = logging.getLogger(__name__)
R = TypeVar("R")
MAX_TEXT_CHARS = 200_000
PAGE_INLINKS = 100
MAX_WAITING = 64
_MAX_READING = 2  # Reads share their threads and the interpreter with the crawl.
_MAX_URL_CHARS = 8192
_STATIC = {
    "style.css": "text/css",
    "refresh.js": "text/javascript",
    "complete.js": "text/javascript",
    "icon.svg": "image/svg+xml",
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",  # A crawled site must not learn this address, or the query.
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-DNS-Prefetch-Control": "off",
    "X-Robots-Tag": "noindex, nofollow",
    "Cache-Control": "no-store",
    "Server": "crawlerd",
}


class Routes:
    """The handlers of one listening address. They run on the daemon's event loop."""

    def __init__(self, settings: Web, call: Call, metrics: Metrics, history: History) -> None:
        self.settings = settings
        self._call = call
        self._metrics = metrics
        self._overview = Overview(call, self._read, history)
        self._static = {name: (files(__package__) / "static" / name).read_bytes() for name in _STATIC}
        self._reading = asyncio.Semaphore(_MAX_READING)
        self._waiting = 0

    def application(self) -> web.Application:
        app = web.Application(middlewares=[self._guard])
        app.on_response_prepare.append(_add_headers)
        app.on_cleanup.append(lambda _: self._overview.aclose())
        app.router.add_get("/", self._search)
        app.router.add_get("/search.json", self._search_json)
        app.router.add_get("/complete.json", self._complete)
        app.router.add_get("/page", self._page)
        app.router.add_get("/dashboard", self._dashboard)
        app.router.add_get("/urls", self._urls)
        app.router.add_get("/hosts", self._hosts)
        app.router.add_get("/host", self._host)
        app.router.add_get("/metrics", self._prometheus)
        for name in _STATIC:
            app.router.add_get(f"/{name}", self._file)
        return app

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        check_access(self.settings, request.headers.get("Host", ""), request.headers.get("Authorization", ""))
        try:
            return await handler(request)
        except web.HTTPException:
            raise
        except CrawlerdError as error:
            problem = str(error)
            status = _status_of(error)
        except Exception:
            log.exception("the web page failed at %s", request.path)
            problem = "something failed; the daemon's log says what"
            status = 500
        if request.path.endswith(".json"):
            return json_response({"error": problem}, status)
        return await _html("problem", status, problem=problem)

    async def _read(self, operation: Operation[R]) -> R:
        if self._waiting >= MAX_WAITING:
            raise CrawlerdError("too many requests are waiting; try again in a moment")
        self._waiting += 1
        try:
            async with self._reading:
                return await self._call(operation)
        finally:
            self._waiting -= 1

    async def _search(self, request: web.Request) -> web.Response:
        asked = Asked.parse(request.query)
        values = {
            "asked": asked,
            "max_chars": MAX_QUERY_CHARS,
            "filter_names": FILTERS,
            "results": None,
            "problem": None,
        }
        if asked.is_empty:
            return await _html("search", 200, **values)
        try:
            results = await self._read(asked.search())
        except CrawlerdError as error:
            return await _html("search", _status_of(error), **values | {"problem": str(error)})
        return await _html("search", 200, **values | {"results": results}, pages=page_count(results.total))

    async def _search_json(self, request: web.Request) -> web.Response:
        asked = Asked.parse(request.query)
        results = await self._read(asked.search())
        paging = {"page": asked.page, "pages": page_count(results.total)}
        return json_response(paging | msgspec.structs.asdict(results))

    async def _complete(self, request: web.Request) -> web.Response:
        return json_response({"completions": await self._read(completion(request.query))})

    async def _page(self, request: web.Request) -> web.Response:
        url = request.query.get("url", "").strip()
        if not 0 < len(url) <= _MAX_URL_CHARS:
            raise UsageError(f"give a url of at most {_MAX_URL_CHARS} characters")
        explained = await self._read(Explain(url))
        url = explained.url
        text = ""
        markdown = ""
        parse = Parse()
        problems: dict[str, str] = {}
        try:
            text = (await self._read(GetPart(url, Part.PARSE_TEXT)))["text"]
            with suppress(CrawlerdError):
                parse = msgspec.convert(await self._read(GetPart(url, Part.PARSE_DATA)), Parse)
        except CrawlerdError as error:
            problems["text"] = str(error)
        try:
            markdown = await self._read(GetMarkdown(url)) if text else ""
        except CrawlerdError as error:
            problems["markdown"] = str(error)
        after = None
        inlinks = []
        inlink_count = 0
        if source := request.query.get("after"):
            after = Inlink(source, request.query.get("anchor", ""))
        try:
            inlinks = (await self._read(ListInlinks(url, after))).rows
            inlink_count = await self._read(CountInlinks(url))
        except CrawlerdError as error:
            problems["inlinks"] = str(error)
        return await _html(
            "page",
            200 if explained.record else 404,
            explained=explained,
            title=parse.title,
            declared=_declared(parse),
            fields=parse.fields,
            text=text[:MAX_TEXT_CHARS],
            text_chars=len(text),
            markdown=markdown[:MAX_TEXT_CHARS],
            markdown_chars=len(markdown),
            inlinks=inlinks[:PAGE_INLINKS],
            more_inlinks=len(inlinks) > PAGE_INLINKS,
            inlink_count=inlink_count,
            is_count_cut=inlink_count >= MAX_INLINKS_COUNTED,
            problems=problems,
        )

    async def _dashboard(self, request: web.Request) -> web.Response:
        is_public = self.settings.public and not self.settings.password
        return await _html("dashboard", 200, is_public=is_public, **await self._overview.dashboard())

    async def _urls(self, request: web.Request) -> web.Response:
        return await _html("urls", 200, **await self._overview.urls(request.query))

    async def _hosts(self, request: web.Request) -> web.Response:
        return await _html("hosts", 200, **await self._overview.hosts(request.query))

    async def _host(self, request: web.Request) -> web.Response:
        values = await self._overview.host(request.query)
        return await _html("host", 200 if values["host"].urls else 404, **values)

    async def _prometheus(self, request: web.Request) -> web.Response:
        return metrics_response(await self._metrics())

    async def _file(self, request: web.Request) -> web.Response:
        name = request.path.removeprefix("/")
        return web.Response(body=self._static[name], content_type=_STATIC[name], charset="utf-8")


def _declared(parse: Parse) -> dict[str, str]:
    """What a page says about itself, by the labels that the web page shows."""
    facts = {
        "Description": parse.description,
        "Author": parse.author,
        "Language": parse.language,
        "Published": rfc3339(parse.published_at),
        "Modified": rfc3339(parse.modified_at),
    }
    return {label: value for label, value in facts.items() if value}


def _status_of(error: CrawlerdError) -> int:
    return 400 if isinstance(error, UsageError) else 503


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


async def _html(template: str, status: int, **values: Any) -> web.Response:
    body = await asyncio.to_thread(render, template, **values)
    return web.Response(body=body, status=status, content_type="text/html", charset="utf-8")
