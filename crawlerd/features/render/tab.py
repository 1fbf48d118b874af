"""One page in the browser: which of its requests reach the daemon, and when it is done.

Once the page has settled, it is scrolled to its end and its collapsed sections are opened, for as long as that adds
text. The DOM is taken after each step, and the last one that lost no text is the result.

No request is ever continued. Each is answered with what the daemon has loaded, or else it fails.
"""

import asyncio
import base64
from collections.abc import Callable
from contextlib import suppress
from itertools import repeat
from typing import Any, NamedTuple

from crawlerd.features.render import scripts, wire
from crawlerd.features.render.devtools import Chromium, DevToolsError, Fields
from crawlerd.features.render.window import Window
from crawlerd.plugins.protocols.base import Rendering

_POLL_S = 0.04
_QUIET_POLLS = 2
# After its last new request, a page that has timers or no text yet is given this many polls: about 3 s.
# Polls are counted in place of seconds, so that a busy machine does not cut a page short.
_PATIENT_POLLS = 60
_POLLS_FOR_A_REACTION = 10  # A page that never goes quiet has used up its polls before it is first scrolled.
_MAX_SECTION_DEPTH = 3  # Sections may hold each other without end, as in the schema of a tree.
_MAX_PLACEHOLDER_CHARS = 100  # So much text may go when more comes, as "Loading…" does.
_STATIC_TYPES = ("Script", "Stylesheet")
_DATA_TYPES = ("XHR", "Fetch")
# What a sandbox does not allow by name is blocked: forms, new windows, dialogs and downloads.
_SANDBOX = "sandbox allow-scripts allow-same-origin"
_MAX_URL_CHARS = 16_384
_MAX_ERROR_CHARS = 200
_MAX_POSTED_BYTES = 1 << 20


class _Snapshot(NamedTuple):
    dom: bytes
    url: str
    texts: list[str]

    def extends(self, earlier: "_Snapshot", changing_share: float) -> bool:
        """False if nothing was added, or if the new text has displaced the old, as in a list that reuses its rows."""
        earlier_chars = sum(map(len, earlier.texts))
        lost_chars = sum(map(len, set(earlier.texts) - set(self.texts)))
        has_grown = sum(map(len, self.texts)) > earlier_chars
        return has_grown and lost_chars <= max(_MAX_PLACEHOLDER_CHARS, changing_share * earlier_chars)


async def refuse(chromium: Chromium, request_id: str) -> None:
    with suppress(DevToolsError):  # The page may have given up on the request.
        await chromium.send("Fetch.failRequest", {"requestId": request_id, "errorReason": "BlockedByClient"})


