import asyncio
import shutil
import subprocess
import threading
import time
import urllib.request

import pytest

from tests.support.harness import eventually, wait_for
from tests.support.receiver import Receiver, secret_of
from tests.support.servers import free_port
from tests.support.web import Reply, redirect

pytestmark = pytest.mark.slow


@pytest.fixture
def receiver(crawler):
    receiver = Receiver()
    receiver.start()
    crawler.settings["webhooks"] = [receiver.settings()]
    yield receiver
    receiver.stop()


def news(events):
    return [(event["type"].removeprefix("page."), event["url"].split("/", 3)[3]) for event in events]


def changed_lines(event):
    return [line for line in event["diff"].splitlines()[2:] if line.startswith(("+", "-"))]


def patched(events, tmp_path):
    """The text that one URL's diffs give, one after the other."""
    file = tmp_path / "page.md"
    file.write_text("")
    for event in events:
        subprocess.run(["patch", "-sfF0", file], input=event["diff"].encode(), check=True)
    return file.read_text().strip()


async def test_each_kind_of_change_is_sent_with_its_diff(crawler, site, receiver):
    site.add_page("/", "Home", links=["/a", "/b", "/c", "/long"])
    site.add_page("/a", "It costs 5 €.", title="Prices")
    site.add_page("/b", "This will go.", title="Old")
    site.add_page("/c", "This will move.")
    site.add_page("/long", "é" * 50_000)
    summary = await crawler.crawl(site.url())
    events = receiver.take()
    assert news(events) == [("added", name) for name in ("", "a", "b", "c", "long")]
    assert summary["webhooks"][0]["sent"] == 5
    assert [event["diff_state"] for event in events] == ["whole"] * 4 + ["cut"]
    assert "cut" in events[4]["note"] and 60_000 < len(events[4]["diff"].encode()) <= 65_536

    await crawler.recrawl()
    assert receiver.take() == []

    site.add_page("/a", "It costs 6 €.", title="Prices")
    site.add("/b", Reply(status=410))
    site.add("/c", redirect("/d"))
    site.add_page("/d", "This will move.")
    await crawler.recrawl()
    edit, deletion, move, arrival = events = receiver.take()
    assert news(events) == [("changed", "a"), ("removed", "b"), ("removed", "c"), ("added", "d")]
    assert edit["title"] == "Prices" and changed_lines(edit) == ["-It costs 5 €.", "+It costs 6 €."]
    assert deletion["title"] == "Old" and "-This will go." in deletion["diff"] and not deletion["moved_to"]
    assert move["moved_to"] == arrival["url"] and "+This will move." in arrival["diff"]


async def test_a_page_that_became_a_duplicate_is_still_removed_and_a_duplicate_that_diverges_is_added(
    crawler, site, receiver
):
    text = "The same long text about pumps and their care, on every page."
    await crawler.crawl(site.add_page("/a/longer/path", text))
    await crawler.crawl(site.add_page("/b", text))
    await crawler.crawl(site.add_page("/c/the/longest/path", text))
    assert news(receiver.take()) == [("added", "a/longer/path"), ("added", "b")]

    site.add("/a/longer/path", Reply(status=410))
    site.add_page("/c/the/longest/path", "A text of its own.")
    await crawler.recrawl()
    assert news(receiver.take()) == [("removed", "a/longer/path"), ("added", "c/the/longest/path")]


async def test_a_commit_of_many_pages_loses_none(crawler, site, receiver):
    urls = [site.add_page(f"/{number}") for number in range(600)]
    await crawler.crawl(*urls)
    assert len(receiver.take()) == 600
    await asyncio.to_thread(crawler.cli, "purge", "--host", site.address, "--yes")
    await crawler.crawl()
    assert {(each["type"], each["url"]) for each in receiver.take()} == {
        ("page.removed", url) for url in urls
    }


def test_a_new_webhook_starts_from_now_and_keeps_its_place(crawler, site, receiver):
    def visit(text):
        site.add_page("/", text)
        crawler.cli("recrawl")
        return crawler.cli("crawl")

    del crawler.settings["webhooks"]
    crawler.cli("crawl", site.add_page("/", "one"))
    crawler.settings["webhooks"] = [receiver.settings()]
    receiver.stop()
    done = visit("two")
    assert "webhooks[0]: 0 sent, 1 waiting. It is failing: connection refused. The next run" in done.stdout

    receiver.start()
    receiver.answer = lambda event: 503
    receiver.secret = secret_of("b")
    crawler.settings["webhooks"] = [receiver.settings(pattern="/")]
    crawler.cli("compact")
    receiver.answer = lambda event: 200
    receiver.url += "&new"
    crawler.settings["webhooks"] = [receiver.settings()]
    crawler.cli("crawl")
    (event,) = receiver.take()
    assert changed_lines(event) == ["-one", "+two"]

    crawler.settings["webhooks"] = [receiver.settings(pattern="/pricing")]
    visit("three")
    assert receiver.take() == []
    crawler.settings["webhooks"] = []
    visit("four")
    assert "webhooks" not in crawler.status()


