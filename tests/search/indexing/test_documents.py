from unittest.mock import patch

import pytest

from crawlerd.search.indexing.fields import AnchorFields, DocumentMaker
from tests.support.sim import G, url_of
from tests.support.web import Reply, redirect


def test_a_changed_page_replaces_its_edges_and_document(sim):
    sim.open().add_graph({"a": [("b", "old words")], "b": "", "c": ""})
    sim.inject("a")
    sim.crawl()
    sim.add_page("a", "second", [("c", "new words")])
    sim.recrawl()
    assert (sim.inlinks("b"), sim.inlinks("c")) == ([], [(url_of("a"), "new words")])
    assert sim.docs[url_of("b")]["anchor"] == []
    assert "second" in sim.docs[url_of("a")]["content"]
    assert (sim.row("a")["status"], sim.row("b")["status"]) == ("fetched", "notmodified")


def test_payments_do_not_each_rewrite_a_document(sim):
    sim.open().add_graph({f"p{n}": ["hub"] for n in range(100)} | {"hub": ""})
    sim.inject("hub", *(f"p{n}" for n in range(100)))
    sim.visit("hub")
    for n in range(100):
        sim.visit(f"p{n}")
        sim.settle()
    assert 101 < sim.docs_sent < 112
    assert sim.docs[url_of("hub")]["boost"] > 1.2 * sim.docs[url_of("p99")]["boost"]


def test_a_page_is_read_once_for_a_whole_backlog_of_new_anchors(sim, monkeypatch):
    monkeypatch.setattr("crawlerd.search.indexing.documents._PASS_URLS", 1)
    sources = {f"p{n}": [("hub", f"name {n}")] for n in range(20)}
    sim.open(scoring__chain=["depth"]).add_graph(sources | {"hub": ""})
    sim.inject("hub", *sources)
    sim.visit("hub")
    sim.settle()
    for name in sources:
        sim.visit(name)
        sim.inverter.step()
    with patch.object(DocumentMaker, "make", autospec=True, side_effect=DocumentMaker.make) as make:
        sim.settle()
    assert len(sim.docs[url_of("hub")]["anchor"]) == 20
    assert [call.args[1] for call in make.call_args_list].count(url_of("hub")) == 1


@pytest.mark.parametrize(
    ("anchor", "is_indexed"),
    [
        ("Next", False),
        ("« Previous page", False),
        ("Zurück", False),
        ("[12]", False),
        ("→", False),
        ("Next steps", True),
        ("next()  and iter", True),
        ("8446", True),
        ("C++", True),
    ],
)
def test_only_an_anchor_that_describes_a_page_has_it_indexed_again(sim, anchor, is_indexed):
    sim.open(scoring__chain=["depth"]).add_graph({"a": [("b", anchor)], "b": ""})
    sim.inject("a", "b")
    sim.visit("b")
    sim.settle()
    sent_before = sim.docs_sent
    sim.visit("a")
    sim.settle()
    anchor = " ".join(anchor.split())
    assert sim.inlinks("b") == [(url_of("a"), anchor)]
    assert sim.docs[url_of("b")]["anchor"] == ([anchor] if is_indexed else [])
    assert sim.docs_sent - sent_before == (2 if is_indexed else 1)


@pytest.mark.parametrize(
    ("reply", "at_once", "in_the_end"),
    [
        pytest.param(Reply(status=404), "gone", "gone", id="404"),
        pytest.param(Reply(status=410), "gone", "gone", id="410"),
        pytest.param(redirect(url_of("b")), "redir_perm", "redir_perm", id="moved"),
        pytest.param(Reply("<meta name=robots content=noindex>"), "fetched", "notmodified", id="noindex"),
        pytest.param(Reply(status=500), None, "gone", id="500"),
        pytest.param(Reply(status=403), None, "gone", id="403"),
        pytest.param(redirect(url_of("login"), 302), None, "redir_temp", id="expired-login"),
        pytest.param(Reply("<b>" * 50_000), None, "parse_failed", id="unreadable"),
    ],
)
def test_when_a_page_leaves_the_index(sim, reply, at_once, in_the_end):
    sim.open(schedule__mode="fixed").add_page("a", "precious")
    sim.inject("a")
    sim.crawl()
    sim.pages[url_of("a")] = reply
    sim.recrawl(days=100)  # A long silence is no confirmation.
    for day in range(12):
        if day < 7:
            assert (url_of("a") in sim.docs) is (at_once is None)
        if day == 0 and at_once:
            assert sim.row("a")["status"] == at_once
        assert sim.datum("a").due_at > sim.time_s
        sim.recrawl(days=1)
    assert (sim.row("a")["status"], url_of("a") in sim.docs) == (in_the_end, False)
    assert sim.row("a")["reason"]
    sim.add_page("a", "precious")
    sim.recrawl()
    assert (sim.row("a")["status"], url_of("a") in sim.docs) == ("fetched", True)


