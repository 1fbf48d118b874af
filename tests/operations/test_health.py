import pytest

from crawlerd.model.records import Status
from crawlerd.operations.health import STATUS_WORDS, health_of, limit_in_words

WELL = {"state": "running", "limit": "politeness", "active_hosts": 100, "failing_hosts": 0}


@pytest.mark.parametrize(
    ("change", "word", "limit"),
    [
        pytest.param({}, "running", "the delay between requests", id="well"),
        pytest.param({"limit": "parse"}, "running", "parsing", id="parse"),
        pytest.param({"failing_hosts": 9}, "running", "the delay", id="a-few-of-many-hosts"),
        pytest.param({"failing_hosts": 10}, "degraded", "the delay", id="a-tenth"),
        pytest.param(
            {"failing_hosts": 1, "stalled": True}, "stalled", "failing hosts", id="only-failing-hosts"
        ),
        pytest.param({"index": {"solr": {"error": "down"}}}, "degraded", "the delay", id="writer"),
        pytest.param(
            {"state": "paused", "limit": "paused", "stalled": True}, "paused", "the pause", id="paused"
        ),
    ],
)
def test_the_badge_and_the_limit(change, word, limit):
    assert health_of(WELL | change).word == word
    assert limit_in_words(WELL | change).startswith(limit)


def test_every_status_has_words():
    assert set(STATUS_WORDS) == set(Status)