def _lose_crawldb(crawler):
    shutil.rmtree(crawler.directory / "crawldb")
    crawler.cli("rebuild", "crawldb")


def _restore(crawler):
    crawler.cli("backup", crawler.directory.with_name("copy"))
    crawler.directory = crawler.directory.with_name("copy")
    for file in filter(lambda path: path.is_file(), crawler.directory.rglob("*")):
        assert not any(part in file.read_bytes() for part in (b"t0ken", secret_of("a")[6:30].encode()))


def _reshard(crawler):
    crawler.cli("reshard", "2")
    crawler.shards = 2


@pytest.mark.parametrize(
    "upheaval",
    [
        pytest.param(lambda crawler: crawler.cli("rebuild", "crawldb"), id="rebuild"),
        pytest.param(_lose_crawldb, id="rebuild-of-a-lost-crawldb"),
        pytest.param(_reshard, id="reshard"),
        pytest.param(_restore, id="restore"),
        pytest.param(lambda crawler: crawler.cli("compact", "--keep", "1"), id="compaction"),
    ],
)
async def test_waiting_events_outlast(upheaval, crawler, web, receiver, tmp_path):
    async def visit(text, waiting):
        urls = [site.add_page("/", f"{text} of {site.origin}") for site in sites]
        await asyncio.to_thread(crawler.cli, "recrawl")
        async with crawler.running(*urls):
            await eventually(lambda: crawler.status()["webhooks"][0]["waiting"] == waiting)

    sites = [web.site() for _ in range(3)]
    await crawler.crawl(*(site.add_page("/", f"One of {site.origin}") for site in sites))
    receiver.answer = lambda event: 503
    await visit("Two", waiting=3)
    await visit("Three", waiting=6)
    await asyncio.to_thread(upheaval, crawler)
    assert crawler.status()["webhooks"][0]["waiting"] == 6

    receiver.answer = lambda event: 200
    summary = await crawler.crawl()
    assert [(row["sent"], row["waiting"]) for row in summary["webhooks"]] == [(6, 0)]
    events = receiver.take()
    assert len(events) == len({event["id"] for event in receiver.attempts}) == 9
    for site in sites:
        own = [event for event in events if event["url"] == site.url()]
        assert patched(own, tmp_path) == f"Three of {site.origin}"


def test_a_reparse_sends_nothing_and_the_next_diff_still_applies(crawler, site, receiver, tmp_path):
    crawler.cli("crawl", site.add("/", Reply("<main><p>One</p><p class=ad>Buy</p></main>")))
    crawler.settings["sites"] = [{"url": site.url(), "drop": [".ad"]}]
    crawler.cli("reparse")
    crawler.cli("crawl")
    assert len(receiver.accepted) == 1
    site.add("/", Reply("<main><p>Two</p><p class=ad>Buy</p></main>"))
    crawler.cli("recrawl")
    crawler.cli("crawl")
    assert patched(receiver.take(), tmp_path) == "Two"


def test_a_purge_sends_a_removal_without_the_text(crawler, site, receiver):
    crawler.cli("crawl", site.add_page("/secret", "hush", title="hush"))
    receiver.take()
    receiver.stop()
    site.add_page("/secret", "hush again", title="hush")
    crawler.cli("recrawl")
    crawler.cli("crawl")
    crawler.cli("purge", site.url("/secret"), "--yes")
    receiver.start()
    crawler.cli("crawl")
    (event,) = receiver.take()
    assert (event["type"], event["diff_state"]) == ("page.removed", "purged") and "hush" not in str(event)


def test_a_purge_is_named_as_such_after_the_url_has_come_back(crawler, site, receiver):
    receiver.answer = lambda event: 503
    url = site.add_page("/secret", "hush", title="hush")
    crawler.cli("crawl", url)
    crawler.cli("purge", url, "--yes")
    crawler.cli("purge", "--undo", url)
    crawler.cli("crawl", site.add_page("/secret", "public"))
    receiver.answer = lambda event: 200
    crawler.cli("crawl")
    events = receiver.take()
    assert [(event["type"], event["diff_state"]) for event in events] == [
        ("page.removed", "purged"),
        ("page.added", "whole"),
    ]
    assert "hush" not in str(events)


