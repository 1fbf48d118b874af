from math import inf

import pytest

from crawlerd.engine.time_left import Work, slowest, urls_to_fetch
from crawlerd.model.records import CrawlDatum, Slot
from crawlerd.model.states import url_state_of
from crawlerd.store.crawldb import Failure, Host

FAST = Work("fast", 1000, 0.1)
SLOW = Work("slow", 60, 5.0)


@pytest.mark.parametrize(
    ("works", "pages_left", "seconds", "host"),
    [
        pytest.param([SLOW, FAST], inf, 300, "slow", id="the-slowest-host-and-not-the-largest"),
        pytest.param([SLOW, FAST._replace(rest_s=600)], inf, 700, "fast", id="a-rest-comes-first"),
        pytest.param([SLOW], 10, 50, "slow", id="a-budget"),
        pytest.param([SLOW, FAST], 102, 10, "slow", id="hosts-share-a-budget"),
        pytest.param([SLOW, FAST], 1030, 150, "slow", id="one-host-ends-within-the-budget"),
        pytest.param([SLOW, FAST], 5000, 300, "slow", id="a-budget-that-is-not-reached"),
        pytest.param([SLOW], 0, 0, "slow", id="a-spent-budget"),
    ],
)
def test_the_estimate(works, pages_left, seconds, host):
    assert slowest(works, pages_left) == (pytest.approx(seconds), host)


@pytest.mark.parametrize(
    ("values", "max_per_host", "urls"),
    [
        pytest.param({}, None, 12, id="both-origins"),
        pytest.param({"paused": True}, None, 0, id="paused"),
        pytest.param({"failures": {"http://a.test": Failure("refused", 1, 2)}}, None, 2, id="one-is-dead"),
        pytest.param({"requested": 4}, 7, 3, id="a-budget"),
    ],
)
def test_the_urls_that_count(values, max_per_host, urls):
    new = url_state_of(CrawlDatum(slot=Slot.NEW))
    host = Host(states={"http://a.test": {new: 10}, "https://a.test": {new: 2}}, **values)
    assert urls_to_fetch(host, max_per_host) == urls
