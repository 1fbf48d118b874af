"""The stage between parse and the commit, for the pages whose scripts should run.

A page and what it loads are one visit. So its host stays claimed until the page is done, and has no more visits at once
than `fetch.per_host` allows. A host therefore has few pages waiting here, and by default takes one browser at most.

A host with no delay is owed no rest between visits, and its gate alone limits its requests. So its next page is
fetched while one is in the browser.
"""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from msgspec.structs import replace

from crawlerd.core.fetch.host import LiveHost
from crawlerd.core.fetch.host_queues import HostQueues
from crawlerd.core.messages import Lease, ParseTask, Unfinished, VisitReport
from crawlerd.core.workers.pool import ParsePool
from crawlerd.features.render import verdicts, wire
from crawlerd.features.render.browsers import Browsers, RenderError
from crawlerd.features.render.cache import ResourceCache
from crawlerd.features.render.headers import as_document
from crawlerd.features.render.loader import Loader
from crawlerd.features.render.page_loads import LoadRules, PageLoads
from crawlerd.features.render.setup import NoBrowser, find_browsers
from crawlerd.model.records import Outcome, Result
from crawlerd.plugins.loading import Context
from crawlerd.plugins.protocols.base import Rendering
from crawlerd.plugins.protocols.cookies import CookieJar
from crawlerd.plugins.urls.filters import PatternFilter
from crawlerd.plugins.urls.normalise import resolve
from crawlerd.plugins.urls.parts import host_of, origin_of
from crawlerd.plugins.urls.rules import UrlRules

log = logging.getLogger(__name__)
_TIDY_GAP_S = 10.0
_CROWDED_RETRY_S = 30.0


@dataclass
class _HostTurns:
    pages: int = 0  # Those that have their turn.
    ended: asyncio.Event = field(default_factory=asyncio.Event)


