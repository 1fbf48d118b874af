"""Workers that hang, die or are frozen, and the bodies that wait for them."""

import asyncio
import gzip
import io
import os
import signal
import time

import pytest

from crawlerd.core.messages import Lease, ParseTask
from crawlerd.core.workers.pool import ParsePool
from crawlerd.model.records import CrawlDatum, Result
from crawlerd.plugins.loading import Context
from crawlerd.plugins.protocols.base import Response
from crawlerd.settings.file import from_table
from crawlerd.settings.schema import MIB
from tests.support.fetching import parse_workers
from tests.support.harness import eventually, wait_for
from tests.support.web import Reply, chain_of

BAD_PARSER = """
import os, time
import crawlerd

class Plugin(crawlerd.Plugin):
    content_types = ("application/pdf",)

    def parse(self, content):
        if b"hang" in content.body:
            time.sleep(1000)
        if b"die" in content.body:
            os.abort()
        self.hoard = b"x" * (5_000_000_000 if b"huge" in content.body else 300_000_000)
        time.sleep(0.6)
        return crawlerd.Parse(text=f"survivor {os.getpid()}")
"""


@pytest.mark.slow
def test_a_parser_that_hangs_dies_or_bloats_costs_that_page_alone(crawler, site):
    crawler.install_plugin("parsers", "bad", BAD_PARSER)
    crawler.settings |= {"parse.parsers": ["bad", "html"], "parse.timeout_s": 4}
    reasons = {"hang": "parse.timeout_s", "die": "crashed", "huge": "more memory"}
    for name in (*reasons, "bloat", "bloat2"):
        site.add(f"/{name}", Reply(f"%PDF-{name}"))
    crawler.cli("crawl", *map(site.url, list(site.routes)), chain_of(site, 5))
    for name, reason in reasons.items():
        assert reason in crawler.record(site.url(f"/{name}")).reason
    assert len(crawler.found("page")) == 5
    assert len(crawler.found("survivor")) == 2  # Each was parsed by a worker of its own.
    assert crawler.cli("readseg", "--url", site.url("/hang"), "--part", "content").stdout == "%PDF-hang"


def task_for(name, size=100):
    body = f"{name} ".encode().ljust(size, b"x")
    return ParseTask(f"http://a.test/{name}", CrawlDatum(), 1.0, 0.0, Response(200, {}, body))


@pytest.fixture
async def pool():
    """It has a worker that has answered once. `pool.delivered` gathers the reports of leased tasks."""
    delivered = []
    context = Context(from_table({"parse": {"workers": 1, "timeout_s": 1}}))
    pool = ParsePool(context, ["http"], lambda job, report: delivered.append(report))
    pool.delivered = delivered
    running = asyncio.create_task(pool.run())
    await pool.process(task_for("first"))
    yield pool
    running.cancel()
    await asyncio.wait([running])


def submit_spooled(pool, task, folder):
    path = folder / task.url.rpartition("/")[2]
    task.spooled_bytes = path.write_bytes(task.response.body)
    task.response.body = b""
    lease = Lease(task.url, 0.0, task.datum, 0.0)
    return asyncio.create_task(pool.submit_spooled(lease, task, io.FileIO(path)))


async def test_large_bodies_wait_uncounted_and_smaller_ones_overtake_them(pool, tmp_path):
    sizes = {"huge1": 3 * MIB, "huge2": 3 * MIB, "dropped": 3 * MIB, "large": MIB + 1}
    waits = {name: submit_spooled(pool, task_for(name, size), tmp_path) for name, size in sizes.items()}
    await asyncio.sleep(0)
    assert pool.count == 0
    assert pool.bytes == 0
    waits["dropped"].cancel()
    await pool.process(task_for("small"))
    await eventually(lambda: len(pool.delivered) == 3)
    parsed = [
        (report.outcome.url.rpartition("/")[2], report.parse.content_length) for report in pool.delivered
    ]
    assert parsed == [(name, sizes[name]) for name in ("large", "huge1", "huge2")]
    assert pool.count == 0


async def test_a_small_body_that_decodes_to_a_large_one_waits_with_the_large_and_holds_its_own_host(pool):
    task = task_for("packed", 3 * MIB)
    task.response = Response(200, {"content-encoding": "gzip"}, gzip.compress(task.response.body))
    packed = pool.process(task)
    await pool.process(task_for("small"))
    assert pool.handed_back == 1
    await pool.wait_for_handed_back("other.test")
    assert not packed.done()
    await pool.wait_for_handed_back("a.test")
    assert packed.result().parse.content_length == 3 * MIB
    assert pool.handed_back == 0
    assert pool.count == 0


@pytest.mark.slow
async def test_a_paused_pool_delivers_nothing_and_blames_no_task_for_the_wait(pool):
    report = pool.process(task_for("sent"))
    with pool.paused():
        await asyncio.sleep(1.6)
        assert not report.done()
    assert (await report).outcome.result is Result.FETCHED


@pytest.mark.slow
async def test_a_worker_that_stays_stopped_is_replaced_and_its_spooled_task_is_not_blamed(pool, tmp_path):
    (worker,) = parse_workers(os.getpid())
    worker.suspend()
    await submit_spooled(pool, task_for("sound", 100_000), tmp_path)
    (report,) = await eventually(lambda: pool.delivered)
    assert report.outcome.result is Result.FETCHED
    assert report.parse.content_length == 100_000


GATED_PARSER = """
import time
import crawlerd

class Plugin(crawlerd.Plugin):
    content_types = ("application/pdf",)

    def parse(self, content):
        (self.context.directory.parent / "parsing").touch()
        while not (self.context.directory.parent / "go on").exists():
            time.sleep(0.01)
        return crawlerd.Parse(text="sound")
"""


@pytest.mark.slow
def test_a_freeze_that_outlasts_both_timeouts_costs_no_page(crawler, web, tmp_path):
    async def answer_after_the_freeze(seen):
        await eventually((tmp_path / "go on").exists)
        return Reply("<p>sound too")

    crawler.install_plugin("parsers", "gated", GATED_PARSER)
    crawler.settings |= {"parse.parsers": ["gated", "html"], "parse.timeout_s": 3, "fetch.timeout_s": 3}
    parsed, fetched = web.site(), web.site()
    parsed.add("/", Reply("%PDF-"))
    fetched.add("/robots.txt", lambda seen: after_parsing_began(tmp_path))
    fetched.add("/", answer_after_the_freeze)
    process = crawler.start("crawl", parsed.url(), fetched.url(), start_new_session=True)
    wait_for(fetched.paths)
    os.killpg(process.pid, signal.SIGSTOP)
    time.sleep(4)
    os.killpg(process.pid, signal.SIGCONT)
    time.sleep(1.1)  # Two of the pool's checks, at which the worker's answer is still due.
    (tmp_path / "go on").touch()
    process.communicate(timeout=60)
    assert len(crawler.found("sound")) == 2
    assert fetched.paths() == ["/"]


async def after_parsing_began(folder):
    await eventually((folder / "parsing").exists)
    return Reply(status=404)
