"""One host's timing: when its next request may start, and why not sooner. No I/O.

A host rests until the latest of these moments, which `LiveHost._reschedule` alone works out:

| Moment                                       | Stored | Can be cut short by          |
|----------------------------------------------|--------|------------------------------|
| the end of the delay after its last request  | yes    | a shorter delay              |
| the end of the delay after a crash           | no     | a shorter delay              |
| the end of a wait after 429, 503 or slowness | yes    | nothing                      |
| the end of a back-off after errors in a row  | yes    | `forget_robots_and_failures` |
| the next probe of a server that is down      | no     | `forget_robots_and_failures` |
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import msgspec
from msgspec.structs import replace

from crawlerd.core.fetch.backoff import MAX_ASKED_WAIT_S, Backoff
from crawlerd.core.fetch.limits import Clock, Gate
from crawlerd.model.reasons import Reason
from crawlerd.model.records import DAY_S
from crawlerd.plugins.protocols.base import FetchError, Trouble
from crawlerd.plugins.protocols.robots import Robots
from crawlerd.settings.schema import Fetch
from crawlerd.store.crawldb import Host, Origin

_NEVER = -math.inf
# The wait after each failure in a row to get a robots.txt. `crawl` waits through the first three.
PROBE_WAITS_S = (1, 3, 8, 120, 600, 1800, 3600, 3 * 3600, 6 * 3600)
_FIRST_LONG_WAIT = 3
_MISSES_BEFORE_PROBE = 2
_PROBES_TO_CONFIRM = 4
_ROUNDS_TO_CONFIRM = 4  # So that time in which the crawler was stopped does not count against a server.
_DEFERRED_BEFORE_REST = 50
_SKIP_ROBOTS_S = 3600.0
_IDLE_S = 60.0
_SLOW = "it has become slow"
_TROUBLE_MEMORY_S = 900.0
# A rule takes ten times the memory of its packed form, so longer lists stay packed.
_MAX_UNPACKED_RULES = 2000


@lru_cache(maxsize=4)
def _unpack(packed: bytes) -> Robots:
    return msgspec.msgpack.decode(packed, type=Robots)


class OriginState:
    """One scheme, host and port: its robots.txt, and whether its server is up. For the event loop only.

    An argument named `now` is the time of day, as stored. `retry_at` is on the monotonic clock.
    """

    __slots__ = (
        "_clock",
        "_failures",
        "_misses",
        "_packed",
        "_postponed_for",
        "_skipped_until",
        "is_guessing",
        "retry_at",
        "stored",
    )

    def __init__(self, stored: Origin, clock: Clock) -> None:
        self._keep(stored)
        self.retry_at = _NEVER  # No request goes to this origin before then.
        self.is_guessing = False  # A guess at its sitemap has been made, and is not yet answered.
        self._clock = clock
        self._skipped_until = _NEVER
        self._failures = 0  # Attempts in a row that could not get its robots.txt.
        self._misses = 0  # Page requests in a row that could not reach it.
        self._postponed_for = Reason.OTHER

    def _keep(self, stored: Origin) -> None:
        self.stored = stored
        self._packed = b""  # If not empty, this stands for `stored.robots`.
        if stored.robots is not None and len(stored.robots.rules) > _MAX_UNPACKED_RULES:
            self.stored = replace(stored, robots=None)
            self._packed = msgspec.msgpack.encode(stored.robots)

    def wait_s(self) -> float:
        return max(0.0, self.retry_at - self._clock())

    def rules(self, agent: str, now: float) -> Robots | None:
        """None if robots.txt must be fetched first. A copy serves for a day at most (RFC 9309, section 2.4)."""
        stored = self.stored
        is_fresh = 0 <= now - stored.robots_at < DAY_S and stored.agent == agent
        return self._robots() if is_fresh else None

    def _robots(self) -> Robots | None:
        return _unpack(self._packed) if self._packed else self.stored.robots

    def robots_fetched(self, robots: Robots, agent: str, now: float) -> Origin:
        """Returns what is to be stored."""
        stored = Origin(robots, now, agent, guess_sitemap_at=self.stored.guess_sitemap_at)
        self._keep(stored)
        self._failures = 0
        self._misses = 0
        self._postponed_for = Reason.OTHER
        return stored

    def wants_sitemap_guess(self, now: float) -> bool:
        if self.is_guessing or now < self.stored.guess_sitemap_at:
            return False
        robots = self._robots()
        return robots is not None and not robots.sitemaps

    def sitemap_guessed(self, again_at: float) -> Origin:
        """Returns what is to be stored."""
        self.is_guessing = False
        self.stored = replace(self.stored, guess_sitemap_at=again_at)
        return replace(self.stored, robots=self._robots())

    def robots_postponed(self, wait_s: float, reason: str, cause: Reason = Reason.OTHER) -> None:
        """The request could not be made, through no fault of this server."""
        self.retry_at = self._clock() + wait_s
        self.stored.reason = reason
        self._postponed_for = cause

    @property
    def cause(self) -> Reason:
        """Why the origin's URLs wait, if its server is not to blame."""
        return Reason.OTHER if self.stored.failing_since else self._postponed_for

    def robots_skipped(self) -> Origin:
        """The server answers, but gives no robots.txt. URLs that need not obey it go on. Returns what is to be stored."""
        self._skipped_until = max(self._clock() + _SKIP_ROBOTS_S, self.retry_at)
        self._misses = 0
        if not self.wait_s():
            self.stored = replace(self.stored, failing_since=0.0, failed_rounds=0, reason="")
        return replace(self.stored, robots=self._robots())

    def is_robots_skipped(self) -> bool:
        return self._clock() < self._skipped_until

    def robots_failed(self, error: FetchError, now: float, grace_s: float) -> float:
        """Returns the wait until the next probe."""
        if error.trouble is Trouble.MISCONFIGURED:
            self._failures = max(self._failures, _FIRST_LONG_WAIT)
        wait_s = PROBE_WAITS_S[min(self._failures, len(PROBE_WAITS_S) - 1)]
        self._failures += 1
        self.retry_at = self._clock() + wait_s
        since = self.stored.failing_since or now
        self.stored = replace(self.stored, robots_at=0.0, failing_since=since, reason=str(error))
        if abs(now - self.stored.round_at) >= grace_s / _ROUNDS_TO_CONFIRM:
            self.stored.failed_rounds += 1
            self.stored.round_at = now
        return wait_s

    def expire_robots(self) -> None:
        self.stored.robots_at = 0.0
        self._skipped_until = _NEVER

    def page_reached(self) -> None:
        self._misses = 0

    def page_missed(self) -> None:
        self._misses += 1
        if self._misses >= _MISSES_BEFORE_PROBE:
            # Expire robots.txt, so that the next request tests the server without using up a URL's retries.
            self.expire_robots()

    def is_gone(self, now: float, grace_s: float) -> bool:
        """Whether the server has been down for the grace period, and was found so often enough."""
        if self._failures < _PROBES_TO_CONFIRM or self.stored.failed_rounds < _ROUNDS_TO_CONFIRM:
            return False
        return now - self.stored.failing_since >= grace_s

    def failed_lately(self) -> bool:
        return self._failures > 0 and self.retry_at >= self._clock() - _TROUBLE_MEMORY_S

    def forget_robots_and_failures(self) -> None:
        self.expire_robots()
        self.retry_at = _NEVER
        self._failures = 0


