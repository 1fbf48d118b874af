"""The gates that a request waits at, and the call to its protocol. Only `Requester` makes requests with it."""

import asyncio
import logging
import math
import resource
from collections.abc import Callable

from crawlerd.core.fetch.backoff import retry_after_s
from crawlerd.core.fetch.commit_buffer import CommitBuffer
from crawlerd.core.fetch.host import LiveHost
from crawlerd.core.fetch.host_queues import HostQueues
from crawlerd.core.fetch.limits import Gate, RequestSlot, RequestSlots
from crawlerd.model.errors import describe
from crawlerd.plugins.loading import Context
from crawlerd.plugins.protocols.addresses import AddressPolicy
from crawlerd.plugins.protocols.base import FetchError, Protocol, Request, Response, Trouble
from crawlerd.plugins.protocols.download import SpoolError
from crawlerd.plugins.protocols.resolver import Resolver
from crawlerd.plugins.urls.parts import domain_of

log = logging.getLogger(__name__)
PATIENCE_S = 60.0  # Neither a request nor `crawl` waits longer than this for a resting host.
THROTTLING = (429, 503)
_WORTH_STORING_S = 2.0  # A shorter rest is stored only when the run ends.


class PoliteClient:
    """Owns the protocols, the resolver, and the limits that hosts share. For the event loop only.

    A request passes up to three gates, always in this order: its host's, that of its domain or address
    if `fetch.queue_mode` says so, and the one for `fetch.per_ip`.
    """

    def __init__(
        self,
        context: Context,
        protocols: dict[str, Protocol],
        grants: set[str],
        queues: HostQueues,
        commit_buffer: CommitBuffer,
    ) -> None:
        settings = context.settings.fetch
        self.slots = RequestSlots(_within_open_files(settings.concurrency), queues.clock, queues.changed.set)
        self.unpaused = asyncio.Event()
        self.in_flight = 0
        self.bytes = 0  # Of all bodies so far.
        self._settings = settings
        self._now = context.now
        self._clock = queues.clock
        self._hosts = queues.hosts
        self._protocols = protocols
        self._commit_buffer = commit_buffer
        policy = AddressPolicy(settings.allow_networks, grants)
        self._resolver = Resolver(policy, settings.nameservers, settings.trust_proxy)
        self._started_at = queues.clock()
        self._group_gates: dict[str, Gate] = {}  # By domain or address.
        self._address_gates: dict[str, Gate] = {}

    async def addresses(self, url: str) -> tuple[str, ...]:
        """Empty if the URL's protocol uses no network. Raises FetchError if none may be dialled."""
        return await self._resolver.addresses(url) if self._protocol_for(url).networked else ()

    def identifies(self, url: str) -> bool:
        """Whether a request would carry credentials, by the protocol's optional method of this name."""
        identifies = getattr(self._protocol_for(url), "identifies", None)
        return identifies is not None and bool(identifies(url))

    async def fetch(
        self,
        slot: RequestSlot,
        host: LiveHost,
        request: Request,
        first_attempt: bool,
        wanted: Callable[[], bool] = lambda: True,
        within_visit: bool = False,
    ) -> tuple[Response, float] | None:
        """The response, and how long it took. The caller's `slot` is lent to others during any wait.

        Returns None if the host rests for too long, or if the request is no longer `wanted` when its turn comes.
        A request `within_visit` follows another of the same visit, so it does not wait for the plain delay.
        """
        address = request.addresses[0] if request.addresses else ""
        entered: list[Gate] = []
        try:
            host_rest_ends = host.ready_within_visit_at if within_visit else None
            if not await self._enter(slot, host.gate, entered, host_rest_ends):
                return None
            group = self._group_gate(host, address)
            group_rest_ends = _no_rest if within_visit else None
            if group is not None and not await self._enter(slot, group, entered, group_rest_ends):
                return None
            await self._enter(slot, self._address_gate(address), entered)
            await self.unpaused.wait()
            if not wanted():
                return None
            self._rest_group(group)
            try:
                return await self._send(host, request, first_attempt)
            finally:
                self._rest_group(group)
        finally:
            for gate in entered:
                gate.leave()
            if address in self._address_gates and not self._address_gates[address].busy:
                del self._address_gates[address]

    def _protocol_for(self, url: str) -> Protocol:
        return self._protocols[url.partition(":")[0]]

    def _group_gate(self, host: LiveHost, address: str) -> Gate | None:
        if self._settings.queue_mode == "host" or not address:
            return None
        name = address if self._settings.queue_mode == "ip" else domain_of(host.name)
        if name not in self._group_gates:
            gate = self._group_gates[name] = Gate(self._settings.per_host, self._clock)
            # A group's rest is not stored, so each run begins with a whole one.
            gate.rest_until(self._started_at + self._settings.delay_s)
        return self._group_gates[name]

    def _rest_group(self, group: Gate | None) -> None:
        if group is not None:
            group.rest_until(self._clock() + self._settings.delay_s)

    def _address_gate(self, address: str) -> Gate:
        if address not in self._address_gates:
            self._address_gates[address] = Gate(self._settings.per_ip, self._clock)
        return self._address_gates[address]

    async def _enter(
        self, slot: RequestSlot, gate: Gate, entered: list[Gate], rest_ends: Callable[[], float] | None = None
    ) -> bool:
        """Adds the gate to `entered` the moment that it is entered, so that a cancelled task still leaves it."""
        if gate.try_enter():
            entered.append(gate)
            return True
        async with slot.lent():
            if has_entered := await gate.enter(max(PATIENCE_S, self._settings.delay_s + 1), rest_ends):
                entered.append(gate)
        return has_entered

    async def _send(self, host: LiveHost, request: Request, first_attempt: bool) -> tuple[Response, float]:
        started_at = self._clock()
        if not request.addresses:  # No server is involved, so there is no delay to keep.
            return await self._call_protocol(request), self._clock() - started_at
        host.request_started()
        try:
            response = await self._call_protocol(request)
        except FetchError:
            host.request_failed("its requests keep failing", first_attempt)
            raise
        except BaseException:
            host.request_abandoned()
            raise
        else:
            self._tell_host(host, request, response, first_attempt)
            return response, self._clock() - started_at
        finally:
            host.request_took(self._clock() - started_at)
            if host.owed_s() >= _WORTH_STORING_S - 0.01:  # A moment of the rest has passed already.
                self.store_wait(host)

    async def _call_protocol(self, request: Request) -> Response:
        self.in_flight += 1
        try:
            response = await self._protocol_for(request.url).fetch(request)
        except (FetchError, SpoolError):
            raise
        except Exception as error:
            raise FetchError(Trouble.BROKEN, describe(error)) from None
        finally:
            self.in_flight -= 1
        self.bytes += len(response.body) or request.download.size
        return response

    def _tell_host(self, host: LiveHost, request: Request, response: Response, first_attempt: bool) -> None:
        if response.status in THROTTLING:
            host.request_throttled(
                response.status, retry_after_s(response.headers, self._now()), first_attempt
            )
        elif response.status >= 500:
            host.request_failed(f"it keeps answering HTTP {response.status}", first_attempt)
        elif request.url.endswith("/robots.txt"):
            host.request_answered(None)  # It is mostly a plain file, beside which every page would look slow.
        else:
            host.request_answered(response.latency_s)

    def store_wait(self, host: LiveHost) -> None:
        """Have the next commit store the host's rest and Crawl-delays, so that the next run keeps to them."""
        self._commit_buffer.add_wait(host.name, self._now() + host.owed_s(), host.crawl_delays)

    def store_waits(self) -> None:
        for host in self._hosts.values():
            if host.owed_s():
                self.store_wait(host)

    def tidy(self) -> None:
        """Forget the gates of groups that are neither in use nor resting."""
        now = self._clock()
        gates = self._group_gates.items()
        self._group_gates = {name: gate for name, gate in gates if gate.busy or gate.not_before > now}

    async def close(self) -> None:
        for protocol in set(self._protocols.values()):
            await protocol.close()
        await self._resolver.close()


def _no_rest() -> float:
    return -math.inf


def _within_open_files(concurrency: int) -> int:
    """A request takes two descriptors: for two addresses that it dials at once, or for its socket and its spool."""
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    for_idle_connections = limit // 8
    for_stores = min(limit // 2, 600)
    most = max(1, (limit - for_idle_connections - for_stores) // 2)
    if concurrency > most:
        log.warning(
            "the limit of %d open files allows %d requests at once, not fetch.concurrency", limit, most
        )
    return min(concurrency, most)
