import base64

import pytest

from crawlerd.plugins.protocols.robots import MAX_BYTES, parse_robots
from crawlerd.plugins.urls.normalise import resolve
from crawlerd.plugins.urls.parts import path_of
from tests.support.harness import data_rows


def allowed(body, path, agent="crawlerd"):
    rule = parse_robots(body, agent).deciding_rule(path)
    return rule is None or rule.allow


def test_standard_cases():
    cases = [case for case in data_rows("robots/cases.jsonl") if case["kind"] == "standard"]
    wrong = [
        case["id"]
        for case in cases
        if allowed(base64.b64decode(case["robots_b64"]), path_of(resolve(case["url"])), case["agent"])
        != case["allowed"]
    ]
    assert (len(cases), wrong) == (465, [])


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        pytest.param(b"\xef\xbb\xbfUser-agent: *\nDisallow: /x", False, id="bom"),
        pytest.param(b"User-agent: crawler\nDisallow: /", True, id="a-prefix-of-our-name-is-not-us"),
        pytest.param(b"User-agent: CrawlerD/2.0\nDisallow: /", False, id="case-and-version"),
        pytest.param(
            b"User-agent: crawlerd\nDisallow: /y\n\nUser-agent: crawlerd\nDisallow: /x",
            False,
            id="two-groups",
        ),
        pytest.param(
            b"User-agent: crawlerd\nCrawl-delay: 2\nUser-agent: b\nDisallow: /x",
            False,
            id="delay-splits-no-group",
        ),
        pytest.param(
            b"User-agent: *\nDisallow: /\nUser-agent: crawlerd\nDisallow:", True, id="our-group-replaces-star"
        ),
        pytest.param(
            b"User-agent: *\nDisallow: /\n#".ljust(MAX_BYTES - 9, b"#") + b"\nAllow: /other",
            False,
            id="cut-rule",
        ),
    ],
)
def test_verdict(body, expected):
    assert allowed(body, "/x") is expected


def test_rule_names_its_line():
    rule = parse_robots(b"# hi\r\nUser-agent: *\r\nDisallow: /a*b$ # why\r\n", "crawlerd").deciding_rule(
        "/a/b"
    )
    assert str(rule) == "robots.txt line 3: Disallow: /a*b$"


def test_crawl_delay_is_for_the_agents_above_it():
    body = b"User-agent: slow\nCrawl-delay: 90\nUser-agent: *\nCrawl-delay: 0.5\nUser-agent: odd\nCrawl-delay: nan"
    assert [parse_robots(body, agent).delay_s for agent in ("slow", "crawlerd", "odd")] == [90, 0.5, 0]


def test_wildcards_do_not_backtrack():
    assert allowed(b"User-agent: *\nDisallow: /" + b"*a" * 2000 + b"*b", "/" + "a" * 4000)