class LiveHost:
    """A host name in this run, whatever the port. It owns the host's delays, rests and origins.

    For the event loop only. Others read its public fields, and change them only through its methods.
    """

    __slots__ = (
        "_asked_until",
        "_backoff",
        "_clock",
        "_crashed_at",
        "_crawl_delay_s",
        "_deferred_in_a_row",
        "_down_until",
        "_ended_at",
        "_failing_until",
        "_own_delay_s",
        "_request_s",
        "_settings",
        "_started_at",
        "_why_resting",
        "crawl_delays",
        "gate",
        "is_fetching_robots",
        "is_loaded",
        "is_paused",
        "name",
        "origins",
    )

    def __init__(self, name: str, settings: Fetch, clock: Clock, crashed_at: float | None = None) -> None:
        """A request may have ended just before a crash with nothing stored, so a delay follows `crashed_at`."""
        self.name = name
        self.gate = Gate(settings.per_host, clock)  # Every request to the host passes through this.
        self.origins: dict[str, OriginState] = {}
        self.crawl_delays: dict[str, float] = {}  # By origin. The longest holds for the whole host.
        self.is_loaded = False  # Whether its stored waits have been read.
        self.is_paused = False
        self.is_fetching_robots = False
        self._settings = settings
        self._clock = clock
        self._backoff = Backoff()
        self._own_delay_s: float | None = None  # The operator's, in place of `fetch.delay_s`.
        self._crawl_delay_s = 0.0
        self._crashed_at = _NEVER if crashed_at is None else crashed_at
        self._started_at = _NEVER
        self._ended_at = _NEVER
        self._asked_until = _NEVER
        self._failing_until = _NEVER
        self._down_until = _NEVER
        self._request_s = 0.0  # The recent time that a request takes.
        self._deferred_in_a_row = 0
        self._why_resting = ""  # Empty for a rest that is only the delay.
        self._reschedule()

    @property
    def delay_s(self) -> float:
        chosen_s = self._settings.delay_s if self._own_delay_s is None else self._own_delay_s
        return max(chosen_s, self._crawl_delay_s)

    @property
    def pace_s(self) -> float:
        """The time from one request to the next. It is never 0."""
        return max(self.delay_s + self._request_s / self.gate.limit, 1e-4)

    @property
    def ready_at(self) -> float:
        return self.gate.not_before

    @property
    def is_held(self) -> bool:
        """Whether no page may be requested, however long the host has rested."""
        return self.is_paused or self.is_fetching_robots

    def is_ready(self) -> bool:
        return not self.is_held and self.ready_at <= self._clock()

    def ready_within_visit_at(self) -> float:
        """When a visit may make its next request. The plain delay comes after a visit, and not within it."""
        after_crawl_delay = max(self._started_at, self._ended_at) + self._crawl_delay_s
        return max(after_crawl_delay, self._asked_until, self._failing_until, self._down_until)

    def owed_s(self) -> float:
        """What is left of the rests that must outlast this run."""
        return max(0.0, self._owed_until() - self._clock())

    def is_idle(self) -> bool:
        """Whether it has been unused for so long that nothing is lost by forgetting it."""
        if self.gate.busy or self.ready_at >= self._clock() - _IDLE_S:
            return False
        return not any(origin.failed_lately() for origin in self.origins.values())

    def origin(self, name: str, stored: Origin | None = None) -> OriginState:
        """`stored` is used only if the origin is new to this run."""
        state = self.origins.get(name)
        if state is None:
            state = self.origins[name] = OriginState(stored or Origin(), self._clock)
        return state

    def load(self, stored: Host, now: float) -> None:
        """Take up what an earlier run stored, unless that has been done. `now` is the time of day."""
        if self.is_loaded:
            return
        self.is_loaded = True
        self.is_paused = stored.paused
        self._own_delay_s = stored.delay_s
        self._set_crawl_delays(stored.crawl_delays)
        wait_s = min(stored.not_before - now, MAX_ASKED_WAIT_S)
        if wait_s > self.delay_s:
            self._ended_at = self._clock()
            self._asked_until = self._clock() + wait_s
            self._why_resting = "it asked for a wait, or was failing"
        elif wait_s > 0:
            self._ended_at = self._clock() + wait_s - self.delay_s
        self._reschedule()

    def steer(self, paused: bool, delay_s: float | None) -> None:
        """The operator has paused or resumed the host, or set its delay. A rest that has begun changes too."""
        self.is_paused = paused
        self._own_delay_s = delay_s
        self._reschedule()

    def inherit_backoff(self, earlier: "LiveHost") -> None:
        self._backoff = earlier._backoff

    def is_slowed_down(self) -> bool:
        return self._backoff.troubled

    def set_crawl_delay(self, origin: str, delay_s: float) -> None:
        self._set_crawl_delays(self.crawl_delays | {origin: delay_s})
        self._reschedule()

    @contextmanager
    def fetching_robots(self) -> Iterator[None]:
        self.is_fetching_robots = True
        try:
            yield
        finally:
            self.is_fetching_robots = False

    def request_started(self) -> None:
        """The delay spaces the starts too, where `fetch.per_host` allows several requests at once."""
        self._started_at = self._clock()
        self._reschedule()

    def request_took(self, seconds: float) -> None:
        self._request_s += (0.2 if self._request_s else 1.0) * (seconds - self._request_s)

    def request_answered(self, latency_s: float | None) -> None:
        """A `latency_s` of None says nothing about the server's load."""
        self._ask_rest(self._backoff.answered(latency_s), _SLOW)

    def request_throttled(self, status: int, retry_after_s: float, first_attempt: bool) -> None:
        rest_s = max(self._backoff.throttled(self.delay_s, first_attempt), retry_after_s)
        self._ask_rest(rest_s, f"it answered HTTP {status}")

    def request_failed(self, why: str, first_attempt: bool) -> None:
        rest_s = self._backoff.failed(self.delay_s, first_attempt)
        self._failing_until = max(self._failing_until, self._clock() + rest_s)
        self._end_request(rest_s, why)

    def request_abandoned(self) -> None:
        """The request ended for a reason of the crawler's own."""
        self._end_request(0.0, "")

    def url_deferred(self, origin: OriginState) -> None:
        """A URL has stepped aside because its server is down, in case the host has another origin that is up.

        After many such URLs in a row, the whole host rests until that server's next probe.
        """
        self._deferred_in_a_row += 1
        if self._deferred_in_a_row >= _DEFERRED_BEFORE_REST:
            self._deferred_in_a_row = 0
            self._down_until = max(self._down_until, origin.retry_at)
            self._why_resting = origin.stored.reason
            self._reschedule()

    def url_allowed(self) -> None:
        self._deferred_in_a_row = 0

    def forget_robots_and_failures(self) -> None:
        """The delay and any wait that the server asked for still hold."""
        for origin in self.origins.values():
            origin.forget_robots_and_failures()
        self._failing_until = _NEVER
        self._down_until = _NEVER
        if self._asked_until <= self._clock():
            self._why_resting = ""
        self._reschedule()

    def unusual_wait(self, with_crawl_delay: bool = False) -> tuple[float, str] | None:
        """The longest wait of the host or an origin, beyond the plain delay: the seconds left, and the reason."""
        waits = [(origin.retry_at, origin.stored.reason) for origin in self.origins.values()]
        if self._why_resting:
            waits.append((self.ready_at, self._why_resting))
        elif with_crawl_delay and self._crawl_delay_s:
            waits.append((self.ready_at, f"Crawl-delay: {self._crawl_delay_s:g}"))
        until, reason = max(waits, default=(_NEVER, ""))
        left_s = until - self._clock()
        return (left_s, reason) if left_s > 0 else None

    def keeps_failing(self) -> bool:
        """Whether its errors are the host's, and not those of single pages."""
        return self._backoff.keeps_failing

    def _set_crawl_delays(self, delays: dict[str, float]) -> None:
        self.crawl_delays = {origin: delay_s for origin, delay_s in delays.items() if delay_s}
        self._crawl_delay_s = min(max(delays.values(), default=0.0), MAX_ASKED_WAIT_S)
        self.gate.set_limit(1 if self._crawl_delay_s else self._settings.per_host)

    def _ask_rest(self, rest_s: float, why: str) -> None:
        self._asked_until = max(self._asked_until, self._clock() + rest_s)
        self._end_request(rest_s, why)

    def _end_request(self, rest_s: float, why: str) -> None:
        self._ended_at = self._clock()
        self._why_resting = why if rest_s > self.delay_s else ""
        self._reschedule()

    def _owed_until(self) -> float:
        return max(self._ended_at + self.delay_s, self._asked_until, self._failing_until)

    def _reschedule(self) -> None:
        after_delay = max(self._started_at, self._crashed_at) + self.delay_s
        self.gate.rest_until(max(after_delay, self._owed_until(), self._down_until))
