"""The cookie jar."""

import pytest

from crawlerd.plugins.protocols.cookies import CookieJar
from tests.support.web import Reply


def test_cookies_are_per_host_and_bounded():
    jar = CookieJar()
    jar.update(
        "https://a.test/x/y",
        ["a=1", "b=2; Path=/", "t=5; Path=/; Domain=test", "s=3; Secure; Path=/", "old=4; Max-Age=0"],
    )
    assert [jar.header(url) for url in ("https://a.test/x", "http://a.test/xy", "https://b.a.test/")] == [
        "a=1; b=2; s=3",
        "b=2",
        "",
    ]
    jar.update("https://a.test/", [f"c{n}={'v' * 900}" for n in range(1000)])
    assert "c999" in jar.header("https://a.test/")
    assert len(jar.header("https://a.test/")) < 8000


@pytest.mark.parametrize(
    ("setter", "domain", "receivers"),
    [
        ("www.shop.co.uk", ".Shop.co.uk", {"www.shop.co.uk", "shop.co.uk", "a.www.shop.co.uk"}),
        ("www.shop.co.uk", "", {"www.shop.co.uk"}),
        ("www.shop.co.uk", "co.uk", set()),
        ("www.shop.co.uk", "other.co.uk", set()),
        ("www.shop.co.uk", "hop.co.uk", set()),
        ("www.shop.co.uk", "a.www.shop.co.uk", set()),
        ("a.github.io", "github.io", set()),
        ("github.io", "github.io", {"github.io"}),
        ("127.0.0.1", "0.0.1", set()),
        ("127.0.0.1", "127.0.0.1", {"127.0.0.1"}),
    ],
)
def test_domain(setter, domain, receivers):
    jar = CookieJar()
    jar.update(f"http://{setter}/", [f"a=1; Domain={domain}"])
    hosts = {setter, "shop.co.uk", "a.www.shop.co.uk", "other.co.uk", "hop.co.uk", "b.github.io", "10.0.0.1"}
    assert {host for host in hosts if jar.header(f"http://{host}/")} == receivers


def test_longer_paths_go_first_and_then_older_cookies():
    jar = CookieJar()
    jar.update(
        "http://www.a.test/",
        ["a=1; Domain=a.test", "b = 2", "c=3; Path=/x", "d=4; Path=/x/", "a=5; Domain=a.test"],
    )
    assert jar.header("http://www.a.test/x/y") == "d=4; c=3; a=5; b=2"
    assert jar.header("http://www.a.test/x") == "c=3; a=5; b=2"


@pytest.mark.parametrize(
    ("attributes", "is_kept"),
    [
        ("Expires=Thu, 01-Jan-70 00:00:01 GMT", False),
        ("expires=1 1999 january 0:0:0", False),
        ("Expires=Tue, 01-Jan-69 00:00:01 GMT", True),
        ("Expires=31 Feb 1999 00:00:00", True),
        ("Max-Age=60; Expires=Sun, 06 Nov 1994 08:49:37 GMT", True),
        ("Max-Age=0; Max-Age=soon", False),
        ("Max-Age=" + "9" * 5000, True),
    ],
    ids=lambda value: str(value)[:40],
)
def test_expiry(attributes, is_kept):
    jar = CookieJar()
    jar.update("http://a.test/", ["a=0", f"a=1; {attributes}"])
    assert jar.header("http://a.test/") == ("a=1" if is_kept else "")


def test_the_domains_above_a_host_cannot_overfill_its_header():
    jar = CookieJar()
    domains = ("a.test", "b.a.test", "c.b.a.test")
    jar.update("http://c.b.a.test/", [f"{domain}={'v' * 4000}; Domain={domain}" for domain in domains])
    assert jar.header("http://c.b.a.test/") == f"c.b.a.test={'v' * 4000}"


async def test_a_cookie_that_credentials_earned_goes_back_to_their_origin_alone(crawler, web):
    first, second = web.site("www.shop.test"), web.site("help.shop.test")
    crawler.settings |= {"fetch.allow_networks": ["127.0.0.0/8"], "scope.mode": "domain"}
    crawler.settings["fetch.credentials"] = [{"origin": first.url(), "bearer": "secret"}]
    links = f'<a href="{second.add_page("/")}">help</a><a href="{first.add_page("/own")}">own</a>'
    await crawler.crawl(first.add("/", Reply(links, headers={"Set-Cookie": "id=7; Domain=shop.test"})))
    assert first.log[-1].headers["cookie"] == "id=7"
    assert "cookie" not in second.log[-1].headers


def test_a_private_origin_shares_nothing_with_other_ports_or_schemes():
    jar = CookieJar({"https://a.test"})
    jar.update("https://a.test/", ["id=7"])
    jar.update("http://a.test/", ["id=8"])
    urls = ("https://a.test/", "http://a.test/", "https://a.test:8443/")
    assert [jar.header(url) for url in urls] == ["id=7", "id=8", "id=8"]
