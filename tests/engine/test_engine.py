import pytest

from crawlerd.engine.background import Background
from crawlerd.engine.stats import Gauge
from crawlerd.model.records import Seed
from crawlerd.operations.table import Freegen
from tests.support.harness import eventually
from tests.support.web import Reply, gaps


@pytest.mark.parametrize("jump_days", [-400, 400])
@pytest.mark.slow
async def test_a_clock_that_jumps_neither_breaks_politeness_nor_stalls(crawler, site, jump_days):
    def fail_and_jump(seen):
        crawler.clock.advance(jump_days * 86_400)
        return Reply("<p>jumped")

    crawler.settings["fetch.delay_s"] = 0.1
    site.add("/flaky", Reply(status=500), Reply("<p>recovered"))
    site.add("/jump", Reply("<a href=/later>x</a>", delay_s=0.4))
    site.add("/later", fail_and_jump, Reply("<p>jumped"))
    async with crawler.running(site.url("/flaky") + "\tnutch.score=2", site.url("/jump")):
        await eventually(lambda: len(crawler.found("recovered OR jumped")) == 2)
    assert min(gaps(site)) >= 0.1


async def test_a_page_budget_goes_to_the_best_hosts(crawler, web):
    crawler.settings["fetch.delay_s"] = 0.02
    sites = [web.site() for _ in range(6)]
    await crawler.crawl(
        *(
            f"{site.add_page(f'/{n}')}\tnutch.score={4**rank}"
            for rank, site in enumerate(sites)
            for n in range(10)
        ),
        max_pages=12,
    )
    assert sum(len(site.paths()) for site in sites[-2:]) >= 10


async def test_when_two_stages_fail_at_once_neither_error_is_lost(crawler, monkeypatch, caplog):
    def failing_with(error):
        async def fail(self):
            raise error

        return fail

    monkeypatch.setattr(Background, "invert_links", failing_with(RuntimeError("the first cause")))
    monkeypatch.setattr(Gauge, "run", failing_with(KeyError("the second cause")))
    with pytest.raises(RuntimeError, match="the first cause"):
        await crawler.crawl()
    assert "KeyError: 'the second cause'" in caplog.text


async def test_freegen_reaches_a_url_that_is_leased_to_a_host_which_is_passed_over(crawler, web, monkeypatch):
    monkeypatch.setattr("crawlerd.engine.background.TIDY_GAP_S", 0)
    crawler.settings |= {"fetch.concurrency": 1, "fetch.sitemaps": False}
    busy, other = web.site(), web.site()
    busy.fallback = Reply("<p>A page.", delay_s=0.1)
    seeds = [f"{other.add_page('/good')}\tnutch.score=100", f"{other.add_page('/poor')}\tnutch.score=0.01"]
    async with crawler.running(*seeds, *(busy.url(f"/{n}") for n in range(2000))) as daemon:
        await eventually(lambda: other.paths() and busy.paths())
        await daemon.call(Freegen([Seed(other.url("/poor"))]))
        monkeypatch.setattr("crawlerd.core.fetch.host_queues.PASSED_OVER_S", 0.1)
        await eventually(lambda: "/poor" in other.paths())
    assert len(busy.paths()) < 2000
