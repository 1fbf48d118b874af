"""Over random graphs, orders, link changes and restarts."""

import random

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import spsolve

from crawlerd.store import ranks
from tests.support.cash import total_cash
from tests.support.sim import url_of
from tests.support.web import Reply, redirect


def wander(sim, rng, names, after_each=lambda: None):
    """Returns the links that each name had when it was last fetched."""
    graph = {}
    for _ in range(60):
        known = [name for name in names if sim.datum(name)]
        batch = rng.sample(known, min(len(known), rng.randint(1, 6)))
        for name in batch:
            others = [other for other in names if other != name]
            match rng.choices(["links", "gone", "moved", "error"], [12, 1, 1, 1])[0]:
                case "links":
                    graph[name] = rng.sample(others, rng.choice([0, 1, 2, 3, 8]))
                    sim.add_page(name, links=graph[name])
                case "gone":
                    graph[name], sim.pages[url_of(name)] = [], Reply(status=404)
                case "moved":
                    graph[name] = [rng.choice(others)]
                    sim.pages[url_of(name)] = redirect(url_of(graph[name][0]))
                case "error":
                    sim.pages[url_of(name)] = Reply(status=500)
        sim.visit(*batch)
        for step in rng.choices(
            [sim.inverter.step, sim.ranker.step, sim.stages.background.step], k=rng.randint(0, 4)
        ):
            step()
        if rng.random() < 0.15:
            sim.open()  # Whatever was only in memory is lost.
        after_each()
    return graph


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_cash_is_conserved_and_the_mean_score_is_1(sim, seed):
    rng = random.Random(seed)
    names = [f"n{i}" for i in range(30)]
    chain = rng.choice([["opic", "depth"], ["depth", "opic"]])
    sim.open(
        scoring__chain=chain, scoring__depth__max=4, scoring__opic__external_weight=0.3, scope__exclude=["n7"]
    )
    sim.inject("n0", score=3)
    sim.inject("n1", "n2")

    def check():
        assert total_cash(sim) == pytest.approx(5, rel=1e-9)
        assert np.mean(list(sim.column("score").values())) == pytest.approx(1)

    wander(sim, rng, names, check)
    sim.open(scope__exclude=["n1"], generate__max_per_host=1).recrawl()
    check()
    sim.compact()
    assert [problem for problem in sim.problems() if not problem.startswith("index")] == []


@pytest.mark.parametrize("seed", range(8))
def test_ranks_are_within_1_percent_of_the_solution(sim, seed, monkeypatch):
    # With pushes left on disk, or not.
    monkeypatch.setattr("crawlerd.core.links.linkrank.MAX_WEIGHT", 10 if seed % 2 else 10_000)
    monkeypatch.setattr(ranks, "BLOCK", 3)
    push_some = ranks.RankGraph.push_some
    monkeypatch.setattr(ranks.RankGraph, "push_some", lambda graph, count: push_some(graph, 3))
    sim.open(scoring__chain=["linkrank", "opic"]).inject("n0", "n1", "n2")
    graph = wander(sim, random.Random(seed), [f"n{i}" for i in range(40)])
    sim.settle()
    nodes = sorted({name for source, targets in graph.items() for name in (source, *targets) if targets})
    shares = sparse.lil_array((len(nodes), len(nodes)))
    for source, targets in graph.items():
        for target in targets:
            shares[nodes.index(target), nodes.index(source)] = 0.85 / len(targets)
    solution = spsolve(
        (sparse.eye(len(nodes)) - shares).tocsc(), np.full(len(nodes), 0.15 + 0.85 / len(nodes))
    )
    found = {row["url"]: row["rank"] for row in sim.reads.ranks()["rows"]}
    assert found == pytest.approx(dict(zip(map(url_of, nodes), solution, strict=True)), rel=0.01)
    assert sim.ranker.backlog()["backlog"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_opic_nears_the_stationary_distribution_in_50_recrawls(sim, seed):
    rng = random.Random(seed)
    names = [f"n{i}" for i in range(40)]
    popularity = [1 / (i + 1) for i in range(40)]
    graph = {n: set(rng.choices(names, popularity, k=rng.choice([0, 2, 5]))) - {n} for n in names}
    for i, name in enumerate(names[1:]):
        graph[names[i // 3]].add(name)
    sim.open(schedule__mode="fixed").add_graph({name: sorted(targets) for name, targets in graph.items()})
    sim.inject("n0")
    sim.crawl()
    for _ in range(50):
        assert len(sim.recrawl()) == 40
    walk = np.array(
        [[(to in graph[n]) / len(graph[n]) if graph[n] else 1 / 40 for to in names] for n in names]
    )
    stationary = np.linalg.matrix_power(walk, 4096)[0]
    scores = np.array([sim.row(name)["score"] for name in names])
    distance = np.abs(scores / scores.sum() - stationary).sum()
    print(f"L1 distance {distance:.4f}")
    assert scores.mean() == pytest.approx(1)
    assert distance <= 0.05
