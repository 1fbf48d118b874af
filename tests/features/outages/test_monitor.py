import random
from itertools import pairwise

import pytest

from crawlerd.features.outages.tables import LOST, WATCHES
from crawlerd.maintenance.rebuild import rebuild_crawldb
from crawlerd.model.records import Slot, Status
from crawlerd.operations.table import ExportPages, GetExportCursor, GetReport
from crawlerd.plugins.urls.bans import Ban
from tests.features.outages.sites import (
    BAD_HOURS,
    HOME,
    MENU,
    NOINDEX,
    URLS,
    crawled,
    outages,
    page,
    prose,
    store_problems,
    texts,
    wait,
)
from tests.support.harness import DAY_S, eventually
from tests.support.web import Reply, html, redirect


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


def test_an_outage_ends_though_the_site_fails_again_at_the_start_of_each_minute(sim):
    crawled(sim)
    good = sim.pages
    sim.pages = bad = {url: BAD_HOURS["404"](url) for url in good}
    sim.recrawl(8)
    assert len(outages(sim)) == 1
    for second in range(5, 600, 5):
        sim.pages = bad if second % 60 < 10 else good
        wait(sim, 5)
    assert outages(sim) == []


@pytest.mark.parametrize("bad_hour", ["404", "sign in within the menu", "moved to one page"])
def test_an_outage_is_noticed_when_only_one_page_is_due(sim, bad_hour):
    before = crawled(sim)
    sim.pages = {url: BAD_HOURS[bad_hour](url) for url in URLS}
    sim.visit(URLS[7])
    assert len([url for url in sim.crawl() if url in URLS]) == 20
    assert texts(sim) == before
    assert len(outages(sim)) == 1


@pytest.mark.parametrize("bad_hour", ["404", "not found", "sign in within the menu", "moved to one page"])
def test_one_pages_removal_takes_effect_at_once_for_five_more_requests(sim, bad_hour):
    before = crawled(sim)
    sim.pages[URLS[7]] = BAD_HOURS[bad_hour](URLS[7])
    sim.visit(URLS[7])
    assert len([url for url in sim.crawl() if url in URLS]) == 5
    assert texts(sim).get(URLS[7]) != before.pop(URLS[7])
    assert before.items() <= texts(sim).items()
    assert outages(sim) == []


@pytest.mark.parametrize("removed", [URLS[1:9], URLS[9:]], ids=["first", "last"])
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
    secure = {url.replace("http:", "https:"): page(url) for url in URLS}
    sim.pages = secure | {url: change(url) for url in URLS}
    requested = sim.recrawl(8)
    assert not texts(sim).items() & before.items()
    assert outages(sim) == []
    assert len([url for url in requested if url in URLS]) <= 2 * len(URLS) + 4


def test_pages_may_all_shrink_to_a_few_words_of_their_own(sim):
    sim.open().pages = {url: page(url, prose(url, 150)) for url in URLS}
    sim.inject(*URLS)
    sim.crawl()
    sim.pages = {url: page(url, prose(url + "new", 10)) for url in URLS}
    sim.recrawl()
    assert outages(sim) == []
    assert all(prose(url + "new", 10) in texts(sim)[url] for url in URLS)


@pytest.mark.parametrize("redirects", [False, True], ids=["missing", "redirects"])
@pytest.mark.parametrize("new_path", ["notes/", "article?id="])
def test_a_site_may_rename_all_its_paths(sim, new_path, redirects):
    crawled(sim)
    moved = {url: url.replace("wiki/", new_path) for url in URLS[1:]}
    sim.pages = {new: sim.pages[old] for old, new in moved.items()}
    if redirects:
        sim.pages |= {old: redirect(new) for old, new in moved.items()}
    sim.add_page(HOME, f"{MENU} {prose(HOME)}", links=[] if redirects else moved.values())
    sim.recrawl(8)
    assert outages(sim) == []
    assert texts(sim).keys() == {HOME, *moved.values()}
    assert store_problems(sim) == []


