import signal

import pytest

from tests.support.harness import wait_for


@pytest.mark.slow
def test_bench_measures_and_leaves_nothing(crawler):
    (row,) = crawler.json("bench", "--pages", 150)
    assert row["pages"] >= 150
    assert row["disk_bytes_per_page"] > 1000
    assert list(crawler.directory.parent.iterdir()) == []


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_bench_leaves_nothing(crawler, number):
    beside = crawler.directory.parent
    process = crawler.start("bench", "--pages", 50_000)
    wait_for(lambda: list(beside.glob(".crawlerd-bench-*/segments/*")))
    process.send_signal(number)
    assert process.wait(30) == 130
    assert list(beside.iterdir()) == []
