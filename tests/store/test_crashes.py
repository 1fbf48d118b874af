"""A power cut at each step of the commit, of the followers and of compaction."""

import random

import pytest

from crawlerd.model.errors import DamageError
from tests.support.power import Power
from tests.support.sim import Sim
from tests.support.small_web import publish

SETTINGS = {"scoring__chain": ["opic", "depth", "linkrank"], "schedule__mode": "fixed"}
START_S = 1_800_000_000.0


def live(sim, power=None, from_edition=1):
    """Two crawls and a compaction. Whatever has been done already is not due, so is not done again."""
    for edition in range(from_edition, 3):
        sim.time_s = START_S + edition * 100 * 86_400
        publish(sim, edition)
        if power:
            power.acknowledged = edition, sim.store.meta().visits
        sim.tend()
        while waiting := sim.frontier():
            sim.visit(*(row[3] for row in waiting[:4]))
            if power:
                power.acknowledged = edition, sim.store.meta().visits
            sim.settle()
    sim.compact()
    return sim.state() | {"visits": sim.store.meta().visits}


def failures(sim, tmp_path, monkeypatch, seed, left_out=()):
    power = Power(sim.directory, tmp_path / "images", random.Random(seed), monkeypatch, left_out)
    sim.real_index = True
    sim.open(**SETTINGS).inject("a")
    power.start()
    undisturbed = live(sim, power)
    power.stop()
    steps = {step for step, _, _ in power.images}
    assert {"content written", "crawldb written", "linkdb written", "index committed"} <= steps
    assert sim.store.meta().visits_dropped > 0
    for step, image, (edition, visits) in power.images:
        again = Sim(image)
        again.real_index, again.time_s = True, START_S + edition * 100 * 86_400
        try:
            again.open(**SETTINGS)
            if again.store.meta().visits < visits:
                yield step, "acknowledged visits were lost"
            elif problems := again.problems():
                yield step, problems
            elif live(again, from_edition=edition) != undisturbed or again.problems():
                yield step, "it ended differently"
        except DamageError as error:
            yield step, str(error)
        finally:
            again.close()


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_a_power_cut_at_any_step_loses_nothing(sim, tmp_path, monkeypatch):
    assert list(failures(sim, tmp_path, monkeypatch, seed=1)) == []


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("sync", ["segments", "folders", "crawldb"])
def test_leaving_out_a_sync_makes_it_fail(sim, tmp_path, monkeypatch, sync):
    assert next(failures(sim, tmp_path, monkeypatch, seed=1, left_out=[sync]), None)