def test_one_deleted_page_is_no_outage_when_two_origins_serve_the_same_pages(sim):
    copies = {url.replace("a.test", "b.test"): url for url in URLS}
    sim.open().pages = {url: page(url) for url in URLS} | {copy: page(url) for copy, url in copies.items()}
    sim.inject(*sim.pages)
    sim.crawl()
    del sim.pages[URLS[3]], sim.pages[URLS[3].replace("a.test", "b.test")]
    sim.recrawl()
    assert outages(sim) == []
    assert texts(sim).keys() == set(URLS) - {URLS[3]}


def test_a_page_that_is_rewritten_under_its_title_shows_that_the_others_are_gone(sim):
    crawled(sim, URLS[:3])
    sim.pages = {
        HOME: page(HOME, "We have closed the wiki, and we thank all those who wrote for it over the years.")
    }
    sim.recrawl(8)
    assert list(texts(sim)) == [HOME]


def test_a_few_pages_that_redirect_to_the_front_page_hold_up_no_other_change(sim):
    urls = [HOME, *(f"{HOME}page-{number}" for number in range(46))]
    crawled(sim, urls)
    sim.pages |= dict.fromkeys(urls[1:7], redirect(HOME))
    del sim.pages[urls[10]]
    sim.pages[f"{HOME}new"] = sim.pages[urls[11]]
    sim.pages[urls[11]] = redirect(f"{HOME}new")
    sim.pages[urls[12]] = page(urls[12], prose("edited"))
    sim.recrawl(8)
    assert outages(sim) == []
    assert texts(sim).keys() == {url for url, reply in sim.pages.items() if reply.status == 200}
    assert prose("edited") in texts(sim)[urls[12]]


@pytest.mark.parametrize("menu", ["<nav>{}</nav><main>", "<main><p>{}</p>"], ids=["landmark", "plain"])
def test_pages_that_keep_only_their_title_and_menu_are_an_outage(sim, menu):
    def layout(url, body):
        title = prose(url + "title", 3)
        return Reply(
            f"<title>{title}</title>{menu.format(prose('menu', 90))}<h1>{title}</h1><p>{body}</main>"
        )

    sim.open().pages = {url: layout(url, prose(url)) for url in URLS}
    sim.inject(*URLS)
    sim.crawl()
    before = texts(sim)
    sim.pages = {url: layout(url, "") for url in URLS}
    sim.recrawl()
    assert texts(sim) == before
    assert "lost their text" in outages(sim)[0]["reason"]
    (lack,) = GetReport().run(sim.reads).problems
    assert lack.count == len(URLS)
    assert "outage" in lack.reason


@pytest.mark.parametrize(("pages", "files"), [(21, 1), (2, 1), (5, 40)])
def test_static_files_that_still_answer_do_not_hide_an_outage(sim, pages, files):
    static = [f"{HOME}files/{number}.txt" for number in range(files)]
    before = crawled(sim, URLS[:pages] + static)
    sim.pages = {url: sim.pages[url] for url in static}
    sim.recrawl(8)
    assert texts(sim) == before
    assert len(outages(sim)) == 1


def test_a_front_page_that_still_answers_does_not_hide_an_outage(sim):
    before = crawled(sim)
    sim.pages = {HOME: sim.pages[HOME]}
    sim.recrawl(8)
    assert texts(sim) == before


def test_new_pages_and_edits_arrive_while_most_of_a_site_is_held(sim):
    crawled(sim)
    new = f"{HOME}new"
    sim.pages = {new: page(new)}
    sim.add_page(HOME, f"{prose(HOME)} and more", links=[new])
    sim.recrawl(8)
    assert len(outages(sim)) == 1
    assert new in texts(sim)
    assert "and more" in texts(sim)[HOME]


@pytest.mark.slow
def test_a_large_sites_sample_is_not_taken_from_around_the_loss(sim):
    urls = [f"{HOME}{'a' if number < 1100 else 'b'}/{number}" for number in range(3300)]
    sim.open().pages = {url: Reply(html(url)) for url in urls}
    sim.inject(*urls)
    sim.visit(*urls)
    sim.pages = {url: sim.pages[url] for url in urls[1100:]}
    sim.visit(urls[0])
    assert len(sim.crawl()) < 60
    assert sim.datum(urls[0]).status is Status.GONE


