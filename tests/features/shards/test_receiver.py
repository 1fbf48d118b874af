"""Two shards, stepped by hand, so that a test chooses what is lost and what is repeated."""

import random

import pytest

from crawlerd.features.shards.receiver import receive
from crawlerd.model.errors import DamageError
from crawlerd.plugins.urls.partition import Partition, installed_suffixes
from crawlerd.store.directory import SUFFIX_FILE
from crawlerd.store.layout import ShardIdentity
from crawlerd.store.store import Store
from tests.support.sim import Sim, url_of


@pytest.fixture
def partition(tmp_path):
    (tmp_path / SUFFIX_FILE).write_bytes(installed_suffixes())
    return Partition(256, tmp_path / SUFFIX_FILE)


def test_a_hosts_shard_never_changes(partition):
    """The first eight bytes of SHA-256, as sha256sum gives them, modulo 256."""
    hosts = ["example.org", "example.co.uk", "127.0.0.1", "localhost"]
    assert [partition.shard_of(f"http://{host}/") for host in hosts] == [6, 2, 148, 104]


@pytest.mark.parametrize(
    "url", ["https://example.co.uk:8443/a", "http://www.example.co.uk/", "http://a.b.example.co.uk./"]
)
def test_a_domain_is_on_one_shard(partition, url):
    assert partition.shard_of(url) == partition.shard_of("http://example.co.uk/")


@pytest.fixture
def shards(tmp_path):
    sims = [Sim(tmp_path / str(index)) for index in range(2)]
    for index, sim in enumerate(sims):
        with Store(sim.directory, may_create=True):
            (sim.directory / SUFFIX_FILE).write_text("test\n")
            ShardIdentity("crawl", index, 2, 1).save(sim.directory)
        sim.real_index = True
        sim.open()
    yield sims
    for sim in sims:
        sim.close()


def names_on(sim):
    return [name for name in map("n{}".format, range(60)) if sim.store.holds(url_of(name))]


@pytest.mark.parametrize("seed", range(3))
def test_each_letter_counts_once_whatever_is_lost_or_repeated(shards, seed):
    dice, (sender, receiver) = random.Random(seed), shards
    sources, target, carried = names_on(sender)[:12], names_on(receiver)[0], []
    sender.add_graph({name: [target] for name in sources})
    for name in sources:
        sender.inject(name)
        sender.visit(name)
        carried.append(sender.reducer.peers.outbox.next_batch(1))
        parcel = dice.choice(carried)
        through = receive(receiver.reducer, 0, parcel[dice.randrange(2) :])
        if dice.random() < 0.3:
            sender.reducer.peers.outbox.acknowledge(1, through)
        if dice.random() < 0.5:
            dice.choice(shards).open()
    sender.reducer.peers.outbox.acknowledge(
        1, receive(receiver.reducer, 0, sender.reducer.peers.outbox.next_batch(1))
    )
    for parcel in carried:
        receive(receiver.reducer, 0, parcel)
    sender.reducer.commit()
    for sim in shards:
        sim.settle()
    assert (sender.reducer.peers.outbox.waiting, list(sender.store.crawldb.level.iterator(prefix=b"l"))) == (
        0,
        [],
    )
    assert [source for source, _ in receiver.inlinks(target)] == sorted(map(url_of, sources))
    cash = [sim.state()["cash"] for sim in shards]
    assert cash[1] > len(sources) / 2
    assert sum(cash) == pytest.approx(len(sources))
    assert sender.problems() + receiver.problems() == []


def test_a_shard_that_has_gone_back_in_time_is_named(shards):
    sender, receiver = shards
    sender.inject(names_on(sender)[0])
    post = sender.reducer.peers.outbox
    post.acknowledge(1, receive(receiver.reducer, 0, post.next_batch(1)))
    with pytest.raises(DamageError, match="shard 1 is older"):
        post.acknowledge(1, 0)
    with pytest.raises(DamageError, match="shard 0 is older"):
        post.acknowledge(1, 99)
