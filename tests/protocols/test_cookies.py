"""The cookie jar."""

from crawlerd.protocols.cookies import CookieJar


def test_cookies_are_per_host_and_bounded():
    jar = CookieJar()
    jar.update(
        "https://a.test/x/y", ["a=1", "b=2; Path=/; Domain=test", "s=3; Secure; Path=/", "old=4; Max-Age=0"]
    )
    assert [jar.header(url) for url in ("https://a.test/x", "http://a.test/xy", "https://b.a.test/")] == [
        "a=1; b=2; s=3",
        "b=2",
        "",
    ]
    jar.update("https://a.test/", [f"c{n}={'v' * 900}" for n in range(1000)])
    assert "c999" in jar.header("https://a.test/")
    assert len(jar.header("https://a.test/")) < 8000
