"""A browser's process. It drives one Chromium through Playwright, and renders one page at a time.

It is told no secret, and makes no request: it asks the daemon for all that a page loads. When the daemon
goes, or the browser passes its limit on memory, it kills every process below it and exits.
"""

import asyncio
import ctypes
import os
import re
import resource
import shutil
import sys
import threading
import time
from typing import Any, NoReturn

import psutil
from playwright.async_api import Browser, CDPSession, Error, async_playwright

from crawlerd.features.render import processes, switches, wire
from crawlerd.features.render.tab import Tab, refuse
from crawlerd.features.render.window import Window
from crawlerd.util.child import Channel, channel_to_parent

_PR_SET_CHILD_SUBREAPER = 36
_WATCH_GAP_S = 0.2
_MAX_REASON_CHARS = 300
_LAST_LINES = 3
# Past this share of the limit on memory, a window is not used again, lest a page be blamed for what others have left.
_CROWDED_SHARE = 0.6
_is_crowded = threading.Event()
_leaving = threading.Lock()


class _Driver:
    """Owns the browser, its window and the tab in hand."""

    def __init__(
        self, browser: Browser, requests: CDPSession, writer: asyncio.StreamWriter, user_agent: str
    ) -> None:
        self._browser = browser
        self._requests = requests
        self._writer = writer
        self._user_agent = user_agent
        self._window: Window | None = None
        self._tab: Tab | None = None
        self._one_page = asyncio.Lock()

    async def start(self) -> None:
        """Some browsers fail only when they open a window, so that is part of the start."""
        # Playwright's own routing misses redirects and relaxes CORS, so requests are intercepted at the browser.
        self._requests.on("Fetch.requestPaused", self._intercept)
        await self._requests.send("Fetch.enable", {"patterns": [{"urlPattern": "*"}]})
        self._window = await Window.open(self._browser, self._user_agent)
        self._browser.on("disconnected", lambda _: _leave(1))

    async def serve(self, reader: asyncio.StreamReader, max_bytes: int) -> None:
        self._send(wire.Ready())
        async with asyncio.TaskGroup() as group:
            while message := await wire.receive(reader):
                match message:
                    case wire.Open():
                        tab = Tab(message, self._requests, self._send, max_bytes)
                        group.create_task(self._render(tab, message.origin))
                    case wire.Answer() if self._tab is not None:
                        group.create_task(self._tab.answer(message))
                    case wire.Finish() if self._tab is not None:
                        self._tab.finish()
            _leave(0)

    def _send(self, message: wire.Message) -> None:
        if not _leaving.locked():  # What fails from then on is only an effect. The exit status has the cause.
            wire.send(self._writer, message)

    async def _intercept(self, event: dict[str, Any]) -> None:
        if self._tab is None:
            await refuse(self._requests, event["requestId"])
        else:
            await self._tab.intercept(event)

    async def _render(self, tab: Tab, origin: str) -> None:
        async with self._one_page:
            if self._window is not None and self._window.origin not in ("", origin):
                await self._close_window()
            self._window = window = self._window or await Window.open(self._browser, self._user_agent)
            window.origin = origin
            self._tab = tab
            try:
                result = await tab.render(window)
            except Error as error:
                result = wire.Failed(f"the browser failed: {_first_line(error)}")
            self._tab = None
            self._send(result)
            if _is_crowded.is_set() or not await window.empty():
                await self._close_window()
            self._send(wire.Ready())

    async def _close_window(self) -> None:
        if self._window is not None:
            await self._window.close()
        self._window = None
        _is_crowded.clear()


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:_MAX_REASON_CHARS]


def _why_not_started(error: Exception) -> str:
    """The browser's own last words, which Playwright quotes in its log. Chromium marks the cause as FATAL."""
    lines = list(dict.fromkeys(re.findall(r"\[pid=\d+\]\[err\] *(\S.*)", str(error))))
    causes = [line for line in lines if "FATAL" in line][:1] or lines[-_LAST_LINES:]
    causes = causes or re.findall(r"<(process did exit: .*)>", str(error))[:1]
    words = " ".join(re.sub(r"^\[\S+\] ", "", line) for line in causes) or _first_line(error)
    return "".join(filter(str.isprintable, words))[:_MAX_REASON_CHARS]


async def _run(channel: Channel, program: str, user_agent: str, max_bytes: int) -> None:
    reader, writer = await asyncio.open_unix_connection(sock=channel.socket)
    try:
        playwright = await async_playwright().start()
        browser = await playwright.chromium.launch(
            executable_path=program,
            args=[*switches.NO_NETWORK, *switches.FRUGAL],
            chromium_sandbox=os.geteuid() != 0,  # Chromium refuses to run its sandbox as root.
            ignore_default_args=["--disable-popup-blocking", "--disable-ipc-flooding-protection"],
        )
        driver = _Driver(browser, await browser.new_browser_cdp_session(), writer, user_agent)
        await driver.start()
    except Exception as error:  # Playwright raises a bare Exception if its own process fails.
        wire.send(writer, wire.Failed(_why_not_started(error)))
        await writer.drain()
        return
    await driver.serve(reader, max_bytes)


def _watch(daemon_pid: int, max_memory_bytes: int) -> None:
    """This has a thread of its own, so that it works however busy a page keeps the event loop."""
    while os.getppid() == daemon_pid:
        memory_bytes = processes.memory_bytes(psutil.Process())
        if memory_bytes > max_memory_bytes:
            _leave(wire.OUT_OF_MEMORY)
        if memory_bytes > _CROWDED_SHARE * max_memory_bytes:
            _is_crowded.set()
        time.sleep(_WATCH_GAP_S)
    _leave(0)


def _leave(status: int) -> NoReturn:
    with _leaving:  # Killing the browser makes another thread want to leave too, with another status.
        processes.kill_below(psutil.Process())
        shutil.rmtree(os.environ["CRAWLERD_BROWSER_FOLDER"], ignore_errors=True)
        os._exit(status)


def main(channel: Channel, program: str, user_agent: str, max_bytes: str, max_memory_bytes: str) -> None:
    # A process whose parent ends then becomes a child of this one, where `kill_below` finds it.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.nice(5)  # The daemon serves every other host, so it must not wait for a core.
    threading.Thread(target=_watch, args=(os.getppid(), int(max_memory_bytes)), daemon=True).start()
    try:
        asyncio.new_event_loop().run_until_complete(_run(channel, program, user_agent, int(max_bytes)))
    except* Error:  # The browser has gone, which the daemon reports.
        pass
    _leave(1)


if __name__ == "__main__":
    main(channel_to_parent(), *sys.argv[1:])
