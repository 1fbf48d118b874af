"""Per-host queues of leased URLs, and the choice of the next host to fetch from.

A host with work is in one of three states. It is resting (in the timer heap), or ready (in the heap of
each lane that has work), or in no heap because it is held or has all the requests that it may have.
Only a ready host is ever picked, so a slow host holds up no other. Of the ready hosts, the one with the
best sort value goes first. A heap entry carries a ticket, and is void once its host has a newer ticket.

A TLS handshake costs as much as several pages. So when more hosts are ready than can be served, a host that uses TLS
is preferred for a run of a few pages, while its connection is still open.

A host has three lanes: for new URLs, for recrawls and for assets. A lane holds a few leased URLs, and knows the best
sort value that is still on disk. It is topped up only while its host is being fetched from.
A host that is passed over, or rests long, gives its leases back. They would hide its better URLs, and keep it awake.

Beyond a few thousand hosts, those that are idle and have no leased URL sleep. Only their sort values are kept.
One wakes when it is better than every ready host. It then reads its waits and its robots.txt from the crawldb again.
"""

import asyncio
import heapq
import itertools
import math
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

from crawlerd.core.fetch.first_contacts import FirstContacts
from crawlerd.core.fetch.host import LiveHost
from crawlerd.core.fetch.limits import Clock
from crawlerd.core.fetch.sleeping_hosts import REAL_RISE, SleepingHosts
from crawlerd.core.messages import Lease, Supply, Want
from crawlerd.model.lifecycle import FIRST
from crawlerd.model.records import Slot
from crawlerd.plugins.protocols.connections import KEEP_ALIVE_S
from crawlerd.settings.schema import Settings
from crawlerd.store.frontier import Queue

_LANES = (Slot.NEW, Slot.RECRAWL, Slot.ASSET)
_STOCK_S = 0.4  # A lane holds about this much work, to cover the time that a top-up takes.
_MAX_STOCK = 512
_NEARLY_AS_GOOD = 0.95
ALWAYS_AWAKE = 2000  # While there are no more hosts than this, none sleeps.
_RUN_PAGES = 8
_RUN_FACTOR = 1000.0  # On the sort values of a host that is in a run.
_PROMPT_S = 0.5
PASSED_OVER_S = 10.0
_BAR_REST_FACTOR = 20  # Working out the favourites takes at most a twentieth of the time.


@dataclass(slots=True)
class _Lane:
    leases: list[Lease] = field(default_factory=list)  # The best is last.
    on_disk: float | None = None  # The best sort value that is not leased; None if there is no such URL.
    stocked: asyncio.Event | None = None  # Not None while a top-up is on its way.

    def best(self) -> float | None:
        return self.leases[-1].sort if self.leases else self.on_disk


@dataclass(slots=True, eq=False)
class _HostQueue:
    host: LiveHost
    lanes: dict[Slot, _Lane] = field(default_factory=dict)
    claims: int = 0  # Picks that have not been released.
    ticket: int = 0
    offered: float | None = None  # Its best value when it entered the ready heaps; None if it is in none.
    resting: bool = False
    served: int = 0
    turn_s: float = 1.0  # Recent time from one pick to the next.
    picked_at: float = -math.inf

    def has_work(self) -> bool:
        return any(lane.leases or lane.on_disk is not None for lane in self.lanes.values())

    def has_had_turn(self) -> bool:
        return self.picked_at > -math.inf

    def is_unused(self) -> bool:
        """Whether the host has long been left alone, and has no leased URL."""
        if self.claims or any(lane.leases or lane.stocked for lane in self.lanes.values()):
            return False
        return self.host.is_idle()

    def is_in_run(self, now: float) -> bool:
        """Whether the host's next page can use a TLS connection that has served only a few pages so far."""
        has_ended_run = self.served > 0 and self.served % _RUN_PAGES == 0
        if has_ended_run or now - self.picked_at >= KEEP_ALIVE_S:
            return False
        return any(origin.startswith("https:") for origin in self.host.origins)


