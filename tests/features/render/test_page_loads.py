"""A page's loads through the real client, with no browser."""

from contextlib import asynccontextmanager

from crawlerd.core.fetch.client import PoliteClient
from crawlerd.core.fetch.commit_buffer import CommitBuffer
from crawlerd.core.fetch.host_queues import HostQueues
from crawlerd.core.fetch.requester import Requester
from crawlerd.core.fetch.visitor import Visitor
from crawlerd.features.render.cache import ResourceCache
from crawlerd.features.render.loader import Loader
from crawlerd.features.render.page_loads import LoadRules, PageLoads
from crawlerd.features.render.wire import Load
from crawlerd.model.records import CrawlDatum
from crawlerd.plugins.loading import Context
from crawlerd.plugins.protocols.addresses import grants_of
from crawlerd.plugins.protocols.robots import Robots
from crawlerd.plugins.setup import protocols_by_scheme
from crawlerd.settings.schema import Fetch, Settings
from crawlerd.store.crawldb import Host
from tests.support.fetching import refuses_nothing
from tests.support.rendering import script


async def no_stored_host(name):
    return Host()


@asynccontextmanager
async def rules_for(site, delay_s):
    context = Context(Settings(fetch=Fetch(delay_s=delay_s)))
    queues = HostQueues(context.settings, context.now, after_crash=False)
    queues.host(site.address).origin(site.origin).robots_fetched(Robots(), "crawlerd", context.now())
    buffer = CommitBuffer()
    client = PoliteClient(context, protocols_by_scheme(context), set(grants_of(site.url())), queues, buffer)
    client.unpaused.set()
    requester = Requester(context, client, queues, buffer, no_stored_host)
    loader = Loader(1000, client.slots, Visitor(context, requester, None, refuses_nothing))
    rules = LoadRules(
        context.settings.render,
        loader,
        ResourceCache(),
        lambda url: None,
        frozenset(),
        lambda url: False,
        context.now,
    )
    try:
        yield rules, queues.host(site.address)
    finally:
        await client.close()


async def test_the_delay_comes_after_the_loads_and_not_between_them(site):
    site.fallback = script("code")
    async with rules_for(site, delay_s=10_000) as (rules, host):
        loads = PageLoads(rules, site.url(), CrawlDatum(), follows_fetch=True)
        for path in ("/a.js", "/b.js"):
            assert (await loads.load(Load("1", site.url(path), {}, is_static=True))).body == b"code"
        assert host.owed_s() > 9000


async def test_a_recrawl_takes_no_script_that_was_cached_before_it_fell_due(site):
    site.add("/app.js", script("old"), script("new"))
    wanted = Load("1", site.url("/app.js"), {}, is_static=True)
    async with rules_for(site, delay_s=0) as (rules, _):
        for _ in range(2):
            assert (await PageLoads(rules, site.url(), CrawlDatum(), True).load(wanted)).body == b"old"
        due = CrawlDatum(fetched_at=1.0, due_at=rules.now())
        for _ in range(2):
            assert (await PageLoads(rules, site.url(), due, True).load(wanted)).body == b"new"
    assert site.paths() == ["/app.js"] * 2


async def test_an_odd_url_is_only_refused(site):
    odd = ["http://./", "http://[", "ftp://a.test/", f"http://{site.address}:0/", "http:///"]
    async with rules_for(site, delay_s=0) as (rules, _):
        loads = PageLoads(rules, site.url(), CrawlDatum(), follows_fetch=True)
        for url in odd:
            assert await loads.load(Load("1", url, {}, is_static=False)) is None
