import itertools
import random

import pytest

from crawlerd.admin.rebuild import rebuild_crawldb
from crawlerd.model import Slot, Status
from crawlerd.operations.table import ExportPages, GetExportCursor
from crawlerd.urls.bans import Ban
from tests.support.harness import DAY_S, eventually
from tests.support.web import Reply, html, redirect

HOME = "http://a.test/"
URLS = [HOME] + [f"{HOME}wiki/topic-{name}" for name in map("".join, itertools.product("abcde", "wxyz"))]
MENU = " ".join(f"menu{letter}{other}" for letter, other in itertools.product("abcdefghijkl", repeat=2))
NOINDEX = '<meta name="robots" content="noindex">'


def prose(seed, words=40):
    dice = random.Random(seed)
    return " ".join("".join(dice.choices("abcdefghijklmnop", k=7)) for _ in range(words))


def page(url, text=None, head=""):
    return Reply(html(f"{MENU} {text or prose(url)}", title=url.rpartition("/")[2], head=head))


BAD_HOURS = {
    "404": lambda url: Reply(status=404),
    "410": lambda url: Reply(status=410),
    "not found": lambda url: Reply(html("Not found")),
    "blank": lambda url: Reply(""),
    "echoes the path": lambda url: Reply(html(f"Sorry, {url.removeprefix(HOME[:-1])} is not here")),
    "has a request id": lambda url: Reply(html(f"Back soon. Request {abs(hash(url)):x} at 10:{len(url)}")),
    "sign in within the menu": lambda url: page(url, "Permission denied. Please sign in.", NOINDEX),
    "two pages by turns": lambda url: Reply(html("Bitte anmelden" if url[-1] in "wy" else "Please sign in")),
    "moved to one page": lambda url: redirect(f"{HOME}maintenance?from={url}"),
    "keeps its title": lambda url: Reply(
        html(f"{prose(url, 6)} Please sign in", title=url[-2:], head=NOINDEX)
    ),
    "suggests pages": lambda url: Reply(html(f"Try {prose(url * 2, 30)}", title="Not found")),
    "has long terms": lambda url: Reply(html(prose("terms", 300), title="Sign in")),
    "404 or a page": lambda url: Reply(status=404) if url[-1] in "wy" else Reply(html("Back soon")),
}


def crawled(sim, urls=URLS):
    sim.open(schedule__mode="fixed")
    sim.pages = {url: page(url) for url in urls}
    sim.inject(*urls)
    sim.crawl()
    return texts(sim)


def texts(sim):
    return {url: doc["content"] for url, doc in sim.docs.items()}


def outages(sim):
    return sim.reads.status()["outages"]


def store_problems(sim):
    # `sim.docs` plays the index.
    return [problem for problem in sim.problems() if not problem.startswith("index")]


def wait(sim, seconds):
    sim.time_s += seconds
    return sim.crawl()


@pytest.mark.parametrize("size", [2, 4, len(URLS)])
@pytest.mark.parametrize("bad_hour", BAD_HOURS)
def test_a_bad_hour_costs_no_document_and_exports_nothing(sim, bad_hour, size):
    if size == 2 and bad_hour in ("two pages by turns", "404 or a page"):
        size = 5  # Two pages that each give another answer show no outage.
    before = crawled(sim, URLS[:size])
    cursor = GetExportCursor().run(sim.reads)
    good = sim.pages
    sim.pages = {url: BAD_HOURS[bad_hour](url) for url in good}
    sim.recrawl(8)
    assert texts(sim) == before
    assert [outage["host"] for outage in outages(sim)] == ["a.test"]

    sim.pages = good
    assert set(wait(sim, 61)) == set(good)
    assert outages(sim) == []
    assert set(sim.column("status").values()) == {"notmodified"}
    assert ExportPages(since=cursor).run(sim.reads).rows == []
    assert store_problems(sim) == []


@pytest.mark.parametrize("bad_hour", ["404", "sign in within the menu", "moved to one page"])
def test_an_outage_is_noticed_when_only_one_page_is_due(sim, bad_hour):
    before = crawled(sim)
    sim.pages = {url: BAD_HOURS[bad_hour](url) for url in URLS}
    sim.visit(URLS[7])
    assert len(sim.crawl()) == 4
    assert texts(sim) == before
    assert len(outages(sim)) == 1


@pytest.mark.parametrize("bad_hour", ["404", "not found", "sign in within the menu", "moved to one page"])
def test_one_pages_removal_takes_effect_at_once_for_one_more_request(sim, bad_hour):
    before = crawled(sim)
    sim.pages[URLS[7]] = BAD_HOURS[bad_hour](URLS[7])
    sim.visit(URLS[7])
    assert len([url for url in sim.crawl() if url in URLS]) == 1
    assert texts(sim).get(URLS[7]) != before.pop(URLS[7])
    assert before.items() <= texts(sim).items()
    assert outages(sim) == []


