"""A browser's process. It drives one Chromium, and renders one page at a time.

It is told no secret, and makes no request: it asks the daemon for all that a page loads. When the daemon
goes, or the browser passes its limit on memory, it kills every process below it and exits.
"""

import asyncio
import ctypes
import os
import resource
import shutil
import sys
import threading
import time
from typing import NoReturn

import psutil

from crawlerd.features.render import processes, switches, wire
from crawlerd.features.render.devtools import Chromium, DevToolsError, Fields
from crawlerd.features.render.tab import Tab, refuse
from crawlerd.features.render.window import Window
from crawlerd.util.child import Channel, channel_to_parent

_PR_SET_CHILD_SUBREAPER = 36
_WATCH_GAP_S = 0.2
_MAX_REASON_CHARS = 300
# Past this share of the limit on memory, a window is not used again, lest a page be blamed for what others have left.
_CROWDED_SHARE = 0.6
_is_crowded = threading.Event()
_leaving = threading.Lock()


class _Driver:
    """Owns the browser, its window and the tab in hand."""

    def __init__(self, chromium: Chromium, writer: asyncio.StreamWriter) -> None:
        self._chromium = chromium
        self._writer = writer
        self._window: Window | None = None
        self._tab: Tab | None = None
        self._one_page = asyncio.Lock()

    async def start(self) -> None:
        """Some browsers fail only when they open a window, so that is part of the start."""
        await self._chromium.send("Fetch.enable", {"patterns": [{"urlPattern": "*"}]})
        self._window = await Window.open(self._chromium)
        self._chromium.connection.add_done_callback(lambda _: _leave(1))

    async def serve(self, reader: asyncio.StreamReader, max_bytes: int) -> None:
        self._send(wire.Ready())
        async with asyncio.TaskGroup() as group:
            # Requests are intercepted for the whole browser, so that those of workers are among them.
            self._chromium.listeners[""] = {
                "Fetch.requestPaused": lambda event: group.create_task(self._intercept(event))
            }
            while message := await wire.receive(reader):
                match message:
                    case wire.Open():
                        tab = Tab(message, self._chromium, self._send, max_bytes)
                        group.create_task(self._render(tab, message.origin))
                    case wire.Answer() if self._tab is not None:
                        group.create_task(self._tab.answer(message))
                    case wire.Finish() if self._tab is not None:
                        self._tab.finish()
            _leave(0)

    def _send(self, message: wire.Message) -> None:
        if not _leaving.locked():  # What fails from then on is only an effect. The exit status has the cause.
            wire.send(self._writer, message)

    async def _intercept(self, event: Fields) -> None:
        if self._tab is None:
            await refuse(self._chromium, event["requestId"])
        else:
            await self._tab.intercept(event)

    async def _render(self, tab: Tab, origin: str) -> None:
        async with self._one_page:
            if self._window is not None and self._window.origin not in ("", origin):
                await self._close_window()
            self._window = window = self._window or await Window.open(self._chromium)
            window.origin = origin
            self._tab = tab
            try:
                result = await tab.render(window)
            except DevToolsError as error:
                result = wire.Failed(f"the browser failed: {_printable(str(error))}")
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


def _printable(words: str) -> str:
    return "".join(filter(str.isprintable, words))[:_MAX_REASON_CHARS]


async def _run(
    channel: Channel, program: str, user_agent: str, start_timeout_s: float, max_bytes: int
) -> None:
    reader, writer = await asyncio.open_unix_connection(sock=channel.socket)
    chromium = await Chromium.start(
        program,
        *switches.UNATTENDED,
        *switches.NO_NETWORK,
        *switches.FRUGAL,
        *(["--no-sandbox"] if os.geteuid() == 0 else []),  # Chromium refuses to run its sandbox as root.
        f"--user-agent={user_agent}",
        f"--user-data-dir={os.environ['CRAWLERD_BROWSER_FOLDER']}/profile",
    )
    driver = _Driver(chromium, writer)
    try:
        await asyncio.wait_for(driver.start(), start_timeout_s)
    except DevToolsError as error:
        reason = await chromium.why_exited() or str(error)
    except TimeoutError:
        reason = f"it is not ready after {start_timeout_s:g} s: {chromium.last_words() or 'it logs nothing'}"
    else:
        await driver.serve(reader, max_bytes)
        return
    wire.send(writer, wire.Failed(_printable(reason)))
    await writer.drain()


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


def main(
    channel: Channel,
    program: str,
    user_agent: str,
    start_timeout_s: str,
    max_bytes: str,
    max_memory_bytes: str,
) -> None:
    # A process whose parent ends then becomes a child of this one, where `kill_below` finds it.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.nice(5)  # The daemon serves every other host, so it must not wait for a core.
    threading.Thread(target=_watch, args=(os.getppid(), int(max_memory_bytes)), daemon=True).start()
    running = _run(channel, program, user_agent, float(start_timeout_s), int(max_bytes))
    try:
        asyncio.new_event_loop().run_until_complete(running)
    except* DevToolsError:  # The browser has gone, which the daemon reports.
        pass
    _leave(1)


if __name__ == "__main__":
    main(channel_to_parent(), *sys.argv[1:])
