"""Fetch and parse one page as the crawl would, with its politeness and its limits, and store nothing."""

import asyncio

from crawlerd.core.fetch.client import PoliteClient
from crawlerd.core.fetch.commit_buffer import CommitBuffer
from crawlerd.core.fetch.host_queues import HostQueues
from crawlerd.core.fetch.requester import Exchange, Requester, Terms
from crawlerd.core.fetch.robots_cache import Refused
from crawlerd.core.fetch.visitor import Visitor
from crawlerd.core.messages import ParseTask, VisitReport
from crawlerd.core.update.inject import admit_seed
from crawlerd.core.workers.pool import ParsePool, report_from
from crawlerd.engine.scripted_pages import PAGE_HOOK
from crawlerd.features.login.logins import logins_by_origin
from crawlerd.features.render.loader import Loader
from crawlerd.features.render.renderer import Renderer
from crawlerd.features.render.verdicts import unrendered
from crawlerd.model.errors import CrawlerdError, UsageError
from crawlerd.model.reasons import Reason
from crawlerd.model.records import MAX_HOPS, CrawlDatum, Outcome, Parse
from crawlerd.plugins.loading import Context
from crawlerd.plugins.parsers.base import Parsers
from crawlerd.plugins.protocols.addresses import grants_of
from crawlerd.plugins.protocols.base import FetchError, Request
from crawlerd.plugins.protocols.cookies import CookieJar
from crawlerd.plugins.setup import protocols_by_scheme
from crawlerd.plugins.urls.parts import host_of
from crawlerd.plugins.urls.rules import UrlRules
from crawlerd.store.crawldb import Host
from crawlerd.store.segments import restore_text


class Checker:
    """Owns a client, a parse worker and a renderer of its own, for one call of `check`. For the event loop only."""

    def __init__(self, context: Context) -> None:
        self._context = context
        protocols = protocols_by_scheme(context)
        commit_buffer = CommitBuffer()  # Nothing ever takes from it.
        self._rules = UrlRules(context, protocols)
        self._grants: set[str] = set()
        self._queues = HostQueues(context.settings, context.now, after_crash=False)
        self._client = PoliteClient(context, protocols, self._grants, self._queues, commit_buffer)
        requester = Requester(context, self._client, self._queues, commit_buffer, _no_stored_host)
        self._pool = ParsePool(context, protocols, commit_buffer.add_visit, PAGE_HOOK)
        self._pool.size = 1
        logins = logins_by_origin(context, requester, self._pool.process)
        self._visitor = Visitor(context, requester, self._pool.process, self._refusal, logins)
        loader = Loader(context.settings.fetch.max_bytes, self._client.slots, self._visitor)
        self._renderer = Renderer(
            context, self._queues, loader, self._pool, commit_buffer.add_visit, banned=lambda url: None
        )

    async def check(self, text: str, datum: CrawlDatum) -> tuple[Outcome, Parse]:
        """Follows redirects. Raises CrawlerdError, with the reason, unless it ends at a page."""
        try:
            url = admit_seed(self._rules, text)
        except ValueError as error:
            raise UsageError(f"cannot fetch that URL: {error}") from None
        self._grants.update(grants_of(url))
        self._client.unpaused.set()
        workers = asyncio.create_task(self._pool.run())
        try:
            for hops in range(MAX_HOPS + 1):
                request, response, elapsed_s = await self._fetch(url, datum, is_named=not hops)
                task = ParseTask(url, datum, self._context.now(), elapsed_s, response)
                plain = await report_from(self._pool, workers, task)
                report = await self._render(plain, request.cookies)
                if report.parse is not None:
                    restore_text(report.parse, report.parse_text)
                    return report.outcome, report.parse
                if not report.outcome.location:
                    raise CrawlerdError(f"{url}: {report.outcome.reason}")
                url = report.outcome.location
            raise CrawlerdError(f"{url}: more than {MAX_HOPS} redirects in a row")
        except (FetchError, Refused) as error:
            raise CrawlerdError(f"{url}: {error}") from None
        finally:
            workers.cancel()
            await asyncio.wait([workers])
            await self._renderer.close()
            await self._client.close()

    async def _render(self, plain: VisitReport, cookies: CookieJar | None) -> VisitReport:
        if plain.unfinished is None:
            return unrendered(plain)
        report = await self._renderer.render(plain.unfinished, plain, cookies)
        if report.parse is not None and report.outcome.cause is Reason.NOT_RENDERED:
            report.parse.note = report.outcome.reason
        return report

    async def _refusal(self, url: str) -> str | None:
        return self._rules.refusal(url, seed=True)

    async def _fetch(self, url: str, datum: CrawlDatum, is_named: bool) -> Exchange:
        if reason := await self._refusal(url):
            raise CrawlerdError(f"{url}: {reason}")
        max_bytes = self._context.settings.fetch.max_bytes
        request = Request(url, (), max_bytes, unwanted=Parsers(self._context).unwanted)
        async with self._client.slots.slot() as slot:
            terms = Terms(slot, self._queues.host(host_of(url)), is_named, first_attempt=True)
            exchange, rejection = await self._visitor.get(request, terms, datum)
        if rejection is not None:
            raise CrawlerdError(f"{url}: {rejection.reason}")
        return exchange


async def _no_stored_host(name: str) -> Host:
    return Host()
