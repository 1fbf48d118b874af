import random

import pytest

from tests.support.sim import url_of
from tests.support.web import redirect


@pytest.mark.parametrize("seed", range(5))
def test_depth_is_the_shortest_path_in_any_order(sim, seed):
    rng = random.Random(seed)
    names = [f"n{i}" for i in range(40)]
    graph = {name: rng.sample(names, rng.randint(1, 3)) for name in names}
    depths = {"n0": 1}
    for name in (queue := ["n0"]):
        for target in graph[name]:
            if target not in depths and depths[name] < 6:
                depths[target] = depths[name] + 1
                queue.append(target)
    sim.open(scoring__depth__max=6).add_graph(graph)
    sim.inject("n0")
    while waiting := sim.frontier():
        sim.visit(max(rng.sample(waiting, min(3, len(waiting))), key=lambda row: sim.datum(row[3]).depth)[3])
        sim.tend()
    assert sim.column("depth") == depths


def test_scope_follows_only_a_seeds_first_permanent_redirect(sim):
    sim.open(scope__mode="host").pages |= {
        url_of("a"): redirect(url_of("b")),
        url_of("b"): redirect(url_of("c")),
        "http://c.test/out": redirect(url_of("d")),
        url_of("t"): redirect(url_of("u"), 302),
    }
    sim.add_page("c", links=["http://c.test/out"])
    sim.inject("a", "t")
    sim.crawl()
    assert set(sim.column("status")) == {"a", "b", "c", "http://c.test/out".removeprefix("http://"), "t"}
    assert "out of scope" in sim.row("t")["reason"]
