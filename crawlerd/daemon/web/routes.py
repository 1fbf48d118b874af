"""What the web page answers. A request never names an operation: each route calls those that it needs."""

import asyncio
import hashlib
import logging
import socket
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec
from aiohttp import web

from crawlerd.daemon.control_socket import Metrics, json_response, metrics_response
from crawlerd.daemon.web import atom
from crawlerd.daemon.web.access import check_access
from crawlerd.daemon.web.changes import Changes, shown_diff
from crawlerd.daemon.web.history import History
from crawlerd.daemon.web.overview import Overview
from crawlerd.daemon.web.search_routes import (
    SEARCH_FILES,
    SearchRoutes,
    html_response,
    static_files,
    status_of,
)
from crawlerd.daemon.web.server import handler_for
from crawlerd.model.errors import CrawlerdError, UsageError
from crawlerd.model.records import Inlink, Parse, Part, rfc3339
from crawlerd.model.results import Step
from crawlerd.operations.base import Call, Operation
from crawlerd.operations.browse import MAX_INLINKS_COUNTED
from crawlerd.operations.explain.figures import CHECK_NAMES, command_line, figures_of
from crawlerd.operations.table import CountInlinks, Explain, GetMarkdown, GetPart, ListInlinks
from crawlerd.settings.schema import Web
from crawlerd.util.logs import printable

log = logging.getLogger(__name__)
R = TypeVar("R")
MAX_TEXT_CHARS = 200_000
PAGE_INLINKS = 100
MAX_WAITING = 64
_MAX_READING = 2  # Reads share their threads and the interpreter with the crawl.
_MAX_URL_CHARS = 8192


class Routes:
    """The handlers of one listening address. They run on the daemon's event loop."""

    def __init__(
        self, settings: Web, call: Call, metrics: Metrics, history: History, directory: Path | None
    ) -> None:
        self.settings = settings
        self._directory = directory
        self._call = call
        self._metrics = metrics
        self._overview = Overview(call, self._read, history, self._command)
        self._changes = Changes(self._read)
        self._reading = asyncio.Semaphore(_MAX_READING)
        self._waiting = 0
        self._handlers = {
            **SearchRoutes(self._read, search_only=False).handlers,
            **static_files(*SEARCH_FILES, "refresh.js"),
            "/page": self._page,
            "/dashboard": self._dashboard,
            "/urls": self._urls,
            "/hosts": self._hosts,
            "/host": self._host,
            "/changes": self._recent_changes,
            "/changes.atom": self._feed,
            "/diff": self._diff,
            "/diff.txt": self._diff_text,
            "/metrics": self._prometheus,
        }

    async def answer(self, request: web.BaseRequest) -> web.Response:
        check_access(self.settings, request.headers.get("Host", ""), request.headers.get("Authorization", ""))
        handler = handler_for(request, self._handlers)
        try:
            return await handler(request)
        except CrawlerdError as error:
            problem = str(error)
            status = status_of(error)
        except Exception:
            log.exception("the web page failed at %s", request.path)
            problem = "something failed; the daemon's log says what"
            status = 500
        if request.path.endswith(".json"):
            return json_response({"error": problem}, status)
        return await html_response("problem", status, problem=problem)

    async def _read(self, operation: Operation[R]) -> R:
        if self._waiting >= MAX_WAITING:
            raise CrawlerdError("too many requests are waiting; try again in a moment")
        self._waiting += 1
        try:
            await self._reading.acquire()
        finally:
            self._waiting -= 1
        # A read's thread cannot be stopped, so it counts until it ends, even if the client goes.
        reading = asyncio.ensure_future(self._call(operation))
        reading.add_done_callback(lambda _: self._reading.release())
        return await asyncio.shield(reading)

    async def _page(self, request: web.BaseRequest) -> web.Response:
        explained = await self._read(Explain(_url_in(request)))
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
        return await html_response(
            "page",
            200 if explained.record else 404,
            explained=explained,
            steps=[(step.text, self._command(step)) for step in explained.steps],
            figures=figures_of(explained),
            check_names=CHECK_NAMES,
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
            **await self._changes.versions(url, wants_all=request.query.get("versions") == "all"),
        )

    @property
    def _is_public(self) -> bool:
        return self.settings.public and not self.settings.password

    def _command(self, step: Step) -> str:
        """The public is not told where the crawl is kept."""
        return command_line(step, None if self._is_public else self._directory) if step.arguments else ""

    async def _dashboard(self, request: web.BaseRequest) -> web.Response:
        return await html_response(
            "dashboard", 200, is_public=self._is_public, **await self._overview.dashboard()
        )

    async def _urls(self, request: web.BaseRequest) -> web.Response:
        return await html_response("urls", 200, **await self._overview.urls(request.query))

    async def _hosts(self, request: web.BaseRequest) -> web.Response:
        return await html_response("hosts", 200, **await self._overview.hosts(request.query))

    async def _host(self, request: web.BaseRequest) -> web.Response:
        values = await self._overview.host(request.query)
        return await html_response("host", 200 if values["host"].urls else 404, **values)

    async def _recent_changes(self, request: web.BaseRequest) -> web.Response:
        return await html_response("changes", 200, **await self._changes.recent(request.query))

    async def _feed(self, request: web.BaseRequest) -> web.Response:
        host = await self._changes.host_in(request.query)
        rows = await self._changes.for_feed(host)
        crawl = f"{socket.gethostname()} {self._directory}"
        body = await asyncio.to_thread(atom.feed, crawl, _base_of(request), host, rows)
        # There is no Last-Modified, because a purge changes the feed and leaves no time behind.
        headers = {"ETag": f'"{hashlib.sha256(body).hexdigest()[:32]}"', "Cache-Control": "private, no-cache"}
        if headers["ETag"] in request.headers.get("If-None-Match", ""):
            return web.Response(status=304, headers=headers)
        return web.Response(body=body, content_type="application/atom+xml", charset="utf-8", headers=headers)

    async def _diff(self, request: web.BaseRequest) -> web.Response:
        found = await self._changes.one(_url_in(request), request.query)
        return await html_response("diff", 200, found=found, shown=await shown_diff(found))

    async def _diff_text(self, request: web.BaseRequest) -> web.Response:
        found = await self._changes.one(_url_in(request), request.query)
        text = await asyncio.to_thread(printable, found.diff or f"{found.note}\n", keep="\n\t")
        return web.Response(body=text.encode(errors="replace"), content_type="text/plain", charset="utf-8")

    async def _prometheus(self, request: web.BaseRequest) -> web.Response:
        return metrics_response(await self._metrics())


def _base_of(request: web.BaseRequest) -> str:
    """The web page's address as the client sees it. A client that forges these headers misleads only itself."""

    def forwarded(name: str) -> str:
        return request.headers.get(f"X-Forwarded-{name}", "").partition(",")[0].strip()

    scheme = "https" if forwarded("Proto") == "https" else "http"
    host = forwarded("Host") or request.host
    prefix = forwarded("Prefix").strip("/")
    return f"{scheme}://{host}/{prefix}/" if prefix else f"{scheme}://{host}/"


def _url_in(request: web.BaseRequest) -> str:
    url = request.query.get("url", "").strip()
    if not 0 < len(url) <= _MAX_URL_CHARS:
        raise UsageError(f"give a url of at most {_MAX_URL_CHARS} characters")
    return url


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
