from crawlerd.plugins.urls.parts import domain_of, host_of, origin_of, port_of


def test_parts():
    url = "https://[::1]:8443/a:b"
    assert (origin_of(url), host_of(url), port_of(url)) == ("https://[::1]:8443", "[::1]", 8443)
    assert (host_of("https://[::1]/"), port_of("https://[::1]/"), port_of("http://a.test/")) == (
        "[::1]",
        443,
        80,
    )
    assert [domain_of(h) for h in ("a.b.co.uk", "me.github.io", "10.0.0.1")] == [
        "b.co.uk",
        "me.github.io",
        "10.0.0.1",
    ]
