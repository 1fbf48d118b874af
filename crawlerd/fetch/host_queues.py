"""Per-host queues, on the event loop.

A host with work is resting (in the timer heap), ready (in the heap of each lane that has work), or
neither because it is fully claimed or held. Only a ready host is ever picked, so a slow one holds
up no other, and of the ready ones the best sort value goes first. Heap entries carry a ticket and
are void once the host has a newer one.

A lane holds a few leased URLs and knows the best value still on disk. It is topped up only once its
host is being fetched, so idle hosts cost little memory.
"""

import asyncio
import heapq
import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from crawlerd.config import Settings
from crawlerd.fetch.backoff import MAX_ASKED_WAIT_S, Backoff
from crawlerd.fetch.limits import Gate
from crawlerd.messages import Lease, Supply, Want
from crawlerd.model import Slot
from crawlerd.store.crawldb import Host, Origin
from crawlerd.store.frontier import Queue

_LANES = (Slot.NEW, Slot.RECRAWL)
_STOCK_S = 0.4  # A lane holds about this much work, to cover the time that a top-up takes.
_NEARLY_AS_GOOD = 0.95
_MAX_STOCK = 512
_IDLE_S = 60.0
_TROUBLE_MEMORY_S = 900.0


@dataclass(slots=True)
class OriginState:
    """An origin's stored facts, and its health in this run."""

    stored: Origin
    failures: int = 0  # Attempts in a row that could not get its robots.txt.
    missed: int = 0  # Page requests in a row that could not reach it.
    retry_at: float = 0.0


@dataclass(slots=True)
class Lane:
    jobs: list[Lease] = field(default_factory=list)  # The best is last.
    on_disk: float | None = None
    stocked: asyncio.Event | None = None  # There while a top-up is on its way.

    def best(self) -> float | None:
        return self.jobs[-1].sort if self.jobs else self.on_disk


@dataclass(slots=True, eq=False)
class HostQueue:
    name: str
    gate: Gate
    lanes: dict[Slot, Lane] = field(default_factory=dict)
    sites: dict[str, OriginState] = field(default_factory=dict)
    pace: Backoff = field(default_factory=Backoff)
    crawl_delays: dict[str, float] = field(default_factory=dict)
    crawl_delay_s: float = 0.0  # The longest of them.
    loaded: bool = False  # Whether its stored waits have been read.
    paused: bool = False
    own_delay_s: float | None = None
    held: bool = False  # Its robots.txt is being fetched.
    claims: int = 0
    ticket: int = 0
    offered: float | None = None  # Its best value when it entered the ready heaps; None if it is in none.
    resting: bool = False
    served: int = 0
    deferred_in_a_row: int = 0
    turn_s: float = 1.0  # Recent time from one pick to the next.
    picked_at: float = 0.0
    why_resting: str = ""
    ended_at: float = 0.0  # Its latest request.
    asked_until: float = 0.0  # A back-off, which no change of delay shortens.
    owed_until: float = 0.0  # The part of its rest that is owed to it, and so outlasts this run.

    def has_work(self) -> bool:
        return any(lane.jobs or lane.on_disk is not None for lane in self.lanes.values())


