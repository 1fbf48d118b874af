import pytest

from benchmarks.freshness import compare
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


def test_the_default_schedule_keeps_more_pages_fresh_for_the_same_requests():
    result = compare("wide", pages=150, days=365, seed=1)
    assert result["fixed_requests"] >= result["adaptive_requests"]
    assert result["adaptive"] > result["fixed"]
