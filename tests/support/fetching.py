"""The fetch stage on a clock that jumps over every wait, with servers that are scripts and not sockets."""

import asyncio
import math
import selectors
from collections import defaultdict
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from crawlerd.core.fetch.client import PoliteClient
from crawlerd.core.fetch.commit_buffer import CommitBuffer
from crawlerd.core.fetch.fetcher import Fetcher
from crawlerd.core.fetch.host_queues import HostQueues
from crawlerd.core.fetch.requester import Requester
from crawlerd.core.fetch.visitor import Visitor
from crawlerd.core.messages import Lease, Supply
from crawlerd.model.records import CrawlDatum, Slot
from crawlerd.plugins.loading import Context
from crawlerd.plugins.protocols.base import FetchError, Response
from crawlerd.plugins.urls.parts import host_of, origin_of, path_of
from crawlerd.settings.file import from_table
from crawlerd.store.crawldb import Host
from tests.support.forked import PARSE_WORKER
from tests.support.web import Reply

EPOCH = 1_800_000_000.0


class ManualClock:
    def __init__(self):
        self.now_s = 1000.0

    def __call__(self):
        return self.now_s

    def advance(self, seconds):
        self.now_s += seconds


class _JumpingSelector(selectors.DefaultSelector):
    def __init__(self, clock):
        super().__init__()
        self._clock = clock

    def select(self, timeout=None):
        assert timeout is not None, "every task waits, and no timer is set"
        self._clock.advance(timeout)
        return super().select(0)


class JumpingLoop(asyncio.SelectorEventLoop):
    """Where another loop would sleep until its next timer, this one moves its clock there."""

    def __init__(self):
        self.clock = ManualClock()
        super().__init__(_JumpingSelector(self.clock))

    def time(self):
        return self.clock()


def run_jumping(coroutine):
    with asyncio.Runner(loop_factory=JumpingLoop) as runner:
        return runner.run(coroutine)


@dataclass
class Asked:
    path: str
    started: float
    ended: float = 0


class ScriptedSite:
    """Like a `Site`. A reply may be a `FetchError`, which is raised."""

    def __init__(self, origin):
        self.origin = origin
        self.name = host_of(origin + "/")
        self.log = []
        self.guesses = []  # As in `Site`. Here a guess is in `log`, like any request.
        self.fallback = Reply("a page")
        self._routes = {"/robots.txt": [Reply(status=404)]}

    def url(self, path="/"):
        return self.origin + path

    def urls(self, count):
        return [self.url(f"/{n}") for n in range(count)]

    def add(self, path, *replies):
        """Each request takes the next reply; the last one repeats."""
        self._routes[path] = list(replies)
        return self.url(path)

    def robots(self, text):
        self.add("/robots.txt", Reply(text))

    def paths(self):
        return [asked.path for asked in self.log if asked.path != "/robots.txt"]

    async def answer(self, path):
        clock = asyncio.get_running_loop().time
        asked = Asked(path, clock())
        self.log.append(asked)
        replies = self._routes.get(path, [self.fallback])
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        if isinstance(reply, FetchError):
            asked.ended = clock()
            raise reply
        await asyncio.sleep(reply.delay_s)
        asked.ended = clock()
        headers = {name.lower(): str(value) for name, value in reply.headers.items()}
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        return Response(reply.status, headers, body, latency_s=reply.delay_s)


async def refuses_nothing(url):
    return None


class FetchRig:
    """The real queues, client, robots cache and fetcher. The rig plays generate, the protocol and the pool."""

    networked = True
    bytes = 0

    def __init__(self):
        self.fetch_settings = {"allow_networks": ["127.0.0.0/8"]}
        self.max_pages = math.inf
        self.parsed = []  # The URLs whose responses went to the pool.
        self.is_pool_paused = False
        self._sites = {}
        self._frontier = defaultdict(list)

    def site(self, address=None, port=80):
        address = address or f"127.0.1.{len(self._sites) + 1}"
        origin = f"http://{address}" if port == 80 else f"http://{address}:{port}"
        self._sites[origin] = ScriptedSite(origin)
        return self._sites[origin]

    def run(self, *urls, seconds=3600, then=None):
        """Fetch the URLs, each host's in this order, for so long. `then` is awaited afterwards."""

        async def main():
            self._open()
            tasks = [asyncio.create_task(each) for each in (self.fetcher.run(lambda: True), self._generate())]
            self.add(*urls)
            await asyncio.sleep(seconds)
            if then:
                await then()
            for task in tasks:
                assert task.cancel(), task.result()

        run_jumping(main())

    def add(self, *urls, sort=1.0):
        for url in urls:
            self._frontier[host_of(url)].append(Lease(url, sort, CrawlDatum(), 0.0))
        self.queues.entered({(host_of(url), Slot.NEW): sort for url in urls})

    def outcomes(self):
        """Those that did not come from the pool."""
        return [report.outcome for _, report in self.commit_buffer.pending.visits]

    def _open(self):
        clock = asyncio.get_running_loop().time
        context = Context(from_table({"fetch": self.fetch_settings}), Path("unused"), lambda: EPOCH + clock())
        self.commit_buffer = buffer = CommitBuffer()
        self.queues = queues = HostQueues(context.settings, context.now, False, clock)
        client = PoliteClient(context, {"http": self}, set(), queues, buffer)
        client.unpaused.set()
        requester = Requester(context, client, queues, buffer, self._stored_host)
        self.robots_cache = requester.robots_cache
        visitor = Visitor(context, requester, None, refuses_nothing)
        self.fetcher = Fetcher(context, queues, client, visitor, self, buffer, lambda url: None)
        self.fetcher.pages_left = self.max_pages

    async def _stored_host(self, name):
        return Host()

    async def _generate(self):
        while True:
            await self.queues.hungry.wait()
            for want in self.queues.take_wants():
                waiting = self._frontier[want.queue[0]]
                jobs = waiting[: want.count]
                del waiting[: want.count]
                self.queues.supplied([Supply(want.queue, jobs, 1.0 if waiting else None, Host(), {})])

    async def fetch(self, request):
        return await self._sites[origin_of(request.url)].answer(path_of(request.url))

    def submit(self, job, task):
        self.parsed.append(job.url)

    @contextmanager
    def paused(self):
        self.is_pool_paused = True
        yield
        self.is_pool_paused = False

    async def wait_for_handed_back(self, host_name):
        return


def parse_workers(daemon_pid):
    """A forked worker is known by its name, and a fresh one by its command line."""
    found = []
    for child in psutil.Process(daemon_pid).children():
        with suppress(psutil.NoSuchProcess):
            if child.name() == "worker" or PARSE_WORKER in child.cmdline():
                found.append(child)
    return found
