"""The one door through which every request leaves, robots.txt and its redirects included."""

import asyncio
import logging
import resource
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from crawlerd.errors import describe
from crawlerd.fetch.backoff import retry_after_s
from crawlerd.fetch.commit_buffer import CommitBuffer
from crawlerd.fetch.host_queues import HostQueue, HostQueues
from crawlerd.fetch.limits import Gate
from crawlerd.plugins import Context
from crawlerd.protocols.addresses import AddressPolicy
from crawlerd.protocols.base import FetchError, Protocol, Request, Response, Trouble
from crawlerd.protocols.resolver import Resolver
from crawlerd.urls.parts import domain_of

log = logging.getLogger(__name__)
PATIENCE_S = 60.0  # Nobody stands and waits for a host longer than this: not a request, and not `crawl`.
THROTTLING = (429, 503)
_WORTH_STORING_S = 2.0


class PoliteClient:
    """A caller holds one of `slots`. It gives that up while it waits for a host or an address."""

    def __init__(
        self,
        context: Context,
        protocols: dict[str, Protocol],
        grants: set[str],
        queues: HostQueues,
        commit_buffer: CommitBuffer,
    ) -> None:
        settings = context.settings.fetch
        self.slots = Gate(_within_open_files(settings.concurrency))
        self.unpaused = asyncio.Event()
        self.in_flight = 0
        self.requests = 0
        self.bytes = 0
        self._settings, self._now = settings, context.now
        self._protocols, self._queues, self._commit_buffer = protocols, queues, commit_buffer
        self._resolver = Resolver(
            AddressPolicy(settings.allow_networks, grants), settings.nameservers, settings.trust_proxy
        )
        self._shared: dict[str, Gate] = {}  # By domain or address, if that is the queue mode.
        self._started = time.monotonic()
        self._by_address: dict[str, Gate] = {}

    def is_networked(self, url: str) -> bool:
        return self._protocols[url.partition(":")[0]].networked

    async def addresses(self, url: str) -> tuple[str, ...]:
        return await self._resolver.addresses(url) if self.is_networked(url) else ()

    async def fetch(
        self,
        host: HostQueue,
        request: Request,
        first_attempt: bool,
        wanted: Callable[[], bool] = lambda: True,
    ) -> tuple[Response, float] | None:
        """The response and how long it took.

        None if the host rests for too long, or if the request was no longer `wanted` when its turn came.
        """
        address = request.addresses[0] if request.addresses else ""
        entered: list[Gate] = []
        try:
            if not await self._enter(host.gate, entered):
                return None
            shared = self._shared_gate(host, address)
            if shared and not await self._enter(shared, entered):
                return None
            if address not in self._by_address:
                self._by_address[address] = Gate(self._settings.per_ip)
            await self._enter(self._by_address[address], entered)
            await self.unpaused.wait()
            if not wanted():
                return None
            try:
                if shared:
                    shared.rest(self._settings.delay_s)
                return await self._send(host, request, first_attempt)
            finally:
                if shared:
                    shared.rest(self._settings.delay_s)
        finally:
            for gate in entered:
                gate.leave()
            if address in self._by_address and not self._by_address[address].busy:
                del self._by_address[address]

    def _shared_gate(self, host: HostQueue, address: str) -> Gate | None:
        if self._settings.queue_mode == "host" or not address:
            return None
        name = address if self._settings.queue_mode == "ip" else domain_of(host.name)
        if name not in self._shared:
            self._shared[name] = Gate(self._settings.per_host)
            # These waits are not stored, so a restart owes a whole one.
            self._shared[name].not_before = self._started + self._settings.delay_s
        return self._shared[name]

    def tidy(self) -> None:
        now = time.monotonic()
        self._shared = {
            name: gate for name, gate in self._shared.items() if gate.busy or gate.not_before > now
        }

    async def _enter(self, gate: Gate, entered: list[Gate]) -> bool:
        if gate.try_enter():
            entered.append(gate)
            return True
        async with self.waiting():
            if passed := await gate.enter(max(PATIENCE_S, self._settings.delay_s + 1)):
                entered.append(gate)
        return passed

    @asynccontextmanager
    async def waiting(self) -> AsyncIterator[None]:
        """Lend the caller's slot to others meanwhile."""
        self.slots.leave()
        self._queues.changed.set()
        try:
            yield
        except BaseException:
            self.slots.busy += 1  # The caller gives it back.
            raise
        try:
            await self.slots.enter()
        except asyncio.CancelledError:
            self.slots.busy += 1
            raise

    async def _send(self, host: HostQueue, request: Request, first_attempt: bool) -> tuple[Response, float]:
        delay_s = self._queues.delay_s(host) if request.addresses else 0.0
        host.gate.rest(delay_s)  # Spaces the starts too, where a host may have several requests at once.
        started, rest_s, why = time.monotonic(), 0.0, ""
        self.in_flight += 1
        self.requests += 1
        try:
            response = await self._protocols[request.url.partition(":")[0]].fetch(request)
        except Exception as error:
            if request.addresses:
                rest_s, why = host.pace.failed(delay_s, first_attempt), "its requests keep failing"
            raise (
                error if isinstance(error, FetchError) else FetchError(Trouble.BROKEN, describe(error))
            ) from None
        else:
            elapsed_s = time.monotonic() - started
            self.bytes += len(response.body)
            if response.status in THROTTLING:
                rest_s = max(
                    host.pace.throttled(delay_s, first_attempt), retry_after_s(response.headers, self._now())
                )
                why = f"it answered HTTP {response.status}"
            elif response.status >= 500:
                rest_s, why = (
                    host.pace.failed(delay_s, first_attempt),
                    f"it keeps answering HTTP {response.status}",
                )
            else:
                # robots.txt is mostly a plain file, beside which every computed page would look slow.
                latency_s = None if request.url.endswith("/robots.txt") else response.latency_s
                rest_s, why = host.pace.answered(latency_s), "it has become slow"
            return response, elapsed_s
        finally:
            self.in_flight -= 1
            delay_s = self._queues.delay_s(host) if request.addresses else 0.0  # It may have changed by now.
            host.ended_at = time.monotonic()
            host.asked_until = max(host.asked_until, host.ended_at + rest_s)
            self.rest(host, max(rest_s, delay_s), why if rest_s > delay_s else "")

    def rest(self, host: HostQueue, seconds: float, why: str) -> None:
        host.gate.rest(seconds)
        host.why_resting, host.owed_until = why, max(host.owed_until, time.monotonic() + seconds)
        if seconds >= _WORTH_STORING_S:
            self.store_wait(host)

    def store_wait(self, host: HostQueue) -> None:
        wait_s = host.owed_until - time.monotonic()
        self._commit_buffer.add_wait(host.name, self._now() + wait_s, host.crawl_delays)

    def store_waits(self) -> None:
        """Have the next commit store every rest that is still owed, so that the next run keeps it."""
        for host in self._queues.hosts.values():
            if host.owed_until > time.monotonic():
                self.store_wait(host)

    async def close(self) -> None:
        for protocol in set(self._protocols.values()):
            await protocol.close()
        await self._resolver.close()


def _within_open_files(concurrency: int) -> int:
    """A request may dial two addresses at once; idle connections and the stores take their shares too."""
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    most = max(1, (limit - limit // 8 - min(limit // 2, 600)) // 2)
    if concurrency > most:
        log.warning(
            "the limit of %d open files allows %d requests at once, not fetch.concurrency", limit, most
        )
    return min(concurrency, most)
