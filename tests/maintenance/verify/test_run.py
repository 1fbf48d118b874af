"""`verify` names each kind of damage."""

import shutil

import pytest
from msgspec.structs import replace

from crawlerd.model.records import Status
from crawlerd.store import keys
from crawlerd.store.crawldb import encode
from tests.support.ready_crawl import copy_of_two_editions
from tests.support.sim import url_of
from tests.support.stored import flip


def edit_record(sim, name, **changes):
    sim.store.crawldb.level.put(
        keys.RECORD + url_of(name).encode(), encode(replace(sim.datum(name), **changes))
    )


def edit_meta(sim, **changes):
    sim.store.crawldb.level.put(keys.META, encode(replace(sim.store.meta(), **changes)))


def first_key(level, prefix):
    return next(level.iterator(prefix=prefix, include_value=False))


def edit_index(sim, docs=(), deletes=()):
    sim.writer.write(list(docs), list(deletes))
    sim.writer.commit(sim._cursor)


DAMAGE = {
    "counts by status": lambda sim: edit_meta(sim, by_status={Status.FETCHED: 1}),
    "counts of a.test": lambda sim: sim.store.crawldb.level.delete(keys.HOST + b"a.test"),
    "the visits": lambda sim: edit_meta(sim, visits=sim.store.meta().visits + 1),
    "neither the frontier nor the due index": lambda sim: edit_record(sim, "a", due_at=1.0),
    "URLs in the frontier": lambda sim: sim.store.crawldb.level.put(
        keys.DUE + bytes(8) + b"http://x.test/", b""
    ),
    "cash adds up": lambda sim: edit_record(sim, "a", state={"opic": (9.0, 0.0, 0.0, -1.0, 0.0)}),
    "its score is": lambda sim: edit_record(sim, "a", score=float("nan")),
    "group of duplicates": lambda sim: edit_record(sim, "a", duplicate_of=url_of("b")),
    "another page's content": lambda sim: edit_record(sim, "a", page=sim.datum("b").page),
    "a record cannot be read": lambda sim: sim.store.crawldb.level.put(
        keys.RECORD + b"http://x.test/", b"\xc1"
    ),
    "outlinks differ": lambda sim: sim.store.linkdb.level.delete(b"o" + url_of("b").encode()),
    "missing from its target's inlinks": lambda sim: sim.store.linkdb.level.delete(
        first_key(sim.store.linkdb.level, b"i")
    ),
    "the inlinks": lambda sim: sim.store.linkdb.level.put(
        b"ihttp://z.test/\0\1xxxxword\0http://a.test/", b""
    ),
    "linkdb: it is missing": lambda sim: sim.store.empty_linkdb(),
    "it has 0 documents": lambda sim: edit_index(sim, deletes=[url_of("a")]),
    "the documents": lambda sim: edit_index(sim, [sim.docs[url_of("a")] | {"id": url_of("stray")}]),
    "another version": lambda sim: edit_index(sim, [sim.docs[url_of("a")] | {"version": "old"}]),
    "anchors differ": lambda sim: edit_index(sim, [sim.docs[url_of("a")] | {"anchor": ["old"]}]),
    "fails its checksum": lambda sim: [flip(path, 5) for path in sim.directory.glob("indexes/*.term")],
    "index: it is missing": lambda sim: shutil.rmtree(sim.directory / "indexes"),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_verify_names_it(sim, message, tmp_path_factory):
    copy_of_two_editions(sim, tmp_path_factory)
    DAMAGE[message](sim)
    assert message in " ".join(sim.problems())
