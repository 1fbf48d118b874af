from datetime import UTC, datetime

import pytest

from crawlerd.model.records import DAY_S, rfc3339
from crawlerd.operations.table import ExportPages, Search
from tests.support.parsing import parse
from tests.support.sim import url_of


@pytest.mark.parametrize(
    ("meta", "header", "noindex"),
    [
        ('<meta name="robots" content="none">', "", True),
        ('<meta name="crawlerd" content="noindex">', "", True),
        ('<meta name="otherbot" content="noindex">', "", False),
        ('<meta name="robots" content="max-image-preview: none">', "", False),
        ("", "NoIndex", True),
        ("", "otherbot: nofollow, noindex", False),
        ("", "otherbot: nofollow\nnoindex", True),
        ("", "crawlerd: noindex", True),
    ],
)
def test_noindex(meta, header, noindex):
    assert parse(meta + "<p>x", x_robots_tag=header).noindex is noindex


@pytest.mark.parametrize(
    ("value", "link", "is_redirect"),
    [
        ("0; url=/o'brien", "/o'brien", True),
        ("0;URL='/new' ignored", "/new", True),
        ("0, /new", "/new", True),
        ("5; url=/new", "/new", False),
        ("no-cache", None, False),
        ("30", None, False),
        ("0; url=page#top", None, False),
        ("0; url=javascript:go()", None, False),
    ],
)
def test_refresh(value, link, is_redirect):
    links = [f"http://a.test{link}"] if link else []
    for found in (parse(f'<meta http-equiv=refresh content="{value}">'), parse("<p>x", refresh=value)):
        assert [outlink.url for outlink in found.outlinks] == links
        assert found.redirect == (links[0] if is_redirect else "")


@pytest.mark.parametrize("before", ["", "<img src=pixel>"])
def test_a_refresh_for_readers_without_scripts_is_only_a_link(before):
    found = parse(
        f'<head><noscript>{before}<meta http-equiv=refresh content="0;url=/plain"></noscript></head>Text'
    )
    assert (found.redirect, found.outlinks[0].url, found.text) == ("", "http://a.test/plain", "Text")


def in_tag_and_header(directives):
    return parse(f'<meta name="robots" content="{directives}"><p>x'), parse("<p>x", x_robots_tag=directives)


@pytest.mark.parametrize(
    ("directives", "nosnippet"),
    [
        ("index, NoSnippet", True),
        ("max-snippet: 0, follow", True),
        ("max-snippet:-1", False),
        ("max-snippet:050", False),
    ],
)
def test_nosnippet(directives, nosnippet):
    assert [found.nosnippet for found in in_tag_and_header(directives)] == [nosnippet] * 2


@pytest.mark.parametrize(
    "directives",
    [
        "unavailable_after: 2031-11-25T15:00:00+00:00",
        "noarchive, unavailable_after:2031-11-25T16:00:00+01:00, nosnippet",
        "unavailable_after: 25 Nov 2031 07:00:00 PST",
        "unavailable_after: Tue, 25 Nov 2031 15:00:00 GMT, max-snippet:20",
        "Unavailable_After: Tuesday, 25-Nov-31 15:00:00 GMT; follow",
        "unavailable_after: 2040-01-01, unavailable_after: 2031-11-25T15:00Z, unavailable_after: soon",
    ],
)
def test_unavailable_after(directives):
    meant = datetime(2031, 11, 25, 15, tzinfo=UTC).timestamp()
    assert [found.unavailable_at for found in in_tag_and_header(directives)] == [meant] * 2


def test_another_agent_s_date_and_snippet_rule_are_not_ours():
    found = parse(
        "<p>x", x_robots_tag="otherbot: unavailable_after: Tue, 25 Nov 2031 15:00:00 GMT, nosnippet"
    )
    assert (found.unavailable_at, found.nosnippet) == (0, False)


def test_a_page_with_nosnippet_is_found_without_one(sim):
    sim.real_index = True
    sim.open()
    sim.add_page("a", "pelican", head='<meta name="robots" content="nosnippet">')
    sim.inject("a")
    sim.crawl()
    sim.settle()
    (hit,) = Search("pelican").run(sim.reads).hits
    assert (hit.url, hit.snippet, hit.highlights) == (url_of("a"), "", ())


def test_a_page_leaves_when_its_date_passes_and_returns_without_it(sim):
    def shown():
        results = Search("pelican").run(sim.reads)
        urls = sorted(hit.url for hit in results.hits)
        assert results.total == len(urls)
        assert [row["url"] for row in ExportPages().run(sim.reads).rows] == urls
        return urls

    def until(time_s):
        return f'<meta name="robots" content="unavailable_after: {rfc3339(time_s)}">'

    sim.real_index = True
    sim.open()
    sim.add_page("a", "pelican sale", head=until(sim.time_s + 60))
    sim.add_page("b", "pelican fair", head=until(sim.time_s + 900 * DAY_S))
    sim.add_page("c", "pelican past", head=until(sim.time_s - 60))
    sim.inject("a", "b", "c")
    sim.crawl()
    sim.settle()
    assert shown() == [url_of("a"), url_of("b")]
    _, cursor = sim.export_since(None)

    sim.time_s += 61
    assert shown() == [url_of("b")]  # As in a stopped crawl: nothing has been written.
    sim.settle()
    assert shown() == list(sim.docs) == [url_of("b")]
    assert sim.export_since(cursor)[0] == [url_of("a")]
    assert all("unavailable_after" in sim.datum(name).reason for name in "ac")
    assert sim.problems() == []

    sim.add_page("a", "pelican sale")
    sim.recrawl()
    sim.settle()
    assert shown() == [url_of("a"), url_of("b")]
    assert list(sim.store.crawldb.expired(sim.time_s + 1000 * DAY_S)) == [url_of("b")]


def test_an_owner_can_have_noindex_and_nofollow_ignored_on_part_of_a_site(sim):
    own, other = "http://a.test/wiki/", "http://a.test/"
    sim.open(sites=[{"url": own, "obey_robots_meta": False}])
    for url in (own, other):
        sim.add_page(url, links=[f"{url}next"], head='<meta name="robots" content="noindex,nofollow">')
        sim.pages[url].headers = {"X-Robots-Tag": "none"}
    sim.inject(own, other)
    assert set(sim.crawl()) == {own, other, f"{own}next"}
    assert set(sim.docs) == {own}
