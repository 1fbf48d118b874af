"""A host's timing, on a clock that the test moves."""

import pytest

from crawlerd.core.fetch.host import LiveHost
from crawlerd.model.records import DAY_S
from crawlerd.plugins.protocols.base import FetchError, Trouble
from crawlerd.plugins.protocols.robots import Robots, parse_robots
from crawlerd.settings.schema import Fetch
from crawlerd.store.crawldb import Host
from tests.support.fetching import ManualClock

NOW = 1_800_000_000.0
ORIGIN = "http://a.test"
REFUSED = FetchError(Trouble.UNREACHABLE, "connection refused")


@pytest.fixture
def clock():
    return ManualClock()


@pytest.fixture
def host(clock):
    return LiveHost("a.test", Fetch(delay_s=5, per_host=4), clock)


def rest_s(host, clock):
    return max(0, host.ready_at - clock())


def test_a_host_rests_for_its_delay_from_the_end_of_a_request(host, clock):
    assert host.is_ready()
    host.request_started()
    assert rest_s(host, clock) == 5
    clock.advance(2)
    host.request_answered(0.1)
    clock.advance(4.75)
    assert not host.is_ready()
    clock.advance(0.25)
    assert host.is_ready()


def test_the_longest_crawl_delay_holds_for_the_whole_host_and_allows_one_request_at_once(host):
    host.set_crawl_delay(ORIGIN, 30)
    host.set_crawl_delay("https://a.test", 0)
    assert host.delay_s == 30
    assert host.gate.limit == 1
    host.set_crawl_delay(ORIGIN, 0)
    assert host.delay_s == 5
    assert host.gate.limit == 4


def test_a_new_delay_changes_a_rest_that_has_begun_but_no_wait_that_was_asked_for(host, clock):
    host.request_answered(0.1)
    host.steer(paused=False, delay_s=300)
    assert rest_s(host, clock) == 300
    host.steer(paused=False, delay_s=0)
    assert host.is_ready()
    host.request_throttled(429, retry_after_s=100, first_attempt=True)
    host.steer(paused=False, delay_s=1)
    assert host.unusual_wait() == (100, "it answered HTTP 429")


@pytest.mark.parametrize(
    ("stored", "wait_s"),
    [
        pytest.param(Host(not_before=NOW - 1), 0, id="over"),
        pytest.param(Host(not_before=NOW + 3), 3, id="part-of-the-delay"),
        pytest.param(Host(not_before=NOW + 500), 500, id="asked-for"),
        pytest.param(Host(not_before=NOW + 9 * DAY_S), DAY_S, id="the-date-went-back"),
    ],
)
def test_a_stored_wait_is_taken_up(host, clock, stored, wait_s):
    host.load(stored, NOW)
    assert rest_s(host, clock) == wait_s
    assert host.owed_s() == wait_s


def test_a_crash_is_followed_by_a_whole_delay(clock):
    host = LiveHost("a.test", Fetch(delay_s=5), clock, crashed_at=clock())
    assert rest_s(host, clock) == 5
    host.load(Host(crawl_delays={ORIGIN: 60}), NOW)
    assert rest_s(host, clock) == 60


def test_forgetting_ends_a_back_off_after_errors_but_not_the_delay(host, clock):
    for _ in range(9):
        host.request_failed("it keeps failing", first_attempt=True)
    assert rest_s(host, clock) == 80
    host.forget_robots_and_failures()
    assert rest_s(host, clock) == 5
    assert host.unusual_wait() is None


def test_robots_txt_serves_for_a_day_and_for_one_agent(host):
    origin = host.origin(ORIGIN)
    origin.robots_fetched(Robots(), "crawlerd", NOW)
    assert origin.rules("crawlerd", NOW + DAY_S - 1) == Robots()
    assert origin.rules("crawlerd", NOW + DAY_S) is None
    assert origin.rules("crawlerd", NOW - 1) is None
    assert origin.rules("other", NOW) is None


def test_a_very_long_robots_txt_is_held_packed_and_still_applies_whole(host):
    lines = "".join(f"Disallow: /{n}/\n" for n in range(3000))
    robots = parse_robots(f"User-agent: *\n{lines}".encode(), "crawlerd")
    origin = host.origin(ORIGIN)
    assert origin.robots_fetched(robots, "crawlerd", NOW).robots == robots
    assert origin.stored.robots is None
    assert origin.rules("crawlerd", NOW) == robots
    origin.robots_fetched(Robots(), "crawlerd", NOW)
    assert origin.rules("crawlerd", NOW) == Robots()


def test_a_server_that_is_down_is_probed_at_growing_intervals(host):
    origin = host.origin(ORIGIN)
    waits_s = [origin.robots_failed(REFUSED, NOW, grace_s=7 * DAY_S) for _ in range(10)]
    assert waits_s == [1, 3, 8, 120, 600, 1800, 3600, 10_800, 21_600, 21_600]
    assert not origin.is_gone(NOW + 30 * DAY_S, grace_s=7 * DAY_S)  # It was seen down on one day only.
    for days in (2, 4, 7):
        origin.robots_failed(REFUSED, NOW + days * DAY_S, grace_s=7 * DAY_S)
    assert origin.is_gone(NOW + 7 * DAY_S, grace_s=7 * DAY_S)
