import pytest

from crawlerd.engine.stored_status import stored_status
from crawlerd.model.records import Status
from crawlerd.operations.health import STATUS_WORDS, health_of, limit_in_words
from crawlerd.store.crawldb import Meta

WELL = stored_status(Meta(), []) | {
    "state": "running",
    "limit": "politeness",
    "active_hosts": 100,
    "hosts": 100,
}
PAUSED = {"paused_hosts": 1, "paused": [{"host": "a.test"}], "limit": "idle"}
WITH_WORK = {"held_up": {"paused": 5}}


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
        pytest.param({"urls": 100, "failing_urls": 9}, "running", "the delay", id="a-few-of-many-urls"),
        pytest.param({"urls": 100, "failing_urls": 10}, "degraded", "the delay", id="a-tenth-of-the-urls"),
        pytest.param({"urls": 5, "by_kind": {"searchable/stale": 5}}, "degraded", "the delay", id="stale"),
        pytest.param({"index": {"solr": {"error": "down"}}}, "degraded", "the delay", id="writer"),
        pytest.param({"finished": True, "failing_hosts": 50}, "finished", "the delay", id="dead-seeds"),
        pytest.param(PAUSED | WITH_WORK, "paused", "the pause of", id="only-a-paused-host-has-work"),
        pytest.param(PAUSED | WITH_WORK | {"due_urls": 1}, "running", "nothing", id="others-have-work-too"),
        pytest.param(PAUSED | {"hosts": 1, "finished": True}, "paused", "the pause of", id="the-only-host"),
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
