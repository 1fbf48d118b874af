"""A revisit's headers update the stored response (RFC 9111, section 4.3.4)."""

from collections import Counter

import pytest

from crawlerd.core.messages import Lease
from crawlerd.maintenance.rebuild import rebuild_crawldb
from crawlerd.model.records import Part
from crawlerd.plugins.protocols.responses import conditions
from crawlerd.store.segments import part_path
from tests.support.parsing import parse
from tests.support.sim import url_of
from tests.support.stored import flip
from tests.support.web import Reply, html

URL = url_of("a")
BODY = html("words", [url_of("b")])
MONDAY = "Mon, 01 Jan 2024 00:00:00 GMT"
TUESDAY = "Tue, 02 Jan 2024 00:00:00 GMT"
FIRST_HEADERS = {"ETag": '"1"', "Last-Modified": MONDAY}
AT_FIRST = {"indexed": True, "links_to_b": True, "canonical": "", "etag": '"1"', "modified": MONDAY}
NOINDEX = {"X-Robots-Tag": "noindex"}
CANONICAL = {"Link": f"<{url_of('c')}>; rel=canonical"}


def not_modified(headers=None):
    return Reply(status=304, headers=headers or {})


def answer(sim, *replies):
    for reply in replies:
        sim.time_s += 60
        sim.pages[URL] = reply
        sim.visit("a")
    sim.settle()


def begin(sim, headers=None, body=BODY):
    sim.real_index = True
    sim.open().inject("a")
    answer(sim, Reply(body, headers=FIRST_HEADERS | (headers or {})))


def facts(sim):
    page = sim.datum("a").page
    return {
        "indexed": URL in sim.docs,
        "links_to_b": bool(sim.inlinks("b")),
        "canonical": page.canonical,
        "etag": page.etag,
        "modified": page.last_modified,
    }


def reparse(sim):
    counts = Counter()
    work, _ = sim.stages.reparser.plan("", counts)
    reports = [sim.processor.process(task) for task, _ in work]
    sim.stages.reparser.apply([ref for _, ref in work], reports, counts)
    sim.settle()
    return counts


@pytest.mark.parametrize(
    ("first", "later", "changes"),
    [
        pytest.param({}, [not_modified(NOINDEX)], {"indexed": False}, id="noindex"),
        pytest.param({}, [not_modified({"X-Robots-Tag": "nofollow"})], {"links_to_b": False}, id="nofollow"),
        pytest.param({}, [not_modified({"ETag": '"2"'})], {"etag": '"2"'}, id="etag"),
        pytest.param({}, [not_modified({"Last-Modified": TUESDAY})], {"modified": TUESDAY}, id="date"),
        pytest.param({}, [not_modified(CANONICAL)], {"canonical": url_of("c")}, id="canonical"),
        pytest.param(
            CANONICAL, [not_modified({"Link": "</s.css>; rel=preload"})], {}, id="canonical-replaced"
        ),
        pytest.param(NOINDEX, [not_modified({"X-Robots-Tag": "all"})], {}, id="noindex-lifted"),
        pytest.param(
            NOINDEX, [not_modified({"ETag": '"2"'})], {"indexed": False, "etag": '"2"'}, id="others-stay"
        ),
        pytest.param(
            {}, [not_modified(NOINDEX), Reply(BODY, headers=FIRST_HEADERS)], {}, id="lifted-by-the-same-body"
        ),
        pytest.param(
            {},
            [Reply(BODY, headers=FIRST_HEADERS | NOINDEX)],
            {"indexed": False},
            id="noindex-with-the-same-body",
        ),
        pytest.param(
            {},
            [not_modified({"ETag": '"2"', "Content-Type": "image/png", "Content-Encoding": "br"})],
            {"etag": '"2"'},
            id="the-body-is-read-as-before",
        ),
    ],
)
def test_new_headers_take_effect_and_outlast_reparse_compaction_and_rebuild(sim, first, later, changes):
    expected = AT_FIRST | changes
    begin(sim, first)
    answer(sim, *later)
    assert facts(sim) == expected
    assert reparse(sim) == {"unchanged": 1}
    answer(sim, not_modified(), not_modified())
    sim.compact()
    assert facts(sim) == expected
    sim.close()
    rebuild_crawldb(sim.context, lambda text: None)
    sim.open().settle()
    assert facts(sim) == expected
    assert reparse(sim) == {"unchanged": 1}
    assert sim.problems() == []


def test_a_reparse_that_changes_the_page_keeps_its_updated_headers(sim):
    begin(sim, NOINDEX, html("words", [url_of("b")], head='<meta name="author" content="me">'))
    answer(sim, Reply(sim.pages[URL].body, headers={"ETag": '"2"'}))
    sim.open(parse__metatags=["author"])
    assert reparse(sim) == {"changed": 1}
    assert reparse(sim) == {"unchanged": 1}
    assert facts(sim) == AT_FIRST | {"etag": '"2"', "modified": ""}


def test_a_header_does_not_lift_the_pages_own_noindex(sim):
    begin(sim, NOINDEX, html("words", head='<meta name="robots" content="noindex">'))
    answer(sim, not_modified({"X-Robots-Tag": "all"}))
    assert not facts(sim)["indexed"]


def test_a_page_that_a_header_restricts_is_fetched_whole_so_that_the_headers_removal_is_seen(sim):
    begin(sim)
    assert conditions(sim.datum("a").page) == {"If-None-Match": '"1"', "If-Modified-Since": MONDAY}
    answer(sim, not_modified(NOINDEX))
    assert conditions(sim.datum("a").page) == {}


def test_a_304_whose_stored_response_has_just_been_moved_is_tried_again(sim):
    begin(sim, body=html("an older version"))
    answer(sim, Reply(BODY, headers=FIRST_HEADERS))
    lease = Lease(URL, 0.0, sim.datum("a"), sim.time_s)
    sim.compact()
    sim.pages[URL] = not_modified(NOINDEX)
    sim.commit([lease])
    assert sim.datum("a").retries == 1
    answer(sim, not_modified(NOINDEX))
    assert facts(sim) == AT_FIRST | {"indexed": False}


def test_a_304_whose_stored_response_is_damaged_leads_to_a_whole_fetch(sim):
    begin(sim)
    ref = sim.datum("a").page.content
    flip(part_path(sim.directory / "segments", ref.segment, Part.CONTENT), ref.offset + ref.length // 2)
    answer(sim, not_modified(NOINDEX), not_modified(NOINDEX))
    assert conditions(sim.datum("a").page) == {}


async def test_a_stub_that_refreshes_at_once_is_a_redirect(crawler, site):
    site.add("/old", Reply('<meta http-equiv=refresh content="0; url=/new"><title>Moved</title>Redirecting'))
    site.add_page("/new", "the real page")
    await crawler.crawl(site.add_page("/", links=[("/old", "heirloom")]))
    for _ in range(2):
        assert crawler.statuses(site) == {"/": "fetched", "/old": "redir_perm", "/new": "fetched"}
        assert crawler.found("redirecting") == []
        assert site.url("/new") in crawler.found("heirloom")
        crawler.cli("rebuild", "crawldb")


@pytest.mark.parametrize(("words", "redirect"), [(3, "http://a.test/login"), (300, "")])
def test_a_refresh_header_makes_only_a_stub_a_redirect(words, redirect):
    assert parse(html("word " * words), refresh="0;url=/login").redirect == redirect
