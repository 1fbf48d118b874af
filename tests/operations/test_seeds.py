import pytest

from crawlerd.engine.mode import Mode
from crawlerd.model.errors import CrawlerdError
from crawlerd.model.records import Seed
from crawlerd.operations.seeding import inject_sources
from crawlerd.operations.seeds import put_named_first, remove_seeds
from crawlerd.operations.table import Inject, RemoveSeeds
from tests.support.web import chain_of, redirect


async def run_first(crawler, task, mode=Mode.MAINTAIN, max_pages=None):
    daemon = crawler.daemon(mode, max_pages)
    await daemon.run(lambda: task(daemon.call))


async def remove(crawler, *urls):
    await run_first(crawler, lambda call: remove_seeds(call, urls))


def home_of(site, pages, **reply):
    """A seed that moves to a site's root takes in the whole site."""
    links = [site.add_page(f"/{n}", **reply) for n in range(1, pages)]
    return site.add_page("/", links=links, **reply)


def hosts_found(crawler):
    return {url.split("/")[2].split(":")[0] for url in crawler.found("page")}


@pytest.mark.parametrize("shards", [1, 2])
@pytest.mark.slow
async def test_what_only_a_removed_seed_kept_in_scope_leaves_for_good(crawler, web, shards):
    crawler.shards = shards
    alone, shared, old, new = (web.site() for _ in range(4))
    crawler.settings["fetch.allow_networks"] = ["127.0.0.0/8"]
    old.add("/", redirect(home_of(new, 2)))
    chain_of(shared, 2)
    await crawler.crawl(chain_of(alone, 2), shared.url("/0"), shared.url("/1"), old.url("/"))
    assert hosts_found(crawler) == {alone.address, shared.address, new.address}

    await remove(crawler, alone.url("/0"), shared.url("/0"), old.url("/"))

    assert len(crawler.found("page")) == 2 and hosts_found(crawler) == {shared.address}
    assert [row["url"] for row in crawler.json("seeds")] == [shared.url("/1")]
    crawler.cli("compact")
    crawler.cli("rebuild", "crawldb")
    asked = len(alone.log) + len(new.log) + len(old.log)
    await crawler.recrawl()
    assert len(alone.log) + len(new.log) + len(old.log) == asked
    assert hosts_found(crawler) == {shared.address}
    assert [row["url"] for row in crawler.json("seeds")] == [shared.url("/1")]
    crawler.cli("verify")


async def test_a_seed_that_is_injected_again_brings_its_pages_back(crawler, web):
    crawler.settings["fetch.allow_networks"] = ["127.0.0.0/8"]
    old, twin, new = (web.site() for _ in range(3))
    seeds = [site.add("/", redirect(home_of(new, 2))) for site in (old, twin)]
    await crawler.crawl(*seeds)

    await remove(crawler, seeds[0])
    assert len(crawler.found("page")) == 2  # The other seed has moved to the same place.
    assert "Removed 1 seed" in crawler.cli("seeds", "--remove", seeds[1]).stdout
    assert crawler.found("page") == []

    await crawler.crawl(seeds[0])
    assert len(crawler.found("page")) == 2
    assert sorted(new.paths()) == ["/", "/1"]


async def test_removing_what_is_no_seed_changes_nothing(crawler, site):
    await crawler.crawl(chain_of(site, 2))
    with pytest.raises(CrawlerdError, match="/1 is not a seed"):
        await remove(crawler, site.url("/0"), site.url("/1"))
    assert len(crawler.found("page")) == 2


async def test_a_seed_that_comes_during_a_removal_keeps_its_site(crawler, site):
    await crawler.crawl(chain_of(site, 3))

    async def task(call):
        async def call_with_a_race(operation):
            if isinstance(operation, RemoveSeeds):
                await call(Inject([Seed(site.url("/1"))]))
            return await call(operation)

        await remove_seeds(call_with_a_race, [site.url("/0")])

    await run_first(crawler, task)
    assert len(crawler.found("page")) == 3


@pytest.mark.parametrize(
    ("second_site", "shards"), [("another host", 1), ("another port", 1), ("moved", 1), ("moved", 3)]
)
async def test_the_named_site_gets_the_budget_first_and_the_others_get_the_rest(
    crawler, web, second_site, shards
):
    crawler.shards = shards
    crawler.settings["fetch.allow_networks"] = ["127.0.0.0/8"]
    first = web.site()
    await crawler.crawl(chain_of(first, 20), max_pages=2)
    second = web.site(address=first.address if second_site == "another port" else None)
    seed = home_of(second, 5, delay_s=0.02)
    budget = 7
    if second_site == "moved":
        seed = web.site().add("/", redirect(seed))
        budget += 1
    first.log.clear()

    async def task(call):
        await inject_sources([seed], "keep", call, print)
        await put_named_first(call, [seed], has_budget=True)

    await run_first(crawler, task, Mode.CRAWL, budget)

    assert (len(second.paths()), len(first.paths())) == (5, 2)
    assert max(seen.started for seen in second.log) < min(seen.started for seen in first.log)


@pytest.mark.slow
def test_the_command_says_that_it_joins_a_crawl_and_names_recrawl(crawler, web):
    first, second = web.site(), web.site()
    assert "Joining" not in crawler.cli("crawl", chain_of(first, 8), "--max-pages", 1).stderr
    done = crawler.cli("crawl", chain_of(second, 8), "--max-pages", 6)
    assert f"Joining the crawl in {crawler.directory}, which has 8 URLs" in done.stderr
    assert (len(first.paths()), len(second.paths())) == (1, 6)
    crawler.cli("crawl")
    assert "Nothing was due. `crawlerd recrawl`" in crawler.cli("crawl").stdout
