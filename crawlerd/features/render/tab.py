"""One page in the browser: which of its requests reach the daemon, and when it is done.

No request is ever continued. Each is answered with what the daemon has loaded, or else it fails.
"""

import asyncio
import base64
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from playwright.async_api import BrowserContext, CDPSession, Error

from crawlerd.features.render import scripts, wire
from crawlerd.plugins.protocols.base import Rendering
from crawlerd.plugins.urls.parts import host_of

_POLL_S = 0.04
_QUIET_POLLS = 2
# After its last new request, a page that has timers or no text yet is given this many polls: about 3 s.
# Polls are counted in place of seconds, so that a busy machine does not cut a page short.
_PATIENT_POLLS = 60
_STATIC_TYPES = ("Script", "Stylesheet")
_DATA_TYPES = ("XHR", "Fetch")
# What a sandbox does not allow by name is blocked: forms, new windows, dialogs and downloads.
_SANDBOX = "sandbox allow-scripts allow-same-origin"
_MAX_URL_CHARS = 16_384
_MAX_ERROR_CHARS = 200
_MAX_REFUSED_HOSTS = 32


async def refuse(requests: CDPSession, request_id: str) -> None:
    with suppress(Error):  # The page may have given up on the request.
        await requests.send("Fetch.failRequest", {"requestId": request_id, "errorReason": "BlockedByClient"})