class HostQueues:
    def __init__(self, settings: Settings, now: Callable[[], float], after_crash: bool) -> None:
        self.hosts: dict[str, HostQueue] = {}
        self.changed = asyncio.Event()  # Something may have become ready.
        self.hungry = asyncio.Event()
        self.stock = 0
        self.awaiting_supply = 0
        self.favourites = 0  # If set, new URLs come only from about this many of the best hosts.
        self._settings, self._now = settings, now
        # A request may have ended just before the crash, with nothing stored to show it.
        self._crashed_at = time.monotonic() if after_crash else None
        self._resting: list[tuple[float, int, HostQueue]] = []
        self._ready: dict[Slot, list[tuple[float, int, HostQueue]]] = {slot: [] for slot in _LANES}
        self._wants: list[Want] = []
        self._tickets = itertools.count(1)
        self._recrawl_credit = 0.0
        self._bar_value = self._bar_expires = 0.0

    def host(self, name: str) -> HostQueue:
        host = self.hosts.get(name)
        if host is None:
            host = self.hosts[name] = HostQueue(name, Gate(self._settings.fetch.per_host))
            if self._crashed_at is not None:
                host.gate.not_before = self._crashed_at + self._settings.fetch.delay_s
        return host

    def delay_s(self, host: HostQueue) -> float:
        return max(
            self._settings.fetch.delay_s if host.own_delay_s is None else host.own_delay_s, host.crawl_delay_s
        )

    def set_crawl_delays(self, host: HostQueue, delays: dict[str, float]) -> None:
        host.crawl_delays = {origin: delay_s for origin, delay_s in delays.items() if delay_s}
        host.crawl_delay_s = min(max(delays.values(), default=0.0), MAX_ASKED_WAIT_S)
        host.gate.limit = 1 if host.crawl_delay_s else self._settings.fetch.per_host

    def entered(self, queues: dict[Queue, float]) -> None:
        """These queues have new URLs on disk, of at best these values."""
        for (name, slot), sort in queues.items():
            host = self.host(name)
            lane = host.lanes.get(slot)
            is_news = lane is None or lane.best() is None
            if lane is None:
                lane = host.lanes[slot] = Lane()
            lane.on_disk = max(sort, lane.on_disk or 0.0)
            if lane.jobs and sort > 2 * lane.jobs[-1].sort and len(lane.jobs) < 2 * self._wanted(host):
                self._ask(host, slot, max(1, self._wanted(host) // 4))
            if not host.resting and (
                is_news or self.favourites or host.offered is None or sort > 1.1 * host.offered
            ):
                self.offer(host)

    def offer(self, host: HostQueue) -> None:
        """Put a host where its state says that it belongs."""
        host.ticket, host.offered, host.resting = next(self._tickets), None, False
        self.changed.set()
        if host.held or host.paused or host.claims >= host.gate.limit or not host.has_work():
            return
        if host.gate.not_before > time.monotonic():
            host.resting = True
            heapq.heappush(self._resting, (host.gate.not_before, host.ticket, host))
            return
        if host.picked_at:  # Of equals, the latest goes first: it has its robots.txt and a connection.
            host.ticket = -host.ticket
        for slot, lane in host.lanes.items():
            if (best := lane.best()) is not None:
                heapq.heappush(self._ready[slot], (-best, host.ticket, host))
                host.offered = max(best, host.offered or 0.0)

    def next_rest_ends(self) -> float | None:
        return self._top(self._resting)

    def has_ready(self) -> bool:
        return any(self._top(heap) is not None for heap in self._ready.values())

    @staticmethod
    def _top(heap: list[tuple[float, int, HostQueue]]) -> float | None:
        while heap and heap[0][1] != heap[0][2].ticket:
            heapq.heappop(heap)
        return heap[0][0] if heap else None

    def pick(self) -> tuple[HostQueue, Slot] | None:
        """Claim the best ready host. Recrawls get their share of picks, and any that new URLs leave."""
        now = time.monotonic()
        while (ends := self._top(self._resting)) is not None and ends <= now:
            self.offer(heapq.heappop(self._resting)[2])
        new, recrawl = (self._top(self._ready[slot]) for slot in _LANES)
        if new is not None and self.favourites and -new < self._bar(now):
            new = None
        if new is None and recrawl is None:
            return None
        slot = Slot.NEW if recrawl is None else Slot.RECRAWL
        if new is not None and recrawl is not None:
            self._recrawl_credit += self._settings.generate.recrawl_share
            if self._recrawl_credit >= 1 and new != float("-inf"):
                self._recrawl_credit = min(self._recrawl_credit - 1, 1.0)
            else:
                slot = Slot.NEW
        host = heapq.heappop(self._ready[slot])[2]
        host.claims += 1
        host.turn_s += 0.2 * (min(now - host.picked_at, 1.0) - host.turn_s)
        host.picked_at = now
        self.offer(host)
        return host, slot

    def _bar(self, now: float) -> float:
        """What a host's best URL must be worth for it to count among the favourites. Slow hosts set no bar."""
        if now >= self._bar_expires:
            prompt = now + self._settings.fetch.delay_s + 0.5
            lanes = (
                host.lanes.get(Slot.NEW)
                for host in self.hosts.values()
                if not host.paused
                and host.gate.not_before <= prompt
                and (not host.claims or now - host.picked_at < 0.5)
            )
            best = heapq.nlargest(self.favourites, (lane.best() or 0.0 for lane in lanes if lane))
            self._bar_value = _NEARLY_AS_GOOD * best[-1] if len(best) == self.favourites else 0.0
            self._bar_expires = now + 20 * (time.monotonic() - now)
        return self._bar_value

    def release(self, host: HostQueue) -> None:
        host.claims -= 1
        self.offer(host)

    async def next_job(self, host: HostQueue, slot: Slot) -> Lease | None:
        lane = host.lanes[slot]
        if not lane.jobs and lane.on_disk is not None:
            self.awaiting_supply += 1
            await self._ask(host, slot, self._wanted(host)).wait()
            self.awaiting_supply -= 1
        if not lane.jobs:
            return None
        job = lane.jobs.pop()
        self.stock -= 1
        host.served += 1
        if lane.on_disk is not None and lane.stocked is None and self.stock < self._settings.generate.top_n:
            wanted = self._wanted(host)
            if len(lane.jobs) <= wanted // 2:
                self._ask(host, slot, wanted - len(lane.jobs))
        return job

    def put_back(self, host: HostQueue, slot: Slot, job: Lease) -> None:
        host.lanes[slot].jobs.append(job)
        host.served -= 1
        self.stock += 1

    def _wanted(self, host: HostQueue) -> int:
        """A young host is stocked lightly, because each of its pages still changes what is best."""
        room = max(1, self._settings.generate.top_n - self.stock)
        return min(2 + int(_STOCK_S / max(host.turn_s, 1e-4)), 2 + host.served // 10, _MAX_STOCK, room)

    def _ask(self, host: HostQueue, slot: Slot, count: int) -> asyncio.Event:
        lane = host.lanes[slot]
        if lane.stocked is None:
            lane.stocked = asyncio.Event()
            self._wants.append(Want((host.name, slot), count, frozenset(host.sites)))
            self.hungry.set()
        return lane.stocked

    def take_wants(self) -> list[Want]:
        """The orders for one generate cycle, for at most `generate.top_n` URLs."""
        room, taken = self._settings.generate.top_n, 0
        while taken < len(self._wants) and room:
            want = self._wants[taken]
            want.count = min(want.count, room)
            room -= want.count
            taken += 1
        wants, self._wants = self._wants[:taken], self._wants[taken:]
        if not self._wants:
            self.hungry.clear()
        return wants

    def supplied(self, supplies: list[Supply]) -> None:
        for supply in supplies:
            name, slot = supply.queue
            host = self.hosts[name]
            lane = host.lanes[slot]
            lane.jobs = sorted(supply.jobs[::-1] + lane.jobs, key=lambda job: job.sort)
            lane.on_disk = supply.best_left
            self.stock += len(supply.jobs)
            for origin, stored in supply.origins.items():
                host.sites.setdefault(origin, OriginState(stored))
            if not host.loaded:
                self.load(host, supply.host)
            if lane.stocked is not None:
                lane.stocked.set()
                lane.stocked = None
            self.offer(host)

    def load(self, host: HostQueue, stored: Host) -> None:
        """Take up the waits that an earlier run stored."""
        host.loaded, host.paused, host.own_delay_s = True, stored.paused, stored.delay_s
        self.set_crawl_delays(host, stored.crawl_delays)
        if (wait_s := stored.not_before - self._now()) > 0:
            host.gate.rest(min(wait_s, MAX_ASKED_WAIT_S))
            host.ended_at = min(time.monotonic(), host.gate.not_before - self.delay_s(host))
            if wait_s > self.delay_s(host):
                host.asked_until, host.why_resting = (
                    host.gate.not_before,
                    "it asked for a wait, or was failing",
                )
        if self._crashed_at is not None:
            host.gate.not_before = max(host.gate.not_before, self._crashed_at + self.delay_s(host))

    def still_owes_crash_wait(self) -> bool:
        """Whether this run is so short that the next must go on with the wait after the crash."""
        return (
            self._crashed_at is not None
            and time.monotonic() < self._crashed_at + self._settings.fetch.delay_s
        )

    def steered(self, name: str, paused: bool, delay_s: float | None) -> None:
        """The operator has paused or resumed a host, or changed its delay. A rest that has begun follows suit."""
        if host := self.hosts.get(name):
            host.paused, host.own_delay_s = paused, delay_s
            if host.ended_at:
                host.gate.not_before = host.owed_until = max(
                    host.asked_until, host.ended_at + self.delay_s(host)
                )
            self.offer(host)

    def inherit(self, earlier: "HostQueues") -> None:
        """After a reload, hosts that were slowed down stay so."""
        for name, host in earlier.hosts.items():
            if host.pace.troubled:
                self.host(name).pace = host.pace

    def tidy(self) -> None:
        """Forget hosts that have long had nothing to do, and void heap entries."""
        now = time.monotonic()
        for host in [
            h for h in self.hosts.values() if h.gate.not_before < now - _IDLE_S and not h.has_work()
        ]:
            troubled_until = max(
                (site.retry_at for site in host.sites.values() if site.failures), default=0.0
            )
            busy = host.claims or host.gate.busy or any(lane.stocked for lane in host.lanes.values())
            if not busy and (not troubled_until or troubled_until < now - _TROUBLE_MEMORY_S):
                del self.hosts[host.name]
        for heap in (self._resting, *self._ready.values()):
            heap[:] = [entry for entry in heap if entry[1] == entry[2].ticket]
            heapq.heapify(heap)

    def has_work(self) -> bool:
        return any(host.has_work() for host in self.hosts.values())

    def waits(self) -> dict[str, tuple[float, str]]:
        """For each host that waits for more than its usual delay: the seconds left, and the reason."""
        now, waits = time.monotonic(), {}
        for host in self.hosts.values():
            origin = max(host.sites.values(), key=lambda site: site.retry_at, default=None)
            if origin is not None and origin.retry_at > now:
                waits[host.name] = origin.retry_at - now, origin.stored.reason
            elif host.why_resting and host.gate.not_before > now:
                waits[host.name] = host.gate.not_before - now, host.why_resting
        return waits

    def left_waiting(self, longer_than_s: float) -> dict[str, tuple[float | None, str]]:
        """The hosts that a finished `crawl` did not wait for: the seconds left (None if paused), and the reason."""
        now = time.monotonic()
        left: dict[str, tuple[float | None, str]] = {}
        for host in self.hosts.values():
            waits = [(site.retry_at, site.stored.reason) for site in host.sites.values()]
            if host.why_resting or (host.has_work() and host.crawl_delay_s):
                waits.append(
                    (host.gate.not_before, host.why_resting or f"Crawl-delay: {host.crawl_delay_s:g}")
                )
            until, reason = max(waits, default=(0.0, ""))
            if host.paused and host.has_work():
                left[host.name] = None, "paused by `crawlerd host --pause`"
            elif until > now + longer_than_s:
                left[host.name] = until - now, reason
        return left