def test_an_outage_that_ends_before_the_sample_loses_nothing(sim):
    before = crawled(sim)
    cursor = GetExportCursor().run(sim.reads)
    good, sim.pages = sim.pages, {}
    sim.visit(*URLS[:10])
    sim.pages = good
    sim.crawl()
    assert texts(sim) == before
    assert ExportPages(since=cursor).run(sim.reads).rows == []


@pytest.mark.parametrize("is_back", [True, False])
def test_a_site_that_format_2_was_watching_is_fetched_again(sim, is_back):
    before = crawled(sim)
    good, sim.pages = sim.pages, {}
    sim.recrawl(8)
    level = sim.store.crawldb.level
    for key in rows_that_name(sim, "a.test"):
        level.delete(key)
    level.put(b"Whttp://a.test", b"")
    sim.reducer.meta.format = 2
    sim.reducer.commit()
    sim.pages = good if is_back else {}
    assert set(sim.open().crawl()) == set(URLS)
    assert texts(sim) == before
    assert len(outages(sim)) == (0 if is_back else 1)


def test_pages_of_figures_may_all_change_and_are_still_guarded(sim):
    def figures(url, day):
        return Reply(html(" ".join(map(str, random.Random(f"{url} {day}").sample(range(1000, 9999), 30)))))

    crawled(sim, URLS[:5])
    for day in range(2):
        sim.pages = {url: figures(url, day) for url in URLS[:5]}
        requested = sim.recrawl(8)
    assert len(requested) == 5
    before = texts(sim)
    sim.pages = dict.fromkeys(URLS, Reply(html("Back soon")))
    sim.recrawl(8)
    assert texts(sim) == before


def test_an_edit_needs_no_sample(sim):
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
    gaps = [later - earlier for earlier, later in pairwise([0, *looked_at])]
    assert len(gaps) >= 5
    assert all(2**number / 2 <= gap <= 2**number for number, gap in enumerate(gaps))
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


def test_a_sign_in_page_that_redirects_lead_to_does_not_hide_the_outage(sim):
    crawled(sim)
    sim.pages = {url: redirect(f"{HOME}login?next={url}", 302) for url in URLS}
    sim.fallback = lambda url: Reply(html("Please sign in"))
    sim.recrawl(8)
    assert len(outages(sim)) == 1


@pytest.mark.parametrize(("urls", "kept"), [(URLS, URLS[:12]), ([HOME], [])], ids=["section", "one page"])
def test_a_loss_that_is_believed_gets_a_second_look(sim, urls, kept):
    before = crawled(sim, urls)
    good = sim.pages
    sim.pages = {url: good[url] for url in kept}
    sim.recrawl(8)
    assert texts(sim).keys() == set(kept)
    assert sim.open().crawl() == []
    assert [minute for minute in range(1, 20) if wait(sim, 60)] == [5]
    sim.pages = good
    wait(sim, 3600)
    assert texts(sim) == before


def test_restarts_do_not_widen_the_gaps_between_looks(sim):
    crawled(sim)
    sim.pages = {}
    sim.recrawl(8)
    for _ in range(5):
        assert len(sim.open().crawl()) == 4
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


def rows_that_name(sim, text):
    tables = (WATCHES.prefix, LOST.prefix)
    rows = (row for prefix in tables for row in sim.store.crawldb.level.iterator(prefix=prefix))
    return [key for key, value in rows if text.encode() in key + value]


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
    assert not rows_that_name(sim, URLS[1])


def test_a_purge_leaves_no_url_in_a_watch(sim):
    crawled(sim)
    sim.pages = {}
    sim.recrawl(8)
    sim.ban(Ban("host", "a.test", erases=True))
    sim.settle()
    assert not rows_that_name(sim, HOME)
    assert wait(sim, 61) == []
    assert not rows_that_name(sim, "a.test")


@pytest.mark.slow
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
