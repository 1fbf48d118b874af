"""Which host is picked next, on a clock that the test moves."""

import asyncio
import math
import random

import pytest

from crawlerd.core.fetch.host_queues import HostQueues
from crawlerd.core.messages import Lease, Supply
from crawlerd.model.records import CrawlDatum, Slot
from crawlerd.plugins.protocols.base import FetchError, Trouble
from crawlerd.settings.schema import Settings
from crawlerd.store.crawldb import Host, Origin
from tests.support.fetching import ManualClock


@pytest.fixture
def clock():
    return ManualClock()


@pytest.fixture
def queues(clock):
    return HostQueues(Settings(), clock, after_crash=False, clock=clock)


def enter(queues, slot=Slot.NEW, **sorts):
    queues.entered({(name, slot): sort for name, sort in sorts.items()})


def picks(queues, pages_left=math.inf):
    """The names of the hosts that can be picked now, in order. They stay claimed."""
    return [host.name for host, _ in iter(lambda: queues.pick(pages_left), None)]


def test_the_best_ready_host_goes_first_and_a_claimed_one_is_not_picked_again(queues):
    enter(queues, a=1, b=3, c=2)
    assert picks(queues) == ["b", "c", "a"]
    queues.release(queues.host("a"))
    assert picks(queues) == ["a"]


def test_a_resting_host_holds_up_no_other_and_returns_on_time(queues, clock):
    enter(queues, best=9, other=1)
    host, _ = queues.pick()
    host.request_answered(0.1)
    queues.release(host)
    assert picks(queues) == ["other"]
    assert queues.next_rest_ends() == clock() + 1
    clock.advance(1)
    assert picks(queues) == ["best"]


@pytest.mark.parametrize(
    ("scheme", "rest_s", "has_budget", "run"),
    [
        pytest.param("https", 1, False, 8, id="tls"),
        pytest.param("http", 1, False, 1, id="no-handshake-to-save"),
        pytest.param("https", 60, False, 1, id="connection-has-closed"),
        pytest.param("https", 1, True, 1, id="page-budget"),
    ],
)
async def test_a_tls_connection_serves_a_run_of_pages_before_a_better_host(
    queues, clock, scheme, rest_s, has_budget, run
):
    if has_budget:
        queues.favour_best(2)
    enter(queues, warm=1)
    leases = [Lease(f"{scheme}://warm/{number}", 1.0, CrawlDatum(), 0.0) for number in range(20)]
    queues.supplied([Supply(("warm", Slot.NEW), leases, None, Host(), {f"{scheme}://warm": Origin()})])
    served = 0
    while (host := queues.pick()[0]).name == "warm":
        await queues.next_job(host, Slot.NEW)
        served += 1
        host.request_answered(0.1)
        queues.release(host)
        enter(queues, better=20)
        clock.advance(rest_s)
    assert served == run


def test_recrawls_get_their_share_but_freegen_goes_first(queues):
    def next_lane():
        host, slot = queues.pick()
        queues.release(host)
        return slot

    enter(queues, new=100)
    enter(queues, Slot.RECRAWL, old=1)
    assert [next_lane() for _ in range(40)].count(Slot.RECRAWL) == 10
    enter(queues, new=math.inf)
    assert {next_lane() for _ in range(10)} == {Slot.NEW}


def test_a_paused_host_is_picked_only_when_it_is_resumed(queues):
    enter(queues, a=1)
    queues.steered("a", paused=True, delay_s=None)
    assert picks(queues) == []
    assert list(queues.left_waiting(longer_than_s=60)) == ["a"]
    queues.steered("a", paused=False, delay_s=None)
    assert picks(queues) == ["a"]


def test_only_favourites_are_picked(queues):
    queues.favour_best(2)
    enter(queues, a=9, b=8, c=1)
    assert picks(queues) == ["a", "b"]


def test_favourites_whose_scores_rise_a_little_are_still_picked(queues):
    queues.favour_best(2)
    enter(queues, a=1.0, b=1.0)
    enter(queues, a=1.08, b=1.08)
    assert sorted(picks(queues)) == ["a", "b"]


async def test_a_lane_is_stocked_on_demand_and_gives_its_best_url_first(queues):
    enter(queues, a=2)
    assert not queues.hungry.is_set()
    host, slot = queues.pick()
    waiting = asyncio.create_task(queues.next_job(host, slot))
    await queues.hungry.wait()
    (want,) = queues.take_wants()
    best, second = (Lease(f"http://a/{sort}", sort, CrawlDatum(), 0.0) for sort in (2, 1))
    queues.supplied([Supply(want.queue, [best, second], None, Host(), {})])
    assert await waiting is best
    queues.put_back(host, slot, best)
    assert [await queues.next_job(host, slot) for _ in range(3)] == [best, second, None]
    assert not queues.has_work()


def test_tidying_forgets_only_hosts_with_nothing_to_do_or_to_remember(queues, clock):
    enter(queues, working=1)
    queues.host("idle").request_answered(0.1)
    queues.host("asked").request_throttled(429, retry_after_s=3600, first_attempt=True)
    queues.host("down").origin("http://down").robots_failed(FetchError(Trouble.UNREACHABLE, "no"), clock(), 1)
    clock.advance(100)
    queues.tidy()
    assert set(queues.hosts) == {"working", "asked", "down"}


