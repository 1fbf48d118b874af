import math
import random
from bisect import bisect_right

import pytest

from crawlerd.model.records import CrawlDatum
from crawlerd.plugins.loading import Context, Kind, load_one
from crawlerd.settings.schema import Schedule, Settings
from tests.support.harness import DAY_S
from tests.support.sim import url_of
from tests.support.web import Reply, html


@pytest.mark.parametrize("reply", [Reply(html("still")), Reply(status=404)])
def test_the_next_fetch_always_lies_ahead(sim, reply):
    sim.open().pages[url_of("a")] = reply
    sim.inject("a")
    for _ in range(25):
        assert len(sim.recrawl(days=91)) == 1
        assert sim.time_s < sim.datum("a").due_at <= sim.time_s + 90 * DAY_S
    assert sim.datum("a").interval_s > 30 * DAY_S


def freshness_and_requests(schedule, changes, end_s):
    """`changes` has the times at which each page changes. Freshness is the share of time that its copy is current."""
    plugin = load_one(Kind.SCHEDULE, Context(Settings(schedule=schedule)))
    fresh_s, requests = 0, 0
    for times in changes:
        datum, now, before = CrawlDatum(depth=3), 0.0, 0.0
        while now < end_s:
            seen = bisect_right(times, now)
            changed = seen != bisect_right(times, before) if now else None
            before, now = now, now + plugin.interval_s("", datum, changed, now - before)
            fresh_s += min(now, end_s, times[seen]) - before
            requests += 1
    return fresh_s / end_s / len(changes), requests


def test_the_default_schedule_keeps_more_pages_fresh_for_the_same_requests():
    chance, end_s, changes = random.Random(1), 365 * DAY_S, []
    for _ in range(150):
        mean_s, times = 10 ** chance.uniform(-1, 3) * DAY_S, [0.0]
        while times[-1] < end_s:
            times.append(times[-1] + chance.expovariate(1 / mean_s))
        changes.append(times[1:])

    adaptive, requests = freshness_and_requests(Schedule(), changes, end_s)
    interval_s = end_s / math.ceil(requests / len(changes)) + 1
    fixed, fixed_requests = freshness_and_requests(
        Schedule(mode="fixed", interval_s=interval_s), changes, end_s
    )

    assert fixed_requests >= requests
    assert adaptive > fixed
