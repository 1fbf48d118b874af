import pytest

from crawlerd.maintenance.rebuild import rebuild_crawldb
from tests.features.outages.sites import HOME, URLS, outages, prose, store_problems, texts, wait
from tests.support.harness import DAY_S
from tests.support.web import Reply, html, redirect

NEW = "http://b.test/"


def pages_at(root):
    paths = [url.removeprefix(HOME) for url in URLS]
    links = [root + path for path in paths[1:]]
    return {root + path: Reply(html(prose(path), () if path else links, title=path)) for path in paths}


@pytest.fixture
def before(sim):
    sim.open(scope__mode="host", schedule__mode="fixed").pages = pages_at(HOME)
    sim.inject(HOME)
    sim.crawl()
    return texts(sim)


def move(sim, root):
    sim.pages = {url: redirect(url.replace(HOME, root)) for url in URLS} | pages_at(root)


@pytest.mark.parametrize("restarts", [False, True], ids=["one run", "a restart after each request"])
@pytest.mark.parametrize("root", [NEW, f"{NEW}docs/", "https://a.test/"])
def test_search_follows_a_site_that_moves_and_never_lacks_a_page(sim, before, root, restarts):
    move(sim, root)
    sim.time_s += 8 * DAY_S
    while sim.crawl(limit=15 if restarts else 1):
        assert set(texts(sim).values()) == set(before.values())
        if restarts:
            sim.open()
    assert texts(sim).keys() == pages_at(root).keys()
    assert outages(sim) == []
    assert store_problems(sim) == []


def test_one_due_page_is_enough_to_follow_a_move(sim, before):
    move(sim, NEW)
    sim.visit(URLS[5])
    sim.crawl()
    assert texts(sim).keys() == pages_at(NEW).keys()


def test_a_rebuild_keeps_the_new_host_in_scope(sim, before):
    move(sim, NEW)
    sim.recrawl(8)
    sim.close()
    rebuild_crawldb(sim.context, lambda text: None)
    sim.open().pages[NEW] = Reply(html(prose(""), [f"{NEW}later"]))
    sim.add_page(f"{NEW}later")
    sim.recrawl(8)
    assert texts(sim).keys() == {*pages_at(NEW), f"{NEW}later"}


@pytest.mark.parametrize(
    ("target", "answer"),
    [
        pytest.param(lambda url: NEW, None, id="one page"),
        pytest.param(lambda url: f"{NEW}login?next={url}", None, id="sign-in"),
        pytest.param(lambda url: url.replace(HOME, NEW), None, id="parking keeps the path"),
        pytest.param(lambda url: url.replace(HOME, f"{NEW}login/"), None, id="sign-in keeps the path"),
        pytest.param(lambda url: url.replace(HOME, NEW), redirect(f"{NEW}lander"), id="leads on to one page"),
        pytest.param(lambda url: url.replace(HOME, NEW), Reply(status=404), id="new host is not ready"),
        pytest.param(lambda url: url.replace(HOME, NEW), Reply(status=503), id="new host is down"),
    ],
)
def test_redirects_to_another_host_that_lacks_the_pages_are_an_outage(sim, before, target, answer):
    sim.pages = {url: redirect(target(url)) for url in URLS}
    sim.fallback = lambda url: answer or Reply(html(prose("for sale", 200), [f"{NEW}buy"], title="For sale"))
    sim.recrawl(8)
    wait(sim, 3600)
    assert texts(sim) == before
    assert len(outages(sim)) == 1

    sim.close()
    rebuild_crawldb(sim.context, lambda text: None)
    sim.open().crawl()
    assert texts(sim) == before
    for _ in range(4):
        sim.recrawl(8)
    assert texts(sim) == {}
    assert NEW not in sim.reducer.policy.scope


def test_a_seed_that_alone_redirects_elsewhere_does_not_widen_the_scope(sim, before):
    sim.pages |= {HOME: redirect(NEW)} | pages_at(NEW)
    assert NEW not in sim.recrawl(8)
    assert texts(sim).keys() == set(URLS[1:])


@pytest.mark.parametrize("shards", [1, 3])
async def test_the_daemon_follows_a_move(crawler, web, shards):
    crawler.shards = shards
    crawler.settings["fetch.allow_networks"] = ["127.0.0.0/8"]
    old, new = web.site(), web.site()
    for site in (old, new):
        for name in "abcdef":
            site.add_page(f"/{name}", f"walrus {prose(name)}", links=[f"/{other}" for other in "abcdef"])
    await crawler.crawl(old.url("/a"))
    for name in "abcdef":
        old.add(f"/{name}", redirect(new.url(f"/{name}")))
    await crawler.recrawl(8)
    assert len(crawler.found("walrus")) >= 6
    if shards > 1:
        await crawler.recrawl(0.01)
    assert sorted(crawler.found("walrus")) == [new.url(f"/{name}") for name in "abcdef"]
