"""Properties of the codecs and the frontier, and fuzzing of the parsers written here."""

import contextlib
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlerd.errors import UsageError
from crawlerd.index.query import compile_query
from crawlerd.messages import ParseTask
from crawlerd.model import CrawlDatum, Result, Slot, Status
from crawlerd.protocols.base import Response, archived_response
from crawlerd.protocols.cookies import CookieJar
from crawlerd.protocols.robots import parse_robots
from crawlerd.store import keys, warc
from crawlerd.store.crawldb import decode_datum, encode
from crawlerd.urls.seed_lines import BadLine, SeedLines
from crawlerd.urls.traps import absurdity, families, gist
from tests.parsers.test_formats import SITEMAP, docx
from tests.parsers.test_html import PROCESSOR

SORTS = st.floats(min_value=0, allow_nan=False)
TIMES = st.floats(min_value=0, max_value=1e11)


def pieces(*tokens):
    return st.lists(st.sampled_from(tokens) | st.text(max_size=3), max_size=14).map("".join)


@given(
    st.builds(
        CrawlDatum,
        status=st.sampled_from(Status),
        sort=SORTS,
        reason=st.text(),
        metadata=st.dictionaries(st.text(), st.text()),
        due_at=TIMES,
    )
)
def test_a_record_reads_back(datum):
    assert decode_datum(encode(datum)) == datum


@given(SORTS, SORTS, TIMES, TIMES)
def test_keys_sort_as_their_values(one, other, soon, late):
    first, second = (
        keys.slot_key("http://a.test/", CrawlDatum(slot=Slot.NEW, sort=sort)) for sort in (one, other)
    )
    assert ((first < second), keys.split_frontier_key(first)) == (
        one > other,
        ("a.test", Slot.NEW, one, "http://a.test/"),
    )
    first, second = (
        keys.slot_key("http://a.test/", CrawlDatum(slot=Slot.DUE, due_at=at)) for at in (soon, late)
    )
    assert ((first < second), keys.split_due_key(first)) == (soon < late, (soon, "http://a.test/"))


@given(st.binary(), st.binary().filter(lambda value: not set(value) & set(b"\r\n")))
def test_a_warc_record_reads_back(body, value):
    response = archived_response(200, b"HTTP/1.1 200 OK", [(b"X-Any", value)])
    response.body = body
    _, back = warc.read_record(
        warc.response_record("http://a.test/", 1.0, response, warc.payload_digest(body))
    )
    assert (back.head, back.body) == (response.head, body)


@pytest.mark.parametrize("seed", range(6))
def test_the_frontier_always_gives_the_best_url_that_is_not_leased(sim, seed):
    rng, scores, leased = random.Random(seed), {}, []
    sim.open(scoring__chain=["opic"], scoring__opic__mode="nutch")
    for step in range(150):
        waiting = {url: score for url, score in scores.items() if url not in {job.url for job in leased}}
        match rng.choice(["inject", "inject", "rescore", "take", "take", "finish", "restart"]):
            case "inject" | "rescore" as move:
                url = (
                    rng.choice(sorted(waiting)) if move == "rescore" and waiting else f"http://a.test/{step}"
                )
                scores[url] = 2.0 ** rng.randint(0, 12)
                sim.inject(url, mode="update", score=scores[url])
            case "take":
                jobs = sim.take(("a.test", Slot.NEW), count := rng.randint(1, 3))
                assert [job.url for job in jobs] == sorted(waiting, key=lambda url: (-waiting[url], url))[
                    :count
                ]
                leased += jobs
            case "finish" if leased:
                sim.commit([job := leased.pop(rng.randrange(len(leased)))])
                del scores[job.url]
            case "restart" if rng.random() < 0.3:
                sim.open()
                leased = []


@settings(max_examples=400)
@given(
    pieces(
        "User-agent:",
        "*",
        "crawlerd",
        "\n",
        "Disallow:",
        "Allow: ",
        "/",
        "$",
        "%",
        "Crawl-delay: ",
        "1e9",
        "٣",
        "#",
    ),
    pieces("/", "%2f", "*"),
)
def test_fuzz_robots(text, path):
    robots = parse_robots(text.encode(), "crawlerd")
    assert robots.delay_s >= 0
    assert robots.deciding_rule(f"/{path}") in (None, *robots.rules)


@settings(max_examples=400)
@given(
    st.lists(
        pieces(
            "http://",
            "a.test",
            "\t",
            ",",
            ";",
            '"',
            " ",
            "=",
            "nutch.score",
            "url",
            "_maxdepth_",
            "1",
            "inf",
            "#",
        ),
        max_size=3,
    )
)
def test_fuzz_seed_lines(lines):
    reader = SeedLines()
    for line in lines:
        with contextlib.suppress(BadLine):
            seed = reader.parse(line)
            assert seed is None or ("://" in seed.url and (seed.score or 0) >= 0)


@settings(max_examples=400)
@given(pieces("(", ")", '"', "-", "+", " ", "OR", "AND", "NOT", "host:", "title:", "a", ":", "東"))
def test_fuzz_queries(text):
    with contextlib.suppress(UsageError):
        assert compile_query(text) is not None


@settings(max_examples=300)
@given(
    pieces(
        "a=b",
        ";",
        "Path=",
        "/",
        "Max-Age=",
        "-",
        "9",
        "Expires=",
        "Sun, 06 Nov 1994 08:49:37 GMT",
        "\r\n",
        "?",
        "&",
        "sid=",
        "2020/1",
    )
)
def test_fuzz_cookies_and_trap_shapes(text):
    jar, url = CookieJar(), f"http://a.test/{text}"
    jar.update("http://a.test/", [text])
    assert jar.header("http://a.test/").isprintable()
    assert all(family.allowance > 0 for family in families(url, 200, url))
    assert absurdity(url) != ""
    assert len(gist(url, text, [url])) == 20


SAMPLES = [
    b'<!doctype html><title>t</title><base href="/b/"><meta http-equiv=refresh content="0;url=x"><a href="a#b"><img alt=c></a>',
    SITEMAP.encode(),
    b"<rss><channel><title>t</title><item><link>http://a.test/x</link>"
    b"<pubDate>05 Jan 2017 13:34:53 +0100</pubDate></item></channel></rss>",
    b"http://a.test/1\nhttp://a.test/2",
    docx("<w:p><w:t>words</w:t></w:p>"),
]


@pytest.mark.parametrize("sample", SAMPLES, ids=["html", "sitemap", "feed", "text", "docx"])
def test_fuzz_content(sample):
    """A mutant gives a page or a reason of its own, never a fault in the parser."""
    rng = random.Random(1)
    for _ in range(1500):
        body = bytearray(sample)
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(body))
            body[at : at + rng.randint(0, 3)] = rng.choice(
                [rng.randbytes(1), rng.choice(SAMPLES)[at : at + 9], b"<", b"&", b"\0"]
            )
        outcome = PROCESSOR.process(
            ParseTask("http://a.test/", CrawlDatum(), 1.0, 0.0, Response(200, {}, bytes(body)))
        ).outcome
        assert outcome.result is Result.FETCHED or "its parser failed" not in outcome.reason, bytes(body)
