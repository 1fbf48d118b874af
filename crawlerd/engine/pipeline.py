"""The event loop's side of an engine: from the host queues, through fetch and parse, to the commit buffer."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from crawlerd.core.fetch.client import PoliteClient
from crawlerd.core.fetch.commit_buffer import CommitBuffer
from crawlerd.core.fetch.fetcher import Fetcher
from crawlerd.core.fetch.host_queues import HostQueues
from crawlerd.core.fetch.robots_cache import RobotsCache
from crawlerd.core.workers.pool import ParsePool
from crawlerd.features.render.renderer import Renderer
from crawlerd.features.webhooks.sender import Sender
from crawlerd.search.indexing.indexer import Indexer

_TASKS_PER_WORKER = 48
_MAX_UNCOMMITTED_VISITS = 2000
# In a young crawl, each page changes what is best to fetch next. So the pages that have been fetched but not
# yet scored may be at most one in this many of all visits so far.
_YOUTH = 16


@dataclass(frozen=True)
class Pipeline:
    """Knows how full each stage is. Only the event loop may call it."""

    queues: HostQueues
    client: PoliteClient
    robots_cache: RobotsCache
    fetcher: Fetcher
    pool: ParsePool
    renderer: Renderer
    commit_buffer: CommitBuffer
    indexers: Sequence[Indexer]
    webhooks: Sequence[Sender]  # Nothing waits for them but the end of a crawl.
    buffer_bytes: int
    visits_so_far: Callable[[], int]

    def has_room(self) -> bool:
        return self._stage_behind() is None

    def _stage_behind(self) -> str | None:
        """The stage after fetch that is not keeping up, if there is one."""
        pool = self.pool
        pending = self.commit_buffer.pending
        # Bodies that proved large wait in a queue of their own, and hold up only their own hosts.
        parsing = pool.count - pool.handed_back
        if parsing >= min(_TASKS_PER_WORKER * pool.size, 2 * pool.size + self.visits_so_far() // _YOUTH):
            return "parse"
        if (
            pool.bytes + pending.size >= self.buffer_bytes // 2
            or len(pending.visits) >= _MAX_UNCOMMITTED_VISITS
        ):
            return "parse" if pool.bytes > pending.size else "update"
        return "index" if any(indexer.holds_up_crawl for indexer in self.indexers) else None

    def bottleneck(self) -> str:
        """What keeps the next request from starting, at this moment."""
        if stage := self._stage_behind():
            return stage
        in_flight = self.client.in_flight
        if self.queues.awaiting_supply > in_flight:
            return "generate"
        if not self.client.slots.has_room():
            return "concurrency"
        if self.queues.next_rest_ends() is not None:
            return "politeness"
        if len(self.fetcher.visits) > in_flight:  # A visit waits for its address, or with a large body.
            return "parse" if self.pool.holds_up_hosts else "politeness"
        if in_flight:
            return "servers"
        if self.renderer.count:
            return "render"
        return "parse" if self.pool.count else "idle"

    def wants_commit(self) -> bool:
        """Whether the next commit should not wait for more results."""
        pending = self.commit_buffer.pending
        if len(pending.visits) > self.visits_so_far() // (2 * _YOUTH):
            return True
        if pending.size >= self.buffer_bytes // 4:  # From here on, the parse pool waits for the commit.
            return True
        return not self.pool.count and not self.fetcher.visits and self.queues.next_rest_ends() is None

    def is_empty(self) -> bool:
        """Whether no page is being fetched, parsed or rendered, or waits for a commit."""
        return not (
            self.fetcher.visits or self.pool.count or self.renderer.count or self.commit_buffer.pending
        )

    def has_host_within(self, seconds: float) -> bool:
        """Whether a host with work is ready now, or will be in time."""
        rest_ends = self.queues.next_rest_ends()
        return self.queues.has_ready() or (rest_ends is not None and rest_ends <= time.monotonic() + seconds)

    def wake(self) -> None:
        """Have the fetcher look again whether it may start a request."""
        self.queues.changed.set()

    def is_paused(self) -> bool:
        return not self.client.unpaused.is_set()

    def set_paused(self, paused: bool) -> None:
        if paused:
            self.client.unpaused.clear()
        elif self.is_paused():
            self.client.unpaused.set()
            self.wake()
