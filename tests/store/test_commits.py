"""A crawldb that has lost commits is reported as damaged, and the segments are left as they are."""

import os
import shutil

import pytest

from crawlerd.daemon.shards.reshard import reshard
from crawlerd.maintenance.rebuild import rebuild_crawldb
from crawlerd.model.errors import DamageError
from tests.support.small_web import publish, two_editions


def segment_bytes(sim):
    return {path: path.read_bytes() for path in sim.directory.glob("segments/*/*/*")}


def log_of(sim):
    (log,) = sim.directory.glob("crawldb/*.log")
    return log


def put_back(sim, copy):
    shutil.rmtree(sim.directory / "crawldb")
    shutil.copytree(copy, sim.directory / "crawldb")


def delete_log_of_release_0_1(sim, older):
    (sim.directory / "COMMITTED").unlink()
    log_of(sim).unlink()


LOSSES = {
    "log-deleted": lambda sim, older: log_of(sim).unlink(),
    "log-emptied": lambda sim, older: os.truncate(log_of(sim), 0),
    "log-one-byte-short": lambda sim, older: os.truncate(log_of(sim), log_of(sim).stat().st_size - 1),
    "older-copy": put_back,
    "log-deleted-before-the-upgrade": delete_log_of_release_0_1,
}


@pytest.mark.parametrize("loss", LOSSES)
def test_lost_commits_are_damage_and_a_rebuild_gives_them_back(sim, tmp_path, loss):
    two_editions(sim)
    sim.close()
    older = shutil.copytree(sim.directory / "crawldb", tmp_path / "older")
    publish(sim.open(), 3)
    sim.recrawl()
    state = sim.state()
    sim.close()
    segments = segment_bytes(sim)

    LOSSES[loss](sim, older)
    for _ in range(2):
        with pytest.raises(DamageError, match="rebuild crawldb"):
            sim.open()
    assert segment_bytes(sim) == segments
    assert not (sim.directory / "set-aside").exists()

    rebuild_crawldb(sim.context, lambda text: None)
    sim.open().settle()
    assert sim.state() == state
    assert sim.problems() == []


def test_a_log_deleted_after_a_kill_is_noticed_too(sim, tmp_path):
    two_editions(sim)
    killed = shutil.copytree(sim.directory, tmp_path / "killed", ignore=shutil.ignore_patterns("indexes"))
    sim.close()
    sim.directory = killed
    log_of(sim).unlink()
    with pytest.raises(DamageError, match="rebuild crawldb"):
        sim.open()


def test_the_crawldb_that_a_rebuild_replaced_is_an_older_copy(sim):
    two_editions(sim)
    sim.close()
    rebuild_crawldb(sim.context, lambda text: None)
    sim.open().close()
    put_back(sim, next(sim.directory.glob("set-aside/crawldb-*")))
    with pytest.raises(DamageError, match="older copy"):
        sim.open()


def test_a_split_and_a_merge_are_not_taken_for_a_loss(sim):
    two_editions(sim)
    for number in range(50):  # More commits than the merged crawldb will have had.
        sim.inject(f"seed{number}")
    urls = sim.column("url")
    sim.close()
    for count in (2, 1):
        reshard(sim.context, count, lambda text: None)
    assert sim.open().column("url") == urls
