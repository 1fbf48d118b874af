"""The dashboard, the pages behind it and the terminal all tell the truth about a crawl in trouble."""

import asyncio
import json
from contextlib import asynccontextmanager

import pytest

from crawlerd.daemon.shards.shard import Shard
from crawlerd.operations import browse
from crawlerd.operations.report import NOT_ADMITTED
from crawlerd.operations.table import Explain, GetRecord, GetReport, SteerHost
from crawlerd.store.layout import layout_of
from tests.support.browsing import MARKUP, ask, browser_tab, with_browser
from tests.support.harness import eventually
from tests.support.servers import Solr, running
from tests.support.web import Reply, redirect
from tests.support.wide_web import publish, seeds_of


@pytest.fixture(autouse=True)
def listening(crawler):
    crawler.settings["web.listen"] = "127.0.0.1:0"


@asynccontextmanager
async def dashboard_of(daemon):
    """A tab that must show no error of script or policy, and must fit a phone."""
    async with browser_tab(viewport={"width": 360, "height": 640}) as tab:
        complaints = []
        tab.on("pageerror", lambda error: complaints.append(error))
        tab.on("console", lambda message: "Policy" in message.text and complaints.append(message.text))
        await tab.goto(daemon.web.url + "dashboard")
        yield tab
        assert await tab.evaluate("document.documentElement.scrollWidth") <= 360
        assert complaints == []


async def terminal(crawler, *arguments):
    return await asyncio.to_thread(crawler.cli, *arguments, plain=True)


def dead_site(web):
    site = web.site()
    web.stop(site)
    return site


@with_browser
async def test_hosts_that_are_all_down_and_then_a_daemon_that_is_lost(crawler, web):
    big, small = dead_site(web), dead_site(web)
    seeds = [*(big.url(f"/{number}") for number in range(70)), small.url()]
    async with crawler.running(*seeds) as daemon, dashboard_of(daemon) as tab:
        await tab.locator("#figure-failing b", has_text="71").wait_for()
        await tab.locator("#state.bad", has_text="stalled").wait_for()
        assert await tab.locator("#figure-untried b").inner_text() == "0"
        assert "only failing hosts have work" in await tab.locator("#time-left").inner_text()
        assert "refused" in await tab.locator("#failing li", has_text=big.address).inner_text()
        await tab.locator("#problems li", has_text="Failing").locator("b", has_text="71").wait_for()
        assert "refused" in await tab.locator("#errors li").first.inner_text()

        await tab.locator("#failing").get_by_role("link", name=big.address).click()
        assert "refused" in await tab.locator("#failing").inner_text()
        await tab.get_by_role("link", name="Not fetched").click()
        await tab.locator("#listed").wait_for()
        assert await tab.locator("#listed li").count() == 70
        await tab.locator("#listed li a").last.click()
        assert "refused" in await tab.locator("#verdict").inner_text()

        await tab.get_by_role("link", name="Dashboard").click()
        await tab.locator("#failing li div").first.select_text()
        selected = await tab.evaluate("getSelection().toString()")
        await daemon.set_paused(True)
        await tab.locator("#state", has_text="paused").wait_for()
        assert "refused" in selected
        assert await tab.evaluate("getSelection().toString()") == selected

        daemon.stop()
        await tab.locator("#state.bad", has_text="no answer").wait_for()
        assert await tab.get_by_text("does not answer").is_visible()


@pytest.mark.slow
@pytest.mark.timeout(400)
@with_browser
async def test_an_index_server_that_is_stopped(crawler, site):
    with running(Solr) as solr, solr.new_index():
        crawler.settings |= {"index.writers": ["solr"], "index.solr.url": solr.origin + solr.path}
        async with crawler.running(site.add_page("/")) as daemon, dashboard_of(daemon) as tab:
            await eventually(solr.documents, 100)
            await tab.locator("#state.good", has_text="finished").wait_for()
            solr.kill()
            await daemon.perform("inject", {"seeds": [{"url": site.add_page("/late", "late")}]})
            await tab.locator("#state.warn", has_text="degraded").wait_for()
            assert str(solr.port) in await tab.locator("#writer-solr").inner_text()
            assert "failing" in await tab.locator("#writers").inner_text()


