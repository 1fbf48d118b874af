"""A browser's window, with a context of its own. It shows the pages of one origin, one after another.

A new context costs Chromium a profile and a process, which is several times the work of a page. So the window is
emptied after each page and used again. A page of another origin gets a new window, and so finds no state of this one.
"""

import asyncio
from contextlib import suppress

from playwright.async_api import Browser, CDPSession, Error, Page

from crawlerd.features.render import scripts

_EMPTYING_S = 5.0  # A page's scripts can keep the window from leaving the page.


class Window:
    def __init__(self, page: Page, session: CDPSession, frame_id: str) -> None:
        self.page = page
        self.session = session
        self.frame_id = frame_id
        self.origin = ""  # Empty until the window has shown a page.

    @classmethod
    async def open(cls, browser: Browser, user_agent: str) -> "Window":
        page = await browser.new_page(
            user_agent=user_agent,
            service_workers="block",
            accept_downloads=False,
            viewport={"width": 1280, "height": 1600},
        )
        session = await page.context.new_cdp_session(page)
        window = await session.send("Browser.getWindowForTarget")
        frames = await session.send("Page.getFrameTree")
        await asyncio.gather(
            # In full screen, Chromium does not paint its toolbar for each page.
            session.send("Browser.setWindowBounds", window | {"bounds": {"windowState": "fullscreen"}}),
            session.send("Page.enable"),
            session.send("Network.enable", {"maxTotalBufferSize": 0}),
            # Each request of each page must reach the daemon, whose rules may have changed since the last.
            session.send("Network.setCacheDisabled", {"cacheDisabled": True}),
            session.send("Page.addScriptToEvaluateOnNewDocument", {"source": scripts.OBSERVER}),
        )
        return cls(page, session, frames["frameTree"]["frame"]["id"])

    async def empty(self) -> bool:
        """End the page's scripts, and delete what they have stored. Returns whether that has worked."""
        send = self.session.send
        with suppress(Error, TimeoutError):
            async with asyncio.timeout(_EMPTYING_S):
                await self.page.goto("about:blank")
                await asyncio.gather(
                    send("Storage.clearDataForOrigin", {"origin": self.origin, "storageTypes": "all"}),
                    send("Network.clearBrowserCookies"),
                )
                await send("Page.resetNavigationHistory")
                return True
        return False

    async def close(self) -> None:
        await self.page.context.close()
