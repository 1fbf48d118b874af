import pytest
from hypothesis import given, settings

from crawlerd.plugins.protocols.cookies import CookieJar
from crawlerd.plugins.protocols.robots import parse_robots
from tests.support.fuzzing import pieces


@pytest.mark.slow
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
    )
)
def test_fuzz_cookies(text):
    jar = CookieJar()
    jar.update("http://a.test/", [text])
    assert jar.header("http://a.test/").isprintable()