@asynccontextmanager
async def with_shard_down(crawler, web):
    """Yields the daemon, and the hosts of the shard that is still up."""
    crawler.shards = 2
    await crawler.crawl(*seeds_of(publish(web, hosts=7)))
    async with crawler.running() as daemon:
        hosts = [row.host for row in (await daemon.perform("hosts", {})).rows]
        card = layout_of(crawler.directory).folder(crawler.directory, 1) / "SHARD"
        hidden = card.rename(card.with_name("hidden"))
        await daemon.members.all[1].handle.call(Shard.stop)
        await eventually(lambda: "is missing" in (daemon.quick_status()["shards"][1]["trouble"] or ""))
        yield daemon, hosts
        hidden.rename(card)
        await eventually(lambda: daemon.quick_status()["shards"][1]["state"] != "down")


@with_browser
async def test_a_shard_that_is_down(crawler, web):
    async with with_shard_down(crawler, web) as (daemon, hosts), dashboard_of(daemon) as tab:
        assert await tab.locator("#state.warn").inner_text() == "degraded"
        assert "is missing" in await tab.locator("#shard-1").inner_text()
        await tab.get_by_text("the lists leave it out").wait_for()
        await tab.get_by_role("link", name="Hosts", exact=True).click()
        assert "Shard 1 is down" in await tab.get_by_role("alert").inner_text()
        assert await tab.locator("#listed li span a").all_inner_texts() == hosts


@pytest.mark.slow
async def test_status_lists_the_hosts_of_the_shards_that_are_up(crawler, web):
    async with with_shard_down(crawler, web) as (_, hosts):
        done = await terminal(crawler, "status", "--hosts", "--json")
    assert hosts
    assert [json.loads(line)["host"] for line in done.stdout.splitlines()] == hosts
    assert "shard 1 is down" in done.stderr


async def test_the_terminal_says_what_the_page_says(crawler, web):
    dead = dead_site(web)
    async with crawler.running(dead.url("/a"), dead.url("/b")) as daemon:
        await eventually(
            lambda: daemon.quick_status()["failing_urls"] == 2 and daemon.quick_status()["stalled"]
        )
        for command in ("status", "top"):
            said = (await terminal(crawler, command)).stdout
            assert all(words in said for words in ("stalled", "1 host is failing", "no other host has work"))
        status = json.loads((await terminal(crawler, "status", "--json")).stdout)
    assert (status["state"], status["untried_urls"], status["by_status"]) == ("running", 0, {"unfetched": 2})
    assert [(row["host"], row["unfetched"]) for row in status["failing"]] == [(dead.address, 2)]


@pytest.mark.slow
async def test_a_host_that_comes_back_is_failing_no_longer(crawler, web):
    site = dead_site(web)
    async with crawler.running(site.add_page("/")) as daemon:
        await eventually(lambda: daemon.quick_status()["failing_hosts"])
        web.start(site)
        await daemon.perform("recrawl", {})
        await eventually(
            lambda: daemon.quick_status()["pages"] and not daemon.quick_status()["failing_hosts"]
        )
        assert (await ask(daemon, "dashboard")).texts("//*[@id='state']") == ["finished"]


async def test_a_url_on_a_paused_or_failing_host_is_not_waiting_its_turn(crawler, web):
    paused, dead = web.site(), dead_site(web)
    await crawler.crawl(paused.add_page("/", links=["/next"]), max_pages=1)
    await asyncio.to_thread(crawler.cli, "host", paused.address, "--pause")
    async with crawler.running(dead.url()) as daemon:
        await eventually(lambda: daemon.quick_status()["failing_hosts"])
        while not (await daemon.call(GetRecord(dead.url()))).reason:  # The failure is committed with it.
            await asyncio.sleep(0.05)
        await daemon.call(SteerHost(dead.address, delay_s=3600))
        await daemon.perform("inject", {"seeds": [{"url": dead.url("/late")}]})
        assert "its host is paused" in (await daemon.call(Explain(paused.url("/next")))).verdict
        assert "its host has been failing" in (await daemon.call(Explain(dead.url("/late")))).verdict
        kinds = {(lack.host, lack.kind): lack.count for lack in (await daemon.call(GetReport())).problems}
    assert kinds == {(paused.address, "paused"): 1, (dead.address, "failing"): 2}


async def test_explain_agrees_with_the_crawl_about_a_sitemaps_scope(crawler, site):
    crawler.settings["scope.mode"] = "prefix"
    site.robots(f"Sitemap: {site.url('/maps/index.xml')}")
    listing = "<{0}><{1}><loc>{2}</loc></{1}></{0}>".format
    site.add("/maps/index.xml", Reply(listing("sitemapindex", "sitemap", site.url("/maps/1.xml"))))
    site.add("/maps/1.xml", Reply(listing("urlset", "url", site.url("/other"))))
    async with crawler.running(site.add_page("/docs/")) as daemon:
        await eventually(lambda: daemon.quick_status()["pages"] == 3)
        paths = ("/maps/index.xml", "/maps/1.xml", "/other")
        checks = [(await daemon.call(Explain(site.url(path)))).checks[0] for path in paths]
    assert (
        [check.passed for check in checks] == [path in site.paths() for path in paths] == [True, True, False]
    )
    assert "it is a sitemap" in checks[1].detail