class Renderer:
    """Owns the browsers, and the pages that wait for one. For the event loop only."""

    def __init__(
        self,
        context: Context,
        queues: HostQueues,
        loader: Loader,
        pool: ParsePool,
        deliver: Callable[[Lease, VisitReport], None],
        banned: Callable[[str], object],
    ) -> None:
        """`banned` gives the ban that covers a URL, or a false value."""
        settings = context.settings
        self.loader = loader
        self.count = 0  # Pages taken and not yet delivered.
        self._context = context
        self._queues = queues
        self._pool = pool
        self._deliver = deliver
        self._bytes = 0
        self._stores_assets = settings.fetch.assets
        self._max_bytes = settings.fetch.buffer_bytes // 4
        self._waiting: asyncio.Queue[tuple[LiveHost, Lease, VisitReport, Unfinished]] = asyncio.Queue()
        self._host_turns: WeakValueDictionary[str, _HostTurns] = WeakValueDictionary()
        self._url_rules = UrlRules(context, ("http", "https"))
        patterns = PatternFilter(context)
        self._load_rules = LoadRules(
            settings.render,
            loader,
            ResourceCache(),
            refusal=lambda url: banned(url) or patterns.refusal(url, seed=True),
            trusted_origins=frozenset(origin_of(resolve(each.origin)) for each in settings.fetch.credentials),
            allows_post=lambda url: (site := settings.site_for(url)) is not None and site.allow_post,
            now=context.now,
        )
        self._browsers: Browsers | None = None
        self._why_no_browser = ""
        try:
            self._browsers = Browsers(settings, find_browsers(settings))
        except NoBrowser as error:
            self._why_no_browser = str(error)
        self._has_warned = False

    def take(self, lease: Lease, report: VisitReport) -> None:
        """Every report of a fetched page comes through here. Most go straight on."""
        task = report.unfinished
        if task is None:
            self._deliver(lease, verdicts.unrendered(report) if "#" in lease.url else report)
            return
        report.unfinished = None
        if self._browsers is None:
            self._deliver(lease, self._without_browser(task, report))
        elif self.count and self._bytes + _size(task, report) > self._max_bytes:
            self._deliver(lease, _deferred(task.fetched))
        else:
            self.count += 1
            self._bytes += _size(task, report)
            self._waiting.put_nowait((self._queues.claim(host_of(lease.url)), lease, report, task))

    async def run(self) -> None:
        """Until cancelled. A page that is dropped then is still due."""
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._close_idle_browsers())
                while True:
                    group.create_task(self._visit(*await self._waiting.get()))
        finally:
            await self.close()

    async def close(self) -> None:
        if self._browsers is not None:
            await self._browsers.close_idle(0.0)

    async def _close_idle_browsers(self) -> None:
        while self._browsers is not None:
            await asyncio.sleep(_TIDY_GAP_S)
            await self._browsers.close_idle()

    async def _visit(self, host: LiveHost, lease: Lease, plain: VisitReport, task: Unfinished) -> None:
        turns = self._host_turns.setdefault(host.name, _HostTurns())
        follows_fetch = True
        while turns.pages >= self._pages_at_once(host):
            follows_fetch = False
            turns.ended.clear()
            await turns.ended.wait()
        turns.pages += 1
        keeps_claim = host.delay_s > 0
        if not keeps_claim:
            self._queues.release(host)
        report = await self.render(task, plain, lease.cookies, follows_fetch)
        if keeps_claim:
            self._queues.release(host)
        turns.pages -= 1
        turns.ended.set()
        self.count -= 1
        self._bytes -= _size(task, plain)
        self._deliver(lease, report)

    def _pages_at_once(self, host: LiveHost) -> int:
        """A browser idles while it waits for a page to go quiet. If no other host can use that time, a second page does."""
        is_alone = len(self._host_turns) == 1
        return max(host.gate.limit, 2) if is_alone and not host.delay_s else host.gate.limit

    async def render(
        self, task: Unfinished, plain: VisitReport, cookies: CookieJar | None, follows_fetch: bool = True
    ) -> VisitReport:
        """Afterwards, the response in `task` has its rendering, if there is one."""
        fetched = task.fetched
        if self._browsers is None:
            return self._without_browser(task, plain)
        loads = PageLoads(self._load_rules, fetched.url, fetched.datum, follows_fetch, cookies)
        document = as_document(fetched.response.headers, task.document)
        page = wire.Open(fetched.url, origin_of(fetched.url), document)
        try:
            async with self._browsers.one(page.origin) as browser:
                result = await browser.render(page, loads)
        except RenderError as error:
            log.info("%s is not rendered: %s", fetched.url, error)
            return verdicts.after_failure(fetched.datum, plain, str(error), error.may_pass)
        script_error = result.script_error and f"a script failed: {result.script_error}"
        rendering = replace(
            result.rendering,
            note=loads.note,
            cause=loads.cause,
            missing_url=loads.missing_url,
            partial_data=loads.partial_data,
        )
        if self._stores_assets:
            rendering.loaded = sorted(loads.loaded)
        fetched.response.rendering = rendering
        fetched.spooled_bytes = 0  # The worker has sent the body back.
        rendered = await self._pool.process(fetched)
        return verdicts.after_rendering(
            fetched.datum,
            plain,
            rendered,
            location=self._other_page(fetched.url, rendering),
            note=loads.note or script_error,
            may_lack_content=loads.may_lack_content,
            cause=loads.cause,
        )

    def _other_page(self, url: str, rendering: Rendering) -> str:
        with suppress(ValueError):
            if (location := self._url_rules.normalise(rendering.location)) != url.partition("#")[0]:
                return location
        return ""

    def _without_browser(self, task: Unfinished, plain: VisitReport) -> VisitReport:
        if not self._has_warned:
            self._has_warned = True
            log.warning("pages such as %s need a browser, but %s", task.fetched.url, self._why_no_browser)
        return verdicts.without_browser(task.fetched.datum, plain, self._why_no_browser)


def _size(task: Unfinished, plain: VisitReport) -> int:
    return len(task.fetched.response.body) + len(task.document) + plain.size


def _deferred(fetched: ParseTask) -> VisitReport:
    reason = "too many pages are waiting for a browser"
    retry_at = fetched.at + _CROWDED_RETRY_S
    return VisitReport(Outcome(fetched.url, Result.DEFERRED, fetched.at, reason=reason, retry_at=retry_at))
