"""A browser's process. It drives one Chromium through Playwright, and renders one page at a time.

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
from typing import Any, NoReturn

import psutil
from playwright.async_api import Browser, CDPSession, Error, async_playwright

from crawlerd.features.render import processes, wire
from crawlerd.features.render.tab import Tab, refuse
from crawlerd.util.child import Channel, channel_to_parent

_PR_SET_CHILD_SUBREAPER = 36
_WATCH_GAP_S = 0.2
# Interception does not see WebSockets, WebTransport, WebRTC, preconnects or Chromium's own traffic. With these
# switches all of that must go through a proxy whose name does not resolve, and no other name or address does either.
_NO_NETWORK = (
    "--proxy-server=http://no-network.invalid:1",
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--no-pings",
)
_FRUGAL = ("--disable-gpu", "--disable-software-rasterizer", "--disable-crash-reporter")
# Chromium reads one such list only, so this one replaces Playwright's.
_FEATURES_OFF = (
    # Each new window would load these parts of the browser's own interface, which cost as much as a page.
    "WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "WebUIOmniboxFullPopup", "PreloadTopChromeWebUI", "InitialWebUI",
    "WebUIReloadButton", "SpareRendererForSitePerProcess", "LensOverlay", "AimEnabled",
    # These would change a page's URL, or try to reach the network.
    "HttpsUpgrades", "HttpsFirstBalancedModeAutoEnable", "MediaRouter", "OptimizationHints", "PreconnectToSearch",
    "NetworkTimeServiceQuerying", "WebRtcHideLocalIpsWithMdns",
    # Playwright and interception depend on these being off.
    "DestroyProfileOnBrowserClose", "AvoidUnnecessaryBeforeUnloadCheckSync", "PaintHolding",
    "AvoidCorsURLLoaderRestartOnRedirect",
)  # fmt: skip
_leaving = threading.Lock()


class _Driver:
    """Owns the browser and the tab in hand."""

    def __init__(self, browser: Browser, requests: CDPSession, writer: asyncio.StreamWriter) -> None:
        self._browser = browser
        self._requests = requests
        self._writer = writer
        self._tab: Tab | None = None
        self._one_page = asyncio.Lock()

    async def serve(self, reader: asyncio.StreamReader, user_agent: str, max_bytes: int) -> None:
        # Playwright's own routing misses redirects and relaxes CORS, so requests are intercepted at the browser.
        self._requests.on("Fetch.requestPaused", self._intercept)
        await self._requests.send("Fetch.enable", {"patterns": [{"urlPattern": "*"}]})
        self._send(wire.Ready())
        async with asyncio.TaskGroup() as group:
            while message := await wire.receive(reader):
                match message:
                    case wire.Open():
                        tab = Tab(message, self._requests, self._send, max_bytes)
                        group.create_task(self._render(tab, user_agent))
                    case wire.Answer() if self._tab is not None:
                        group.create_task(self._tab.answer(message))
                    case wire.Finish() if self._tab is not None:
                        self._tab.is_out_of_time = True
            _leave(0)

    def _send(self, message: wire.Message) -> None:
        if not _leaving.locked():  # What fails from then on is only an effect. The exit status has the cause.
            wire.send(self._writer, message)

    async def _intercept(self, event: dict[str, Any]) -> None:
        if self._tab is None:
            await refuse(self._requests, event["requestId"])
        else:
            await self._tab.intercept(event)

    async def _render(self, tab: Tab, user_agent: str) -> None:
        """Each page has a context of its own, so it finds no storage that another page has left."""
        async with self._one_page:
            context = await self._browser.new_context(
                user_agent=user_agent,
                service_workers="block",
                accept_downloads=False,
                viewport={"width": 1280, "height": 1600},
            )
            self._tab = tab
            try:
                self._send(await tab.render(context))
            except Error as error:
                self._send(wire.Failed(f"the browser failed: {_first_line(error)}"))
            self._tab = None
            await context.close()


def _first_line(error: Error) -> str:
    return error.message.partition("\n")[0][:200]


def _why_not_started(error: Error) -> str:
    if "sandbox" in error.message.lower() and os.geteuid() != 0:
        return "its sandbox is not allowed here; under systemd, add the drop-in browser.conf"
    return _first_line(error)


async def _run(channel: Channel, program: str, user_agent: str, max_bytes: int) -> None:
    reader, writer = await asyncio.open_unix_connection(sock=channel.socket)
    playwright = await async_playwright().start()
    try:
        browser = await playwright.chromium.launch(
            executable_path=program,
            args=[*_NO_NETWORK, *_FRUGAL, f"--disable-features={','.join(_FEATURES_OFF)}"],
            chromium_sandbox=os.geteuid() != 0,  # Chromium refuses to run its sandbox as root.
            ignore_default_args=["--disable-popup-blocking", "--disable-ipc-flooding-protection"],
        )
    except Error as error:
        wire.send(writer, wire.Failed(_why_not_started(error)))
        await writer.drain()
        return
    browser.on("disconnected", lambda _: _leave(1))
    await _Driver(browser, await browser.new_browser_cdp_session(), writer).serve(
        reader, user_agent, max_bytes
    )


def _watch(daemon_pid: int, max_memory_bytes: int) -> None:
    """This has a thread of its own, so that it works however busy a page keeps the event loop."""
    while os.getppid() == daemon_pid:
        if processes.memory_bytes(psutil.Process()) > max_memory_bytes:
            _leave(wire.OUT_OF_MEMORY)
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