class Tab:
    """For one call of `render`."""

    def __init__(
        self, page: wire.Open, chromium: Chromium, send: Callable[[wire.Message], None], max_bytes: int
    ) -> None:
        self._is_out_of_time = False
        self._page = page
        self._chromium = chromium
        self._send = send
        self._max_bytes = max_bytes
        self._frame_id = ""
        self._has_document = False
        self._has_met_404 = False
        self._location = ""
        self._script_error = ""
        self._asked: set[str] = set()  # The ids of requests that the daemon has yet to answer.
        self._may_poll = asyncio.Event()  # Set when the last of those is answered, or time is up.
        self._unfinished: set[str] = set()  # The ids of requests whose end the page has yet to see.
        self._places: set[str] = set()  # The URLs asked for, without their queries.
        self._polls_left = _PATIENT_POLLS
        self._size: str | None = None  # Of the page, at the last poll.

    async def render(self, window: Window) -> wire.Rendered | wire.Failed:
        self._frame_id = window.frame_id
        crashed = asyncio.Event()
        listeners: dict[str, Callable[[Fields], object]] = {
            "Inspector.targetCrashed": lambda _: crashed.set(),
            "Runtime.exceptionThrown": self._note_error,
            "Network.requestWillBeSent": lambda event: self._unfinished.add(event["requestId"]),
            "Network.loadingFinished": lambda event: self._unfinished.discard(event["requestId"]),
            "Network.loadingFailed": lambda event: self._unfinished.discard(event["requestId"]),
        }
        with window.listening(listeners):
            running = asyncio.create_task(self._run(window))
            watching = asyncio.create_task(crashed.wait())
            await asyncio.wait([running, watching], return_when=asyncio.FIRST_COMPLETED)
            running.cancel()
            watching.cancel()
        return wire.Failed("the browser's tab crashed") if crashed.is_set() else running.result()

    def finish(self) -> None:
        """Time is up, so the page is taken as it is."""
        self._is_out_of_time = True
        self._may_poll.set()

    def _note_error(self, event: Fields) -> None:
        """An error object has a description, with its stack below. Anything else that is thrown has only a value."""
        thrown = event["exceptionDetails"].get("exception", {})
        words = str(thrown.get("description") or thrown.get("value")).partition("\n")[0]
        self._script_error = self._script_error or ascii(words[:_MAX_ERROR_CHARS])

    async def _run(self, window: Window) -> wire.Rendered | wire.Failed:
        if problem := (await window.send("Page.navigate", {"url": self._page.url})).get("errorText"):
            return wire.Failed(f"the browser did not open it: {problem}")
        has_routes = await self._settle(window, _QUIET_POLLS)
        world = await window.send("Page.createIsolatedWorld", {"frameId": self._frame_id})
        first = await self._snapshot(window, world["executionContextId"])
        if isinstance(first, wire.Failed):
            return first
        # Scrolling and opening may change the page's address, but that makes it no other page.
        rendering = Rendering(first.dom, first.url, has_routes, self._location)
        rendered = wire.Rendered(rendering, self._script_error)
        self._send(wire.Settled())
        revealing = asyncio.create_task(self._reveal(window, world["executionContextId"], first, rendering))
        try:
            while not revealing.done() and not self._is_out_of_time:
                await asyncio.wait([revealing], timeout=_POLL_S)
        finally:
            revealing.cancel()
        return rendered

    async def _reveal(self, window: Window, world_id: int, shown: _Snapshot, rendering: Rendering) -> None:
        """Put each fuller DOM into `rendering`, which is therefore sound whenever this is cancelled."""
        with suppress(DevToolsError):
            # Counters and tickers change a little of a feed. A click that takes text away has led to another page.
            for steps, changing_share in (
                (repeat(scripts.SCROLL), 0.1),
                (repeat(scripts.OPEN, _MAX_SECTION_DEPTH), 0.0),
            ):
                for step in steps:
                    if not (await _evaluate(window, step)).get("acted"):
                        break
                    self._polls_left = max(self._polls_left, _POLLS_FOR_A_REACTION)
                    await self._settle(window, quiet_polls_needed=1)
                    after = await self._snapshot(window, world_id)
                    if isinstance(after, wire.Failed) or not after.extends(shown, changing_share):
                        break
                    shown = after
                    rendering.dom = after.dom
                    self._polls_left = _PATIENT_POLLS

    async def _snapshot(self, window: Window, world_id: int) -> _Snapshot | wire.Failed:
        taken = await _evaluate(window, f"{scripts.SNAPSHOT}({self._max_bytes})", contextId=world_id)
        if not taken or not taken["url"].startswith("http"):
            return wire.Failed("its scripts left no document")
        if "dom" not in taken or len(dom := taken["dom"].encode()) > self._max_bytes:
            return wire.Failed(f"its DOM is larger than fetch.max_bytes ({self._max_bytes} bytes)")
        url = taken["url"] if len(taken["url"]) <= _MAX_URL_CHARS else self._page.url
        return _Snapshot(dom, url, taken["texts"])

    async def _settle(self, window: Window, quiet_polls_needed: int) -> bool:
        """Wait until the page has stopped changing. Returns whether it watches the fragment of its address."""
        quiet_polls = 0
        while True:
            state = await _evaluate(window, scripts.STATE)
            is_waiting = self._asked or self._unfinished or state.get("busy", True)
            # After a 404, a few words are a notice. Otherwise they are likely to be a placeholder.
            is_unfilled = state.get("blank" if self._has_met_404 else "bare") and not self._location
            has_changed = state.get("size") != self._size
            self._size = state.get("size")
            quiet_polls = 0 if is_waiting or is_unfilled or has_changed else quiet_polls + 1
            if not self._asked:
                self._polls_left -= 1
            if quiet_polls >= quiet_polls_needed or self._polls_left <= 0 or self._is_out_of_time:
                return bool(state.get("routes"))
            # The page cannot be done before its requests are, and is likely to change just then.
            if self._asked:
                self._may_poll.clear()
                await self._may_poll.wait()
            else:
                await asyncio.sleep(_POLL_S)

    async def intercept(self, event: Fields) -> None:
        request_id = event["requestId"]
        request = event["request"]
        url = request["url"]
        method = request["method"]
        kind = event["resourceType"]
        headers = {name.lower(): value for name, value in request["headers"].items()}
        is_guess = "sec-purpose" in headers or "purpose" in headers  # A prefetch or a prerender.
        if is_guess or len(url) > _MAX_URL_CHARS or not url.startswith(("http://", "https://")):
            await refuse(self._chromium, request_id)
        elif kind == "Document" and event.get("frameId") == self._frame_id:
            await self._navigate(request_id, method, url)
        elif method == "OPTIONS" and "access-control-request-method" in headers:
            await self._fulfil(request_id, _preflight_answer(headers))
        elif not _is_wanted(kind, headers):
            await refuse(self._chromium, request_id)
        else:
            self._asked.add(request_id)
            if (place := url.partition("?")[0]) not in self._places:  # A page that only polls is done.
                self._places.add(place)
                self._polls_left = _PATIENT_POLLS
            body = _posted_body(request) if method == "POST" else None
            self._send(wire.Load(request_id, url, headers, kind not in _DATA_TYPES, method[:20], body))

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
            await refuse(self._chromium, answer.id)
        else:
            self._has_met_404 |= answer.resource.status == 404
            await self._fulfil(answer.id, answer.resource)
        self._asked.discard(answer.id)
        if not self._asked:
            self._may_poll.set()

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
            await self._chromium.send("Fetch.fulfillRequest", response)
        except DevToolsError:
            await refuse(self._chromium, request_id)