_Heap = list[tuple[float, int, _HostQueue]]


class HostQueues:
    """Owns every host of this run, and the URLs that are leased to them. For the event loop only."""

    def __init__(
        self, settings: Settings, now: Callable[[], float], after_crash: bool, clock: Clock = time.monotonic
    ) -> None:
        """`now` gives the time of day, for stored waits. `clock` times all of fetch/."""
        self.clock = clock
        self.hosts: dict[str, LiveHost] = {}  # These are the hosts that are awake.
        self.changed = asyncio.Event()  # A request may have become possible.
        self.hungry = asyncio.Event()  # `take_wants` has something to give.
        self.awaiting_supply = 0  # Tasks that wait for a top-up.
        self.first_contacts = FirstContacts(settings.fetch.delay_s)
        self._settings = settings
        self._now = now
        self._crashed_at = clock() if after_crash else None
        self._queues: dict[str, _HostQueue] = {}
        self._sleeping = SleepingHosts(_LANES)
        self._stock = 0  # Leased URLs in all lanes.
        self._resting: _Heap = []
        self._ready: dict[Slot, _Heap] = {slot: [] for slot in _LANES}
        self._wants: list[Want] = []
        self._tickets = itertools.count(1)
        self._recrawl_credit = 0.0
        self._favourites = 0
        self._bar_value = 0.0
        self._bar_expires = -math.inf

    @property
    def sleeping_hosts(self) -> int:
        """Each of these has work. Any thread may read this."""
        return len(self._sleeping)

    def host(self, name: str) -> LiveHost:
        return self._queue(name).host

    def _queue(self, name: str) -> _HostQueue:
        """This wakes the host, if it sleeps."""
        queue = self._queues.get(name)
        if queue is None:
            host = self.hosts[name] = LiveHost(name, self._settings.fetch, self.clock, self._crashed_at)
            lanes = {slot: _Lane(on_disk=sort) for slot, sort in self._sleeping.remove(name).items()}
            queue = self._queues[name] = _HostQueue(host, lanes)
            if lanes:
                self._place(queue)
        return queue

    def favour_best(self, count: int) -> None:
        """From now on, take new URLs only from about this many of the best hosts: the favourites."""
        self._favourites = count

    def entered(self, queues: dict[Queue, float]) -> None:
        """These queues have new URLs on disk, with sort values up to these."""
        for (name, slot), sort in queues.items():
            if name not in self._queues and len(self._queues) >= ALWAYS_AWAKE:
                self._sleeping.add(name, slot, sort)
                self.changed.set()
                continue
            queue = self._queue(name)
            lane = queue.lanes.get(slot)
            if lane is None:
                lane = queue.lanes[slot] = _Lane()
            was_empty = lane.best() is None
            lane.on_disk = max(sort, lane.on_disk or 0.0)
            is_far_better = bool(lane.leases) and sort > 2 * lane.leases[-1].sort
            if is_far_better and len(lane.leases) < 2 * self._wanted(queue):
                self._ask(queue, slot, max(1, self._wanted(queue) // 4))
            has_risen = queue.offered is None or sort > REAL_RISE * queue.offered
            if not queue.resting and (was_empty or has_risen or self._favourites):
                self._place(queue)

    def _place(self, queue: _HostQueue) -> None:
        """Void a host's heap entries, and put it into the heaps that its state now calls for."""
        host = queue.host
        queue.ticket = next(self._tickets)
        queue.offered = None
        queue.resting = False
        self.changed.set()
        if host.is_held or queue.claims >= host.gate.limit or not queue.has_work():
            return
        now = self.clock()
        if host.ready_at > now:
            queue.resting = True
            heapq.heappush(self._resting, (host.ready_at, queue.ticket, queue))
            return
        # Among equals, the host that was fetched from last goes first: it has a robots.txt and a connection.
        if queue.has_had_turn():
            queue.ticket = -queue.ticket
        # A page budget is to go to the best URLs, whatever they cost.
        factor = _RUN_FACTOR if not self._favourites and queue.is_in_run(now) else 1.0
        for slot, lane in queue.lanes.items():
            if (best := lane.best()) is not None:
                heapq.heappush(self._ready[slot], (-best * factor, queue.ticket, queue))
                queue.offered = max(best, queue.offered or 0.0)

    def next_rest_ends(self) -> float | None:
        return _top(self._resting)

    def has_ready(self) -> bool:
        return bool(self._sleeping) or any(_top(heap) is not None for heap in self._ready.values())

    def has_work(self) -> bool:
        return bool(self._sleeping) or any(queue.has_work() for queue in self._queues.values())

    def has_assets_within(self, seconds: float) -> bool:
        """Whether a host that has assets to fetch is ready now, or will be in time."""
        if self._sleeping.best(Slot.ASSET) is not None:
            return True
        soon = self.clock() + seconds
        for queue in self._queues.values():
            lane = queue.lanes.get(Slot.ASSET)
            if lane and lane.best() is not None and not queue.host.is_held and queue.host.ready_at <= soon:
                return True
        return False

    def pick(self, pages_left: float = math.inf) -> tuple[LiveHost, Slot] | None:
        """Claim the best ready host, with the lane to take a URL from. `release` ends the claim.

        `pages_left` is what remains of a page budget, which does not limit assets.
        """
        now = self.clock()
        while (ends := _top(self._resting)) is not None and ends <= now:
            self._place(heapq.heappop(self._resting)[2])
        if self._sleeping and not self.still_owes_crash_wait():
            self._wake_best()
        slot: Slot | None = None
        if _top(self._ready[Slot.ASSET]) is not None:
            slot = Slot.ASSET  # Assets go first, so that the pages that are stored are whole.
        elif pages_left > 0:
            slot = self._next_lane(now, pages_left)
        if slot is None:
            return None
        key, _, queue = heapq.heappop(self._ready[slot])
        if pages_left < math.inf and slot is not Slot.ASSET and not queue.has_had_turn():
            self.first_contacts.reserve(queue.host.name, -key, now)
        queue.claims += 1
        queue.turn_s += 0.2 * (min(now - queue.picked_at, 1.0) - queue.turn_s)
        queue.picked_at = now
        self._place(queue)
        return queue.host, slot

    def _wake_best(self) -> None:
        """For each lane, wake the best sleeping host if that is better than every ready one."""
        for slot in _LANES:
            if (best := self._sleeping.best(slot)) is not None:
                name, sort = best
                top = _top(self._ready[slot])
                if top is None or sort > -top:
                    self._queue(name)

    def _next_lane(self, now: float, pages_left: float) -> Slot | None:
        """Recrawls get their share of the picks, and all those that new URLs leave."""
        has_recrawl = self._top_within_budget(Slot.RECRAWL, now, pages_left) is not None
        top = self._top_within_budget(Slot.NEW, now, pages_left)
        if top is None or (self._favourites and -top < self._bar(now)):
            return Slot.RECRAWL if has_recrawl else None
        if not has_recrawl:
            return Slot.NEW
        self._recrawl_credit += self._settings.generate.recrawl_share
        is_freegen = -top == FIRST
        if self._recrawl_credit < 1 or is_freegen:
            return Slot.NEW
        self._recrawl_credit = min(self._recrawl_credit - 1, 1.0)
        return Slot.RECRAWL

    def _top_within_budget(self, slot: Slot, now: float, pages_left: float) -> float | None:
        """The key of the lane's best ready host. None if that host is new, and no page is left for it."""
        heap = self._ready[slot]
        top = _top(heap)
        if top is None or pages_left == math.inf or heap[0][2].has_had_turn():
            return top
        return top if self.first_contacts.has_room_for(-top, pages_left, now) else None

    def _bar(self, now: float) -> float:
        """What a host's best new URL must be worth for the host to be a favourite."""
        if now >= self._bar_expires:
            best = heapq.nlargest(self._favourites, self._values_of_prompt_hosts(now))
            self._bar_value = _NEARLY_AS_GOOD * best[-1] if len(best) == self._favourites else 0.0
            self._bar_expires = now + _BAR_REST_FACTOR * (self.clock() - now)
        return self._bar_value

    def _values_of_prompt_hosts(self, now: float) -> Iterator[float]:
        """A host that is slow or rests long does not count, or all others would wait for it."""
        soon = now + self._settings.fetch.delay_s + _PROMPT_S
        for queue in self._queues.values():
            lane = queue.lanes.get(Slot.NEW)
            is_slow = queue.claims and now - queue.picked_at >= _PROMPT_S
            if lane is not None and not is_slow and not queue.host.is_paused and queue.host.ready_at <= soon:
                yield lane.best() or 0.0

    def claim(self, name: str) -> LiveHost:
        """Claim a host out of turn, for a visit that goes on. `release` ends the claim."""
        queue = self._queue(name)
        queue.claims += 1
        self._place(queue)
        return queue.host

    def release(self, host: LiveHost) -> None:
        queue = self._queues[host.name]
        queue.claims -= 1
        self._place(queue)

    async def next_job(self, host: LiveHost, slot: Slot) -> Lease | None:
        """The best URL of a claimed host's lane. If the lane is empty, this waits for a top-up."""
        queue = self._queues[host.name]
        lane = queue.lanes[slot]
        if not lane.leases and lane.on_disk is not None:
            self.awaiting_supply += 1
            await self._ask(queue, slot, self._wanted(queue)).wait()
            self.awaiting_supply -= 1
        if not lane.leases:
            return None
        lease = lane.leases.pop()
        self._stock -= 1
        queue.served += 1
        if lane.on_disk is not None and lane.stocked is None and self._stock < self._settings.generate.top_n:
            wanted = self._wanted(queue)
            if len(lane.leases) <= wanted // 2:
                self._ask(queue, slot, wanted - len(lane.leases))
        return lease

    def put_back(self, host: LiveHost, slot: Slot, lease: Lease) -> None:
        queue = self._queues[host.name]
        queue.lanes[slot].leases.append(lease)
        queue.served -= 1
        self._stock += 1

    def _wanted(self, queue: _HostQueue) -> int:
        """How many URLs a lane should hold."""
        for_its_pace = 2 + int(_STOCK_S / max(queue.turn_s, 1e-4))
        # Each of a host's first pages still changes which URLs are best.
        for_its_age = 2 + queue.served // 10
        room = max(1, self._settings.generate.top_n - self._stock)
        return min(for_its_pace, for_its_age, _MAX_STOCK, room)

    def _ask(self, queue: _HostQueue, slot: Slot, count: int) -> asyncio.Event:
        """Order a top-up, unless one is on its way. The event is set when it has come."""
        lane = queue.lanes[slot]
        if lane.stocked is None:
            lane.stocked = asyncio.Event()
            self._wants.append(Want((queue.host.name, slot), count, frozenset(queue.host.origins)))
            self.hungry.set()
        return lane.stocked

    def take_wants(self) -> list[Want]:
        """The orders for one generate cycle, for at most `generate.top_n` URLs."""
        room = self._settings.generate.top_n
        wants = []
        for want in self._wants:
            if not room:
                break
            want.count = min(want.count, room)
            room -= want.count
            wants.append(want)
        del self._wants[: len(wants)]
        if not self._wants:
            self.hungry.clear()
        return wants

    def supplied(self, supplies: list[Supply]) -> None:
        """Generate's answer to `take_wants`."""
        for supply in supplies:
            name, slot = supply.queue
            queue = self._queues[name]
            lane = queue.lanes[slot]
            lane.leases = sorted(supply.leases[::-1] + lane.leases, key=lambda lease: lease.sort)
            lane.on_disk = supply.best_left
            self._stock += len(supply.leases)
            for origin, stored in supply.origins.items():
                queue.host.origin(origin, stored)
            queue.host.load(supply.host, self._now())
            if lane.stocked is not None:
                lane.stocked.set()
                lane.stocked = None
            self._place(queue)

    def still_owes_crash_wait(self) -> bool:
        """Whether this run is so short that the next must go on with the wait after the crash."""
        return self._crashed_at is not None and self.clock() < self._crashed_at + self._settings.fetch.delay_s

    def steered(self, name: str, paused: bool, delay_s: float | None) -> None:
        """The operator has paused or resumed a host, or changed its delay."""
        if queue := self._queues.get(name):
            queue.host.steer(paused, delay_s)
            self._place(queue)

    def forget_robots_and_failures(self, host_names: Collection[str] | None) -> None:
        """For these hosts, or with None for all."""
        for name in self._queues if host_names is None else host_names:
            if queue := self._queues.get(name):
                queue.host.forget_robots_and_failures()
                self._place(queue)

    def inherit(self, earlier: "HostQueues") -> None:
        """After a reload, hosts that were slowed down stay so."""
        for name, host in earlier.hosts.items():
            if host.is_slowed_down():
                self.host(name).inherit_backoff(host)

    def give_up_leases(self) -> list[Lease]:
        """Take the leases that no host will use soon. The caller hands them to generate before any further want."""
        now = self.clock()
        given_up: list[Lease] = []
        for queue in self._queues.values():
            host = queue.host
            is_near_turn = abs(host.ready_at - now) <= host.delay_s + PASSED_OVER_S
            if is_near_turn or queue.claims:
                continue
            for lane in queue.lanes.values():
                # A guess has no record, so generate could not lease it again.
                leases = [lease for lease in lane.leases if not lease.is_guess]
                if leases and lane.stocked is None:
                    lane.leases = [lease for lease in lane.leases if lease.is_guess]
                    lane.on_disk = max(lane.on_disk or 0.0, *(lease.sort for lease in leases))
                    given_up += leases
                    self._place(queue)
        self._stock -= len(given_up)
        return given_up

    def tidy(self) -> None:
        """Forget hosts that have long had nothing to do, put other unused ones to sleep, and drop void heap entries."""
        for queue in [queue for queue in self._queues.values() if queue.is_unused()]:
            host = queue.host
            may_sleep = len(self._queues) > ALWAYS_AWAKE and not (host.is_paused or host.is_slowed_down())
            if may_sleep or not queue.has_work():
                self._drop_state(queue)
        self._sleeping.tidy()
        for heap in (self._resting, *self._ready.values()):
            heap[:] = [entry for entry in heap if entry[1] == entry[2].ticket]
            heapq.heapify(heap)

    def _drop_state(self, queue: _HostQueue) -> None:
        name = queue.host.name
        del self._queues[name]
        del self.hosts[name]
        queue.ticket = next(self._tickets)
        for slot, lane in queue.lanes.items():
            if lane.on_disk is not None:
                self._sleeping.add(name, slot, lane.on_disk)

    def waits(self) -> dict[str, tuple[float, str]]:
        """For each host that waits for more than its delay: the seconds left, and the reason."""
        return {name: wait for name, host in self.hosts.items() if (wait := host.unusual_wait())}

    def left_waiting(self, longer_than_s: float) -> dict[str, tuple[float | None, str]]:
        """The hosts that a finished `crawl` did not wait for: the seconds left (None if paused), and the reason."""
        left: dict[str, tuple[float | None, str]] = {}
        for name, queue in self._queues.items():
            wait = queue.host.unusual_wait(with_crawl_delay=queue.has_work())
            if queue.host.is_paused and queue.has_work():
                left[name] = None, "paused by `crawlerd host --pause`"
            elif wait is not None and wait[0] > longer_than_s:
                left[name] = wait
        return left


def _top(heap: _Heap) -> float | None:
    """The key of the first entry that is not void."""
    while heap and heap[0][1] != heap[0][2].ticket:
        heapq.heappop(heap)
    return heap[0][0] if heap else None