@pytest.fixture
def two_awake(monkeypatch):
    monkeypatch.setattr("crawlerd.core.fetch.host_queues.ALWAYS_AWAKE", 2)


@pytest.mark.parametrize("seed", range(10))
def test_hosts_are_picked_in_the_same_order_whether_or_not_they_sleep(monkeypatch, seed):
    def order_with(awake):
        monkeypatch.setattr("crawlerd.core.fetch.host_queues.ALWAYS_AWAKE", awake)
        rng, clock, order = random.Random(seed), ManualClock(), []
        queues = HostQueues(Settings(), clock, after_crash=seed % 2, clock=clock)
        for power in rng.sample(range(200), 200):
            number = rng.randrange(30)
            slot = Slot.ASSET if number == 0 else Slot.RECRAWL if number < 10 else Slot.NEW
            enter(queues, slot, **{f"h{number}": 2.0**power})
            if rng.random() < 0.5 and (pick := queues.pick()):
                order.append((pick[0].name, pick[1]))
                pick[0].request_answered(0.1)
                queues.release(pick[0])
            clock.advance(rng.choice([0, 0.1, 0.1, 100] if order else [0.1]))
            queues.tidy()
        return order

    assert order_with(awake=2) == order_with(awake=100) != []


def test_a_sleeping_host_has_no_state_but_counts_as_work(two_awake, queues):
    queues.host("first"), queues.host("second")
    enter(queues, a=1, b=2)
    enter(queues, Slot.ASSET, a=1)
    assert (set(queues.hosts), queues.sleeping_hosts) == ({"first", "second"}, 2)
    assert queues.has_work()
    assert queues.has_ready()
    assert queues.has_assets_within(0)
    assert picks(queues) == ["a", "b"]
    assert queues.sleeping_hosts == 0


def test_hosts_sleep_through_the_wait_after_a_crash(two_awake, clock):
    queues = HostQueues(Settings(), clock, after_crash=True, clock=clock)
    enter(queues, a=1, b=2, c=3, d=4)
    assert (picks(queues), queues.sleeping_hosts) == ([], 2)
    clock.advance(1)
    assert picks(queues) == ["d", "c", "b", "a"]


def test_only_an_unused_host_with_nothing_to_remember_falls_asleep(two_awake, queues, clock):
    for name in ("unused", "recent", "paused", "slowed", "claimed", "stocked"):
        queues.host(name)
        enter(queues, **{name: 1})
    queues.steered("paused", paused=True, delay_s=None)
    queues.host("slowed").request_throttled(429, retry_after_s=1, first_attempt=True)
    queues.claim("claimed")
    queues.put_back(queues.host("stocked"), Slot.NEW, Lease("http://stocked/", 1, CrawlDatum(), 0.0))
    clock.advance(100)
    queues.host("recent").request_answered(0.1)
    queues.tidy()
    assert set(queues.hosts) == {"recent", "paused", "slowed", "claimed", "stocked"}
    assert picks(queues).count("unused") == 1


@pytest.mark.parametrize("slot", [Slot.NEW, Slot.RECRAWL])
def test_pages_that_are_reserved_keep_out_only_hosts_that_are_no_better(queues, slot):
    enter(queues, slot, a=1, b=1, c=1)
    assert picks(queues, pages_left=2) == ["a", "b"]
    enter(queues, slot, better=2)
    assert picks(queues, pages_left=2) == ["better"]


def stock(queues, name, *sorts, is_guess=False):
    """The host has just been fetched from, and has leases left."""
    enter(queues, **{name: max(sorts)})
    leases = [Lease(f"http://{name}/", sort, CrawlDatum(), 0.0, is_guess=is_guess) for sort in sorts]
    queues.supplied([Supply((name, Slot.NEW), leases, None, Host(), {})])
    queues.host(name).request_answered(0.1)


def test_only_leases_that_will_not_be_used_soon_are_given_up(queues, clock):
    for name in ("passed-over", "recent", "throttled", "long-delay", "claimed"):
        stock(queues, name, 1)
    stock(queues, "guessing", 1, is_guess=True)
    queues.host("throttled").request_throttled(429, retry_after_s=3600, first_attempt=True)
    queues.steered("long-delay", paused=False, delay_s=300)
    queues.claim("claimed")
    clock.advance(30)
    queues.host("recent").request_answered(0.1)
    assert [lease.url for lease in queues.give_up_leases()] == ["http://passed-over/", "http://throttled/"]
    assert queues.has_work()


def test_leftover_leases_neither_hide_a_better_url_nor_keep_a_host_awake(two_awake, queues, clock):
    for name in "abc":
        queues.host(name)
        stock(queues, name, 0.1, 0.1, 0.1, 0.1)
    enter(queues, a=9, middling=1)
    clock.advance(100)
    queues.give_up_leases()
    queues.tidy()
    assert queues.sleeping_hosts == 2
    assert picks(queues) == ["a", "middling", "b", "c"]