def _is_wanted(kind: str, headers: dict[str, str]) -> bool:
    """Code, styles and data can shape the text. Frames are left out, since each is crawled as a page of its own."""
    if kind == "Other":  # A worker's script has this type, and so has an icon.
        return not headers.get("accept", "").startswith("image/")
    return kind in _STATIC_TYPES or (kind in _DATA_TYPES and headers.get("accept") != "text/event-stream")


def _posted_body(request: Fields) -> bytes | None:
    """The browser does not give the bytes of a stream or a file."""
    parts = request.get("postDataEntries", [])
    if (request.get("hasPostData") and not parts) or any("bytes" not in part for part in parts):
        return None
    body = b"".join(base64.b64decode(part["bytes"]) for part in parts)
    return body if len(body) <= _MAX_POSTED_BYTES else None


def _preflight_answer(headers: dict[str, str]) -> wire.Resource:
    """Only a GET goes to another origin, and the page can read its answer only if the server's own headers allow that."""
    allowed = {
        "access-control-allow-origin": headers.get("origin", "*"),
        "access-control-allow-headers": headers.get("access-control-request-headers", ""),
        "access-control-allow-credentials": "true",
    }
    return wire.Resource(204, allowed, b"")


async def _evaluate(window: Window, expression: str, **options: Any) -> Fields:
    """Empty if the script has thrown, or has given no object."""
    answer = await window.send(
        "Runtime.evaluate", {"expression": expression, "returnByValue": True, "awaitPromise": True, **options}
    )
    value = answer["result"].get("value")
    return value if isinstance(value, dict) and "exceptionDetails" not in answer else {}