@pytest.mark.parametrize("removed", [URLS[1:9], URLS[9:], URLS[1:]], ids=["first", "last", "all but one"])
def test_the_removal_of_a_section_takes_effect_at_once(sim, removed):
    crawled(sim)
    for url in removed:
        del sim.pages[url]
    sim.recrawl(8)
    assert texts(sim).keys() == sim.pages.keys()
    assert outages(sim) == []


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda url: page(url, prose(url + "new")), id="rewritten"),
        pytest.param(lambda url: Reply(html(f"A new menu {prose(url)}")), id="redesigned"),
        pytest.param(lambda url: redirect(url.replace("http:", "https:")), id="moved"),
    ],
)
def test_a_site_may_change_every_page(sim, change):
    before = crawled(sim)
    sim.pages = {url: change(url) for url in URLS}
    requested = sim.recrawl(8)
    assert not texts(sim).items() & before.items()
    assert outages(sim) == []
    assert len([url for url in requested if url in URLS]) <= len(URLS) + 1


def test_a_page_that_is_rewritten_under_its_title_shows_that_the_others_are_gone(sim):
    crawled(sim, URLS[:3])
    sim.pages = {HOME: page(HOME, "We have closed the wiki.")}
    sim.recrawl(8)
    assert list(texts(sim)) == [HOME]


def test_an_edit_needs_no_witness(sim):
    crawled(sim)
    sim.pages[URLS[3]] = page(URLS[3], prose(URLS[3], 38) + " and two other words at 10:15")
    sim.visit(URLS[3])
    assert sim.crawl() == []
    assert "two other words" in texts(sim)[URLS[3]]


def test_a_sign_in_that_leaves_a_few_pages_open_is_an_outage_too(sim):
    before = crawled(sim)
    for url in URLS[2:-1]:
        sim.pages[url] = BAD_HOURS["sign in within the menu"](url)
    sim.recrawl(8)
    wait(sim, 3600)
    assert texts(sim) == before
    assert len(outages(sim)) == 1


@pytest.mark.parametrize("bad_hour", ["404", "not found", "sign in within the menu"])
def test_the_grace_period_ends_and_the_pages_still_come_back(sim, bad_hour):
    before = crawled(sim)
    good = sim.pages
    sim.pages = {url: BAD_HOURS[bad_hour](url) for url in URLS}
    for days in (8, 2, 2, 2):
        sim.recrawl(days)
        assert texts(sim) == before
    sim.recrawl(2)
    assert not texts(sim).items() & before.items()
    sim.pages = good
    wait(sim, DAY_S)
    assert texts(sim) == before


def test_noindex_is_obeyed_at_once_and_looked_at_again_at_doubling_intervals(sim):
    before = crawled(sim)
    good = sim.pages
    sim.pages = {url: page(url, head=NOINDEX) for url in URLS}
    sim.recrawl(8)
    assert texts(sim) == {}
    assert "noindex" in outages(sim)[0]["reason"]
    looked_at = [minute for minute in range(1, 32) if wait(sim, 60)]
    assert looked_at == [1, 3, 7, 15, 31]
    sim.pages = good
    wait(sim, 32 * 60)
    assert texts(sim) == before


@pytest.mark.parametrize("bad_hour", ["404", "not found", "moved to one page"])
def test_a_url_that_is_first_fetched_during_an_outage_is_not_lost(sim, bad_hour):
    before = crawled(sim)
    late = f"{HOME}wiki/late"
    good = sim.pages | {late: page(late)}
    sim.pages = {url: BAD_HOURS[bad_hour](url) for url in good}
    sim.recrawl(8)
    sim.inject(late)
    sim.crawl()
    assert texts(sim) == before
    sim.pages = good
    wait(sim, 61)
    assert texts(sim).keys() == good.keys()


def test_an_answer_that_was_held_before_a_stop_is_not_believed_after_it(sim):
    before = crawled(sim)
    good = sim.pages
    sim.pages = {}
    sim.visit(URLS[3], URLS[4])
    sim.pages = good
    sim.time_s += 5
    sim.open().crawl()
    assert texts(sim) == before


def test_a_held_answer_survives_compaction(sim):
    crawled(sim)
    sim.pages[URLS[2]] = page(URLS[2], prose(URLS[2]) + " and more")
    sim.recrawl(8)
    sim.pages[URLS[3]] = page(URLS[3], "something else entirely")
    sim.visit(URLS[3])
    sim.compact()
    sim.crawl()
    assert "something else" in texts(sim)[URLS[3]]
    assert store_problems(sim) == []


