"""A browser's window, with a context of its own. It shows the pages of one origin, one after another.

A new context costs Chromium a profile and a process, which is several times the work of a page. So the window is
emptied after each page and used again. A page of another origin gets a new window, and so finds no state of this one.
"""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from crawlerd.features.render import scripts
from crawlerd.features.render.devtools import Chromium, DevToolsError, Fields

_EMPTYING_S = 5.0  # A page's scripts can keep the window from leaving the page.
_SCREEN = {"width": 1280, "height": 1600, "screenWidth": 1280, "screenHeight": 1600}


class Window:
    def __init__(self, chromium: Chromium, context: Fields, session_id: str, frame_id: str) -> None:
        self.frame_id = frame_id
        self.origin = ""  # Empty until the window has shown a page.
        self._chromium = chromium
        self._context = context
        self._session_id = session_id

    @classmethod
    async def open(cls, chromium: Chromium) -> "Window":
        context = await chromium.send("Target.createBrowserContext")
        await chromium.send("Browser.setDownloadBehavior", context | {"behavior": "deny"})
        target = await chromium.send("Target.createTarget", context | {"url": "about:blank"})
        session = await chromium.send("Target.attachToTarget", target | {"flatten": True})
        place = await chromium.send("Browser.getWindowForTarget", target)
        window = cls(chromium, context, session["sessionId"], frame_id=target["targetId"])
        await asyncio.gather(
            # In full screen, Chromium does not paint its toolbar for each page.
            window.send("Browser.setWindowBounds", place | {"bounds": {"windowState": "fullscreen"}}),
            window.send(
                "Emulation.setDeviceMetricsOverride", _SCREEN | {"deviceScaleFactor": 1, "mobile": False}
            ),
            window.send("Emulation.setFocusEmulationEnabled", {"enabled": True}),
            window.send("Page.enable"),
            window.send("Page.setLifecycleEventsEnabled", {"enabled": True}),
            window.send("Runtime.enable"),
            window.send("Network.enable", {"maxTotalBufferSize": 0}),
            # Each request of each page must reach the daemon, whose rules may have changed since the last.
            window.send("Network.setCacheDisabled", {"cacheDisabled": True}),
            window.send("Page.addScriptToEvaluateOnNewDocument", {"source": scripts.OBSERVER}),
        )
        return window

    async def send(self, method: str, params: Fields | None = None) -> Fields:
        return await self._chromium.send(method, params, self._session_id)

    @contextmanager
    def listening(self, listeners: dict[str, Callable[[Fields], object]]) -> Iterator[None]:
        """The keys are the names of events. The window has one set of listeners at a time."""
        self._chromium.listeners[self._session_id] = listeners
        try:
            yield
        finally:
            del self._chromium.listeners[self._session_id]

    async def empty(self) -> bool:
        """End the page's scripts, and delete what they have stored. Returns whether that has worked."""
        with suppress(DevToolsError, TimeoutError):
            async with asyncio.timeout(_EMPTYING_S):
                await self._leave_page()
                await asyncio.gather(
                    self.send("Storage.clearDataForOrigin", {"origin": self.origin, "storageTypes": "all"}),
                    self.send("Network.clearBrowserCookies"),
                )
                await self.send("Page.resetNavigationHistory")
                return True
        return False

    async def _leave_page(self) -> None:
        """Returns once the blank page has loaded. The handlers that the last page ran as it was left have ended then."""
        events: asyncio.Queue[Fields] = asyncio.Queue()
        with self.listening({"Page.lifecycleEvent": events.put_nowait}):
            blank = await self.send("Page.navigate", {"url": "about:blank"})
            while True:
                event = await events.get()
                if event["name"] == "load" and event["loaderId"] == blank.get("loaderId"):
                    return

    async def close(self) -> None:
        await self._chromium.send("Target.disposeBrowserContext", self._context)
