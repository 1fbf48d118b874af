import random

import pytest

from crawlerd.model.records import Slot


@pytest.mark.parametrize("seed", range(6))
def test_the_frontier_always_gives_the_best_url_that_is_not_leased(sim, seed):
    rng, scores, leased = random.Random(seed), {}, []
    sim.open(scoring__chain=["opic"], scoring__opic__mode="nutch")
    for step in range(150):
        waiting = {url: score for url, score in scores.items() if url not in {job.url for job in leased}}
        match rng.choice(["inject", "inject", "rescore", "take", "take", "finish", "restart"]):
            case "inject" | "rescore" as move:
                url = (
                    rng.choice(sorted(waiting)) if move == "rescore" and waiting else f"http://a.test/{step}"
                )
                scores[url] = 2.0 ** rng.randint(0, 12)
                sim.inject(url, mode="update", score=scores[url])
            case "take":
                jobs = sim.take(("a.test", Slot.NEW), count := rng.randint(1, 3))
                assert [job.url for job in jobs] == sorted(waiting, key=lambda url: (-waiting[url], url))[
                    :count
                ]
                leased += jobs
            case "finish" if leased:
                sim.commit([job := leased.pop(rng.randrange(len(leased)))])
                del scores[job.url]
            case "restart" if rng.random() < 0.3:
                sim.open()
                leased = []


def test_a_queue_whose_cursor_was_dropped_goes_on_where_it_was(sim, monkeypatch):
    monkeypatch.setattr("crawlerd.store.frontier.MAX_CURSORS", 2)
    hosts = [f"{name}.test" for name in "abcdef"]
    sim.open().inject(*(f"http://{host}/{number}" for host in hosts for number in range(3)))
    taken = [job.url for _ in range(4) for host in hosts for job in sim.take((host, Slot.NEW), 1)]
    assert taken == [f"http://{host}/{number}" for number in range(3) for host in hosts]