class Tab:
    """For one call of `render`."""

    def __init__(
        self, page: wire.Open, requests: CDPSession, send: Callable[[wire.Message], None], max_bytes: int
    ) -> None:
        self.is_out_of_time = False
        self._page = page
        self._requests = requests
        self._send = send
        self._max_bytes = max_bytes
        self._frame_id = ""
        self._has_document = False
        self._has_met_404 = False
        self._location = ""
        self._refused_methods: dict[str, str] = {}  # By host.
        self._script_error = ""
        self._asked: set[str] = set()  # The ids of requests that the daemon has yet to answer.
        self._unfinished: set[str] = set()  # The ids of requests whose end the page has yet to see.
        self._places: set[str] = set()  # The URLs asked for, without their queries.
        self._polls_left = _PATIENT_POLLS

    async def render(self, context: BrowserContext) -> wire.Rendered | wire.Failed:
        page = await context.new_page()
        crashed = asyncio.get_running_loop().create_future()
        page.once("crash", lambda _: crashed.set_result(wire.Failed("the browser's tab crashed")))
        page.once("pageerror", self._note_error)
        running = asyncio.create_task(self._run(await context.new_cdp_session(page)))
        done, _ = await asyncio.wait([crashed, running], return_when=asyncio.FIRST_COMPLETED)
        running.cancel()
        result: wire.Rendered | wire.Failed = done.pop().result()
        return result

    def _note_error(self, error: Error) -> None:
        self._script_error = ascii(error.message[:_MAX_ERROR_CHARS])

    async def _run(self, session: CDPSession) -> wire.Rendered | wire.Failed:
        session.on("Network.requestWillBeSent", lambda event: self._unfinished.add(event["requestId"]))
        for end in ("Network.loadingFinished", "Network.loadingFailed"):
            session.on(end, lambda event: self._unfinished.discard(event["requestId"]))
        await asyncio.gather(
            session.send("Page.enable"),
            session.send("Network.enable", {"maxTotalBufferSize": 0}),
            session.send("Page.addScriptToEvaluateOnNewDocument", {"source": scripts.OBSERVER}),
        )
        self._frame_id = (await session.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]
        if problem := (await session.send("Page.navigate", {"url": self._page.url})).get("errorText"):
            return wire.Failed(f"the browser did not open it: {problem}")
        has_routes = await self._settle(session)
        world = await session.send("Page.createIsolatedWorld", {"frameId": self._frame_id})
        snapshot = await _evaluate(
            session, f"{scripts.SNAPSHOT}({self._max_bytes})", contextId=world["executionContextId"]
        )
        if not snapshot or not snapshot["url"].startswith("http"):
            return wire.Failed("its scripts left no document")
        if snapshot["dom"] is None or len(dom := snapshot["dom"].encode()) > self._max_bytes:
            return wire.Failed(f"its DOM is larger than fetch.max_bytes ({self._max_bytes} bytes)")
        url = snapshot["url"] if len(snapshot["url"]) <= _MAX_URL_CHARS else self._page.url
        rendering = Rendering(dom, url, has_routes, self._location)
        return wire.Rendered(rendering, list(self._refused_methods.values()), self._script_error)

    async def _settle(self, session: CDPSession) -> bool:
        """Wait until the page has stopped changing. Returns whether it watches the fragment of its address."""
        size = None
        quiet_polls = 0
        while True:
            state = await _evaluate(session, scripts.STATE)
            is_waiting = self._asked or self._unfinished or state.get("busy", True)
            # After a 404, a few words are a notice. Otherwise they are likely to be a placeholder.
            is_unfilled = state.get("blank" if self._has_met_404 else "bare") and not self._location
            quiet_polls = 0 if is_waiting or is_unfilled or state.get("size") != size else quiet_polls + 1
            size = state.get("size")
            if not self._asked:
                self._polls_left -= 1
            if quiet_polls >= _QUIET_POLLS or self._polls_left <= 0 or self.is_out_of_time:
                return bool(state.get("routes"))
            await asyncio.sleep(_POLL_S)

    async def intercept(self, event: dict[str, Any]) -> None:
        request_id = event["requestId"]
        request = event["request"]
        url = request["url"]
        method = request["method"]
        kind = event["resourceType"]
        headers = {name.lower(): value for name, value in request["headers"].items()}
        is_guess = "sec-purpose" in headers or "purpose" in headers  # A prefetch or a prerender.
        if is_guess or len(url) > _MAX_URL_CHARS or not url.startswith(("http://", "https://")):
            await refuse(self._requests, request_id)
        elif kind == "Document" and event.get("frameId") == self._frame_id:
            await self._navigate(request_id, method, url)
        elif method == "OPTIONS" and "access-control-request-method" in headers:
            await self._fulfil(request_id, _preflight_answer(headers))
        elif not _is_wanted(kind, headers):
            await refuse(self._requests, request_id)
        elif method not in ("GET", "HEAD"):
            if len(self._refused_methods) < _MAX_REFUSED_HOSTS:
                self._refused_methods.setdefault(host_of(url), f"{method[:20]} {url}")
            await refuse(self._requests, request_id)
        else:
            self._asked.add(request_id)
            if (place := url.partition("?")[0]) not in self._places:  # A page that only polls is done.
                self._places.add(place)
                self._polls_left = _PATIENT_POLLS
            self._send(wire.Load(request_id, url, headers, kind not in _DATA_TYPES))

    async def _navigate(self, request_id: str, method: str, url: str) -> None:
        """The first navigation gets the page. Any other gets a 204, with which a browser stays where it is."""
        if not self._has_document:
            self._has_document = True
            await self._fulfil(request_id, self._page.document, ("content-security-policy", _SANDBOX))
            return
        if method == "GET":
            self._location = self._location or url
        await self._fulfil(request_id, wire.Resource(204, {}, b""))

    async def answer(self, answer: wire.Answer) -> None:
        if answer.resource is None:
            await refuse(self._requests, answer.id)
        else:
            self._has_met_404 |= answer.resource.status == 404
            await self._fulfil(answer.id, answer.resource)
        self._asked.discard(answer.id)

    async def _fulfil(self, request_id: str, resource: wire.Resource, *more: tuple[str, str]) -> None:
        response = {
            "requestId": request_id,
            "responseCode": resource.status,
            "responsePhrase": "-",
            "responseHeaders": [
                {"name": name, "value": value} for name, value in (*resource.headers.items(), *more)
            ],
            "body": base64.b64encode(resource.body).decode(),
        }
        try:
            await self._requests.send("Fetch.fulfillRequest", response)
        except Error:
            await refuse(self._requests, request_id)


def _is_wanted(kind: str, headers: dict[str, str]) -> bool:
    """Code, styles and data can shape the text. Frames are left out, since each is crawled as a page of its own."""
    if kind == "Other":  # A worker's script has this type, and so has an icon.
        return not headers.get("accept", "").startswith("image/")
    return kind in _STATIC_TYPES or (kind in _DATA_TYPES and headers.get("accept") != "text/event-stream")


def _preflight_answer(headers: dict[str, str]) -> wire.Resource:
    """Only a GET can follow, and the page can read its answer only if the server's own headers allow that."""
    allowed = {
        "access-control-allow-origin": headers.get("origin", "*"),
        "access-control-allow-headers": headers.get("access-control-request-headers", ""),
        "access-control-allow-credentials": "true",
    }
    return wire.Resource(204, allowed, b"")


async def _evaluate(session: CDPSession, expression: str, **options: Any) -> dict[str, Any]:
    """Empty if the script has thrown, or has given no object."""
    answer = await session.send(
        "Runtime.evaluate", {"expression": expression, "returnByValue": True, "awaitPromise": True, **options}
    )
    value = answer["result"].get("value")
    return value if isinstance(value, dict) and "exceptionDetails" not in answer else {}