@pytest.mark.parametrize("bad_hour", ["404", "not found"])
def test_compaction_and_a_rebuild_keep_both_a_removal_and_an_outage(sim, bad_hour):
    crawled(sim)
    del sim.pages[URLS[5]]
    sim.recrawl(8)
    before = texts(sim)
    sim.pages = {url: BAD_HOURS[bad_hour](url) for url in URLS if url != URLS[5]}
    sim.recrawl(8)
    sim.compact()
    sim.close()
    rebuild_crawldb(sim.context, lambda text: None)
    sim.open().crawl()
    assert texts(sim) == before
    assert sim.datum(URLS[5]).status is Status.GONE


@pytest.mark.parametrize("first", ["404", "not found"])
@pytest.mark.parametrize("second", ["sign in within the menu", "moved to one page", "has long terms"])
def test_an_outage_may_change_its_form(sim, first, second):
    before = crawled(sim)
    good = sim.pages
    for bad_hour in (first, second):
        sim.pages = {url: BAD_HOURS[bad_hour](url) for url in good}
        sim.recrawl(8 if bad_hour == first else 1)
        assert texts(sim) == before
        assert len(outages(sim)) == 1
    sim.pages = good
    wait(sim, 3600)
    assert outages(sim) == []


def test_a_site_may_come_back_rewritten(sim):
    crawled(sim)
    sim.pages = {}
    sim.recrawl(8)
    sim.pages = {url: page(url, prose(url + "new")) for url in URLS}
    wait(sim, 61)
    assert outages(sim) == []
    assert all(prose(url + "new") in texts(sim)[url] for url in URLS)


def test_a_sign_in_page_that_redirects_lead_to_is_no_witness(sim):
    crawled(sim)
    sim.pages = {url: redirect(f"{HOME}login?next={url}", 302) for url in URLS}
    sim.fallback = lambda url: Reply(html("Please sign in"))
    sim.recrawl(8)
    assert len(outages(sim)) == 1


@pytest.mark.parametrize(("urls", "kept"), [(URLS, [HOME]), ([HOME], [])], ids=["front page", "one page"])
def test_a_loss_that_is_believed_gets_a_second_look(sim, urls, kept):
    before = crawled(sim, urls)
    good = sim.pages
    sim.pages = {url: good[url] for url in kept}
    sim.recrawl(8)
    assert list(texts(sim)) == kept
    assert sim.open().crawl() == []
    assert [minute for minute in range(1, 20) if wait(sim, 60)] == [1, 4, 16]
    sim.pages = good
    wait(sim, 3600)
    assert texts(sim) == before


def test_restarts_do_not_widen_the_gaps_between_looks(sim):
    crawled(sim)
    sim.pages = {}
    sim.recrawl(8)
    for _ in range(5):
        assert len(sim.open().crawl()) == 1
    assert [minute for minute in range(1, 8) if wait(sim, 60)] == [1, 3, 7]


def test_a_url_may_be_excluded_while_it_is_in_flight_during_an_outage(sim):
    crawled(sim)
    sim.pages = {url: BAD_HOURS["not found"](url) for url in URLS}
    sim.recrawl(8)
    sim.time_s += 7200
    sim.tend()
    (lease,) = sim.take(("a.test", Slot.RECRAWL))
    sim.ban(Ban("url", lease.url))
    sim.tend()
    sim.commit([lease])
    assert sim.datum(lease.url).slot is Slot.REFUSED


@pytest.mark.parametrize("bad_hour", ["404", "not found"])
def test_the_purge_of_one_page_does_not_end_an_outage(sim, bad_hour):
    before = crawled(sim)
    sim.pages = {url: BAD_HOURS[bad_hour](url) for url in URLS}
    sim.recrawl(8)
    sim.ban(Ban("url", URLS[1], erases=True))
    sim.recrawl(1)
    del before[URLS[1]]
    assert texts(sim) == before
    assert len(outages(sim)) == 1
    assert not any(URLS[1].encode() in value for _, value in sim.store.crawldb.level.iterator(prefix=b"W"))


def test_a_purge_leaves_no_url_in_a_watch(sim):
    crawled(sim)
    sim.pages = {}
    sim.recrawl(8)
    sim.ban(Ban("host", "a.test", erases=True))
    sim.settle()
    assert not [value for _, value in sim.store.crawldb.level.iterator(prefix=b"W")]


async def test_a_ban_on_everything_is_obeyed_and_its_end_is_noticed_by_the_running_daemon(crawler, site):
    site.add_graph(dict.fromkeys("abcdefg", "abcdefg"))
    await crawler.crawl(site.url("/a"))
    site.robots("User-agent: *\nDisallow: /")
    summary = await crawler.recrawl(8)
    assert crawler.found("page") == []
    assert [outage["origin"] for outage in summary["outages"]] == [site.origin]

    asked = len(site.log)
    async with crawler.running() as daemon:
        await eventually(lambda: len(site.log) > asked and daemon.tally.results)
        assert "robots.txt" in (await daemon.status())["outages"][0]["reason"]
        site.robots("")
        crawler.clock.advance(121)
        await eventually(lambda: daemon.tally.pages == 7)
    assert len(crawler.found("page")) == 7