async def test_each_count_leads_to_that_many_urls(crawler, web, site, monkeypatch):
    monkeypatch.setattr(browse, "SLICE_RECORDS", 2)
    other = web.site(address=site.address + "0")  # Its name starts like the first's.
    site.add("/old", redirect("/a", 302))
    site.add_page("/a", "same words")
    site.add_page("/b", "same words")
    site.add_page("/", "home", ["/a", "/b", "/old", "/missing", "/lost", "/ads/1"])
    crawler.settings["scope.exclude"] = ["/ads/"]
    await crawler.crawl(site.url(), other.add_page("/", "other", ["/missing"]))
    async with crawler.running() as daemon:
        dashboard = await ask(daemon, "dashboard")
        host = await ask(daemon, "host", name=site.address)
        links = [
            link for page in (dashboard, host) for link in page.values("//a[starts-with(@href, 'urls')][b]")
        ]
        assert len(links) > 12
        assert f"urls?kind={NOT_ADMITTED}" in dashboard.values("//a/@href")
        assert (await ask(daemon, "urls", kind=NOT_ADMITTED)).texts("//li//a") == [site.url("/ads/1")]
        for link in links:
            listed = await ask(daemon, link.get("href"))
            assert len(listed.values("//*[@id='listed']//li")) == int(link.findtext("b")), link.get("href")
        assert "Redirected for now" in dashboard.texts("//*[@id='statuses']")[0]
        assert "redir_temp" not in dashboard.texts("//main")[0]

        moved = await ask(daemon, "page", url=site.url("/old"))
        assert moved.texts("//*[@id='verdict']//a") == [site.url("/a")]
        twins = [await ask(daemon, "page", url=site.url(path)) for path in ("/a", "/b")]
        assert sum(len(page.texts("//*[@id='verdict']//a")) for page in twins) == 1
        sections = twins[0].values("//*[@class='card']/@id")
        assert [name for name in sections if name != "markdown"][:3] == ["verdict", "text", "inlinks"]
        assert twins[1].texts("//*[@id='inlinks']/h2/strong") == ["1"]

        assert (await ask(daemon, "urls", status="odd")).status == 400
        assert (await ask(daemon, "host", name="unknown.test")).status == 404
        odd = await ask(daemon, "urls", kind=MARKUP, host=MARKUP)
        assert not odd.values("//main//script | //main//img")


async def test_payments_are_shown_in_the_units_of_the_score(crawler, site):
    """The linked page is not fetched, so what it was paid is all that it has."""
    await crawler.crawl(site.add_page("/", links=["/a", "/b"]), max_pages=1)
    await asyncio.to_thread(crawler.cli, "host", site.address, "--pause")
    async with crawler.running() as daemon:
        page = await ask(daemon, "page", url=site.url("/a"))
    assert page.texts("//*[@id='payments']/dt") == page.texts("//*[@id='score']/dt") == ["0.75"]


async def test_a_public_page_does_not_give_a_writers_error(crawler, web, site):
    server = dead_site(web)
    crawler.settings |= {
        "index.writers": ["solr"],
        "index.solr.url": server.url("/solr/x"),
        "web.public": True,
    }
    async with crawler.running(site.add_page("/")) as daemon:
        await eventually(lambda: daemon.quick_status()["index"]["solr"]["error"])
        page = await ask(daemon, "dashboard")
    assert page.texts("//*[@id='state']") == ["degraded"]
    assert server.address not in page.text


@pytest.mark.slow
async def test_a_url_that_has_failed_is_not_counted_as_untried_while_it_is_queued_again(crawler, site):
    site.add("/bad", Reply("oops", status=500))
    async with crawler.running(site.add_page("/", links=["/bad"])) as daemon:
        await eventually(lambda: daemon.quick_status()["failing_urls"])
        await daemon.call(SteerHost(site.address, paused=True))
        await daemon.perform("recrawl", {"urls": [site.url("/bad")]})
        await daemon.perform("inject", {"seeds": [{"url": site.url("/new")}]})
        status = daemon.quick_status()
        lists = [(await ask(daemon, "urls", kind=kind)).texts("//li//a") for kind in ("retrying", "untried")]
    assert (status["failing_urls"], status["untried_urls"]) == (1, 1)
    assert lists == [[site.url("/bad")], [site.url("/new")]]