def test_new_followers_walk_the_crawldb(sim):
    sim.open().add_graph(G)
    sim.inject("a")
    sim.crawl()
    before = sim.inlinks("d"), {url: doc["anchor"] for url, doc in sim.docs.items()}
    assert sim.reducer.meta.feed_tail > 0
    sim.store.empty_linkdb()
    sim.docs["http://stale.test/"] = {"epoch": "old"}
    sim._cursor = None
    sim.open().settle()
    assert (sim.inlinks("d"), {url: doc["anchor"] for url, doc in sim.docs.items()}) == before


def test_a_first_index_does_not_read_the_records_of_a_crawl_that_was_only_injected(sim, monkeypatch):
    monkeypatch.setattr("crawlerd.search.indexing.documents._WALK_RECORDS", 2)
    sim.open().inject(*"abcdefgh")
    sim.open()
    assert sim.documents.next_shipment(hurry=False).walk_ended


def test_touches_reach_the_index_though_some_page_has_always_changed(sim, monkeypatch):
    monkeypatch.setattr("crawlerd.search.indexing.pass_schedule.MAX_FEED_ENTRIES", 8)
    monkeypatch.setattr("crawlerd.search.indexing.pass_schedule.MIN_GAP_S", 1000.0)
    others = [f"p{n}" for n in range(20)]
    sim.open(scoring__chain=["depth"]).add_graph({"hub": "", "a": [("hub", "late name")]})
    sim.add_graph(dict.fromkeys(others, ""))
    sim.inject("hub", "a", *others)
    sim.visit("hub")
    sim.settle()
    sent = {}
    for name in ("a", *others):
        sim.visit(name)
        sim.inverter.step()
        sent |= {doc["id"]: doc for doc in sim.documents.next_shipment(hurry=False).docs}
    assert sent[url_of("hub")]["anchor"] == ["late name"]
    assert url_of("p18") in sent


def test_a_late_anchor_reaches_any_field_that_a_filter_puts_it_in(sim):
    def with_link_text(self, url, doc, datum, parse, inlinks):
        return doc | {"link_text": [inlink.anchor for inlink in inlinks]}

    with patch.object(AnchorFields, "filter", with_link_text):
        sim.open(scoring__chain=["depth"]).add_graph({"hub": "", "a": [("hub", "late name")]})
        sim.inject("hub", "a")
        for name in ("hub", "a"):
            sim.visit(name)
            sim.settle()
    assert sim.docs[url_of("hub")]["link_text"] == ["late name"]


def test_touches_that_come_faster_than_they_are_sent_stay_on_the_feed(sim, monkeypatch):
    monkeypatch.setattr("crawlerd.search.indexing.pass_schedule.MAX_FEED_ENTRIES", 12)
    monkeypatch.setattr("crawlerd.search.indexing.pass_schedule.MIN_GAP_S", 1000.0)
    monkeypatch.setattr("crawlerd.search.indexing.documents._SLICE_URLS", 1)
    hubs = [f"hub{n}" for n in range(30)]
    sources = {f"p{n}": [(hub, f"name {n}") for hub in hubs] for n in range(60)}
    sim.open(scoring__chain=["depth"]).add_graph(sources | dict.fromkeys(hubs, ""))
    sim.inject(*hubs, *sources)
    sim.visit(*hubs)
    sim.settle()
    for name in sources:
        sim.visit(name)
        sim.inverter.step()
        while sim.documents.entries_behind > 1:  # The crawl waits for an index that is behind.
            sim.documents.next_shipment(hurry=False)
        assert sim.reducer.meta.feed_head - sim.documents.cursor.touched_seq <= 12


@pytest.mark.parametrize("slots", [1, 1024])
def test_anchors_are_right_however_few_of_them_are_remembered(sim, monkeypatch, slots):
    monkeypatch.setattr("crawlerd.core.links.known_anchors.SLOTS", slots)
    menu = [("hub", "home"), ("help", "manual")]
    sim.open(scoring__chain=["depth"]).add_graph({"hub": "", "help": "", "a": menu, "b": menu, "c": menu})
    sim.inject("hub", "help", "a", "b", "c")
    sim.visit("hub", "help", "a")
    sim.settle()
    sent_before = sim.docs_sent
    sim.visit("b")
    sim.settle()
    assert sim.docs_sent == sent_before + 1

    for name in ("a", "b"):
        sim.add_page(name, f"{name} has no menu now")
        sim.visit(name)
    sim.settle()
    assert sim.docs[url_of("hub")]["anchor"] == []
    sim.visit("c")
    sim.settle()
    assert (sim.docs[url_of("hub")]["anchor"], sim.docs[url_of("help")]["anchor"]) == (["home"], ["manual"])