def test_a_change_whose_earlier_version_is_lost_says_so(crawler, site, receiver):
    crawler.cli("crawl", site.add_page("/", "one"))
    crawler.cli("compact")  # The next version goes into another segment.
    (first,) = (crawler.directory / "segments").iterdir()
    receiver.take()
    receiver.stop()
    site.add_page("/", "two", title="Second")
    crawler.cli("recrawl")
    crawler.cli("crawl")
    shutil.rmtree(first)
    receiver.start()
    crawler.cli("crawl")
    (event,) = receiver.take()
    assert (event["title"], event["diff"], event["diff_state"]) == ("Second", None, "gone")


@pytest.mark.parametrize("refusal", [400, 500, (307, {"Location": "/elsewhere"})], ids=str)
def test_a_refused_event_holds_back_only_its_own_url(refusal, crawler, site, receiver):
    receiver.answer = lambda event: refusal if event["url"].endswith("/a") else 200
    crawler.settings["web.listen"] = listen = f"127.0.0.1:{free_port()}"
    daemon = crawler.start_daemon(site.add_page("/a", "one"), site.add_page("/b", "uno"))
    wait_for(lambda: receiver.accepted and crawler.status()["webhooks"][0]["refused"])
    site.add_page("/a", "two")
    site.add_page("/b", "due")
    crawler.cli("recrawl", plain=True)
    wait_for(lambda: len(receiver.accepted) == 2 and crawler.status()["webhooks"][0]["waiting"] == 2)
    shown = crawler.cli("status", plain=True).stdout
    assert "degraded: webhooks[0] refuses" in shown and f"{site.url('/a')}: HTTP" in shown
    shown += crawler.cli("config", plain=True).stdout
    for path, wanted in (
        ("dashboard", ">refusing<"),
        ("metrics", 'webhook_refused{webhook="webhooks[0]"} 1'),
    ):
        with urllib.request.urlopen(f"http://{listen}/{path}") as page:
            shown += page.read().decode()
        assert wanted in shown
    daemon.kill()
    shown += "".join(daemon.communicate())
    assert "t0ken" not in shown and receiver.secret[6:] not in shown and f":{receiver.port}" not in shown

    receiver.answer = lambda event: 200
    crawler.cli("crawl")
    assert news(receiver.take()) == [("added", "a"), ("changed", "a"), ("added", "b"), ("changed", "b")]
    assert len({event["id"] for event in receiver.attempts}) == 4


async def test_retry_after_is_obeyed_and_a_silent_receiver_is_given_up_on(crawler, site, receiver):
    times = []
    released = threading.Event()

    def answer(event):
        times.append(time.monotonic())
        if len(times) == 2:
            released.wait()
        return (429, {"Retry-After": "1"}) if len(times) < 3 else 200

    receiver.answer = answer
    crawler.settings["webhooks"] = [receiver.settings(timeout_s=0.3)]
    await crawler.crawl(site.add_page("/"))
    released.set()
    assert len(receiver.take()) == 1 and len(times) == 3
    assert times[1] >= times[0] + 1


def test_a_reload_adds_a_webhook_but_refuses_a_malformed_secret(crawler, site, receiver):
    def write_settings(secret):
        (crawler.directory / "crawlerd.toml").write_text(
            f'[[webhooks]]\nurl = "{receiver.url}"\nsecret = "{secret}"\n'
        )

    del crawler.settings["webhooks"]
    crawler.start_daemon(site.add_page("/old"))
    wait_for(lambda: crawler.status()["visits"])
    for secret in ("hunter2", "whsec_hunter2", "whsec_" + "hunter2!" * 9):
        write_settings(secret)
        error = crawler.cli("reload", plain=True, status=2).stderr
        assert "webhooks[0].secret" in error and "openssl rand" in error and "hunter2" not in error
    write_settings(receiver.secret)
    crawler.cli("reload", plain=True)
    crawler.cli("inject", site.add_page("/new"), plain=True)
    wait_for(lambda: receiver.accepted)
    assert news(receiver.take()) == [("added", "new")]


@pytest.mark.slow
@pytest.mark.parametrize(("timeout_s", "waiting"), [(15, 0), (3.5, 1)], ids=["slow", "silent"])
async def test_a_crawl_waits_out_one_request_before_it_ends(timeout_s, waiting, crawler, site, receiver):
    asked = []

    def answer(event):
        asked.append(event)
        time.sleep(5.5)
        return 200

    receiver.answer = answer
    crawler.settings["webhooks"] = [receiver.settings(timeout_s=timeout_s)]
    (row,) = (await crawler.crawl(site.add_page("/")))["webhooks"]
    assert (row["waiting"], len(asked)) == (waiting, 1)
