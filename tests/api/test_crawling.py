import asyncio
import json
import signal
import subprocess
import sys
from contextlib import aclosing
from pathlib import Path

import pytest

import crawlerd
from crawlerd.api.bookmark import Bookmark, read_bookmark, write_bookmark
from crawlerd.api.process import Order
from crawlerd.api.run import Run
from crawlerd.operations.table import ExportPages
from crawlerd.store.directory import CrawlDirectory
from crawlerd.store.lasting_settings import SettingsSource
from tests.support.harness import eventually, wait_for
from tests.support.web import Reply, chain_of


@pytest.fixture
def where(crawler):
    return {"dir": crawler.directory, "settings": crawler.settings}


def is_running(crawler):
    return CrawlDirectory(crawler.directory).is_locked()


def never_ending(site):
    """A site whose first page comes, and whose second is still being fetched when the test ends."""
    site.add_page("/slow", delay_s=100)
    return site.add_page("/", links=["/slow"])


def test_pages_come_with_their_content_and_a_second_run_yields_what_has_changed(crawler, site, where):
    site.add("/a", Reply("<html lang=de><title>A</title><main><h1>Köpfe</h1><p>und <b>mehr</b></main>"))
    site.add_page("/hidden", head='<meta name="robots" content="noindex">')
    seed = site.add_page("/", links=["/a", "/hidden", "/missing"])

    pages = {page.url: page for page in crawlerd.crawl(seed, **where)}

    assert pages.keys() == {seed, site.url("/a")}
    page = pages[site.url("/a")]
    assert (page.title, page.language, page.markdown.strip()) == ("A", "de", "# Köpfe\n\nund **mehr**")
    assert SettingsSource(crawler.directory).load().fetch.delay_s == 0
    assert read_bookmark(crawler.directory) is None

    site.add_page("/a", "another text")
    with crawler.open() as crawl:
        crawl.recrawl()
    again = list(crawlerd.crawl(dir=crawler.directory, markdown=False))
    assert [(page.url, page.text, page.markdown) for page in again] == [
        (site.url("/a"), "another text", None)
    ]


def test_a_loop_that_is_slow_or_left_early_gets_each_page_once(crawler, site, where):
    seed = chain_of(site, 12)
    urls = []
    for page in crawlerd.crawl([seed], **where):
        urls.append(page.url)
        wait_for(lambda: len(site.paths()) == 12 and not is_running(crawler))
        if len(urls) == 5:
            break
    with crawler.open() as crawl:
        assert crawl.status()["by_status"] == {"fetched": 12}

    urls += [page.url for page in crawlerd.crawl([seed], **where)]

    assert sorted(urls) == sorted(site.url(f"/{n}") for n in range(12))


class EndedProcess:
    has_started = has_ended = True
    error = None

    def __init__(self, order):
        pass

    listen = ask_to_stop = close = lambda *arguments: None


@pytest.mark.parametrize("shards", [1, 2])
async def test_unread_pages_are_held_a_batch_at_a_time_and_resumed_anywhere(
    crawler, web, monkeypatch, shards
):
    crawler.shards = shards
    sites = [web.site() for _ in range(4)]
    await crawler.crawl(*(chain_of(site, 3) for site in sites))
    write_bookmark(crawler.directory, Bookmark(None))
    monkeypatch.setattr("crawlerd.api.run.CrawlProcess", EndedProcess)
    order = Order(str(crawler.directory), (), [], [], None, None)
    urls = []
    for batch_records, wanted in [(5, 4), (2, 3), (3, 99)]:
        monkeypatch.setattr("crawlerd.operations.export.PAGE_RECORDS", batch_records)
        run = Run(order, ExportPages())
        wanted += len(urls)
        while not run.is_over and len(urls) < wanted:
            run.advance()
            assert len(run._batch) <= batch_records
            if page := run.take():
                urls.append(page.url)
        run.close()
    assert sorted(urls) == sorted(site.url(f"/{n}") for site in sites for n in range(3))


