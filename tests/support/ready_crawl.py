"""The small web's crawl, made once in each process and then copied, for tests that only damage it."""

import shutil
from copy import deepcopy
from functools import cache

from tests.support.sim import Sim
from tests.support.small_web import publish, two_editions


@cache
def _original(base):
    sim = two_editions(Sim(base / "two-editions"))
    sim.close()
    return sim


def copy_of_two_editions(sim, tmp_path_factory):
    """Leaves `sim` as `two_editions` would, and checks that the crawl is sound."""
    original = _original(tmp_path_factory.getbasetemp())
    shutil.copytree(original.directory, sim.directory)
    sim.real_index = True
    sim.time_s = original.time_s
    sim.docs = deepcopy(original.docs)
    publish(sim, 2)
    assert sim.open().problems() == []
    return sim
