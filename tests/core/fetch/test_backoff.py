"""How long a host rests after slow answers, throttling and errors."""

import pytest

from crawlerd.core.fetch.backoff import Backoff, retry_after_s


def test_one_slow_answer_earns_no_rest_but_several_do():
    backoff = Backoff()
    assert [backoff.answered(latency_s) for latency_s in [0.1] * 5 + [0.8, 0.1]] == [0] * 7
    assert [backoff.answered(3) for _ in range(3)][-1] > 3


def test_throttling_doubles_the_rest_and_the_old_pace_returns_gradually():
    backoff = Backoff()
    assert [backoff.throttled(1, first_attempt=True) for _ in range(3)] == [2, 4, 8]
    rests = [backoff.answered(0.1) for _ in range(40)]
    assert rests[0] > 2
    assert rests[-1] == 0


def test_only_many_errors_in_a_row_earn_a_rest():
    backoff = Backoff()
    assert [backoff.failed(0, first_attempt=True) for _ in range(8)] == [0, 0, 0, 0, 0, 1, 2, 4]


@pytest.mark.parametrize(
    ("headers", "wait_s"),
    [
        pytest.param(
            {"retry-after": "Sun, 06 Nov 1994 08:50:00 GMT", "date": "Sun, 06 Nov 1994 08:49:00 GMT"},
            60,
            id="by-the-servers-clock",
        ),
        pytest.param({"retry-after": "nan"}, 0, id="not-a-number"),
        pytest.param({"retry-after": "1e99"}, 86_400, id="capped"),
        pytest.param({}, 0, id="absent"),
    ],
)
def test_retry_after(headers, wait_s):
    assert retry_after_s(headers, 1e9) == wait_s