@pytest.mark.slow
async def test_in_a_running_loop_an_exception_or_a_break_stops_the_crawl(crawler, site, where):
    seed = never_ending(site)
    with pytest.raises(ZeroDivisionError):
        for page in crawlerd.crawl([seed], **where):
            assert page.url == seed and is_running(crawler)
            raise ZeroDivisionError
    assert not is_running(crawler)

    other = site.add_page("/other")
    async for page in crawlerd.acrawl([other], **where):
        assert page.url == other
        break
    with crawler.open() as crawl:
        assert crawl.status()["state"] == "stopped"
    last = site.add_page("/last")
    async with aclosing(crawlerd.acrawl([last], **where)) as pages:
        assert (await anext(pages)).url == last
    assert not is_running(crawler)
    with crawler.open() as crawl:
        assert crawl.status()["by_status"] == {"fetched": 3, "unfetched": 1}


@pytest.mark.slow
async def test_cancelling_acrawl_stops_the_crawl(crawler, site, where):
    urls = []

    async def read():
        async for page in crawlerd.acrawl([never_ending(site)], **where):
            urls.append(page.url)

    task = asyncio.create_task(read())
    await eventually(lambda: urls or task.done())
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not is_running(crawler)


SCRIPT = """
import asyncio, gc, json, logging, signal, sys
import crawlerd

def state():
    return (
        [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGCHLD)],
        logging.root.handlers[:], logging.root.level, logging.getLogger("crawlerd").level,
        asyncio.get_event_loop_policy(), gc.get_threshold(), gc.get_freeze_count(), sys.getswitchinterval(),
    )

before = state()
try:
    for page in crawlerd.crawl([sys.argv[1]], settings=json.loads(sys.argv[2])):
        print(page.url, state() == before, flush=True)
except KeyboardInterrupt:
    print("interrupted", state() == before)
"""


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "killed"])
@pytest.mark.slow
def test_a_script_without_a_guard_keeps_its_own_state_and_leaves_nothing_running(
    crawler, site, tmp_path, ending
):
    (tmp_path / "script.py").write_text(SCRIPT)
    seed = never_ending(site)
    command = [sys.executable, "script.py", seed, json.dumps(crawler.settings)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        command, cwd=tmp_path, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), **pipes
    ) as script:
        assert script.stdout.readline() == f"{seed} True\n"
        script.send_signal(ending)
        rest = script.communicate(timeout=60)  # The pipes close only when every child has ended.
    assert rest == ("interrupted True\n" if ending is signal.SIGINT else "", "")
    assert not is_running(crawler)


def test_a_crawl_that_gets_no_page_or_cannot_start_says_why(crawler, site, where):
    with pytest.raises(crawlerd.CrawlerdError, match=r"no page could be fetched.*404"):
        list(crawlerd.crawl([site.url("/missing")], **where))
    with pytest.raises(crawlerd.UsageError, match="nonesuch"):
        list(crawlerd.crawl(dir=crawler.directory, settings={"scoring.chain": ["nonesuch"]}))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seeds": ["/etc/passwd"]}, "is not a URL"),
        ({"seeds": ["seeds.txt"]}, "pathlib.Path"),
        ({"seeds": ["http://a.test/\tnutch.score=2"]}, "pathlib.Path"),
        ({"seeds": "http://a.test/\nhttp://b.test/"}, "pathlib.Path"),
        ({"seeds": Path("no-such-file")}, "no such file"),
        ({"settings": {"fetch.delay": 1}}, "did you mean fetch.delay_s"),
        ({"settings": {"fetch": {"delay_s": None}}}, "fetch.delay_s: a setting is"),
        ({"max_pages": 0}, "max_pages"),
        ({"shards": "2"}, "shards"),
    ],
)
def test_wrong_arguments_are_refused_before_anything_starts(tmp_path, arguments, message):
    for function in (crawlerd.crawl, crawlerd.acrawl):
        with pytest.raises(crawlerd.UsageError, match=message):
            function(dir=tmp_path / "crawl", **arguments)
    assert not (tmp_path / "crawl").exists()
