"""The address policy, applied to every way that a URL can arrive."""

import asyncio

import pytest

from crawlerd.plugins.protocols.addresses import AddressPolicy
from crawlerd.plugins.protocols.resolver import Resolver
from tests.support.web import redirect


async def test_links_redirects_and_dns_cannot_lead_into_a_private_network(crawler, web):
    crawler.settings |= {"scope.mode": "web", "agent.contact": "tests@example.org"}
    seed, sly, inner = web.site(), web.site(), web.site()
    named, other_port = web.site("inner.test"), web.site(address=seed.address)
    sly.add("/robots.txt", redirect(inner.url("/robots.txt")))
    seed.add("/hop", redirect(inner.url("/by-redirect")))
    links = [
        inner.url(),
        named.url(),
        other_port.url(),
        "/hop",
        f"http://[::ffff:{inner.address}]:{inner.port}/",
    ]
    async with crawler.running(seed.add_page("/", links=links), sly.add_page("/")) as daemon:
        while (await daemon.perform("status", {}))["by_status"].get("blocked") != 5:
            await asyncio.sleep(0.05)
    assert inner.log == named.log == other_port.log == sly.paths() == []
    assert "fetch.allow_networks" in crawler.record(named.url()).reason
    crawler.settings["fetch.allow_networks"] = ["127.0.0.0/8"]
    await crawler.crawl()
    assert named.paths() == ["/"]


async def test_ipv6_and_international_names(crawler, web):
    crawler.settings["fetch.allow_networks"] = ["127.0.0.0/8"]
    try:
        six = web.site(address="::1")
    except OSError:
        pytest.skip("needs IPv6 on loopback")
    idn = web.site("xn--bcher-kva.test")
    idn.add_page("/")
    await crawler.crawl(six.add_page("/"), f"http://bücher.test:{idn.port}/")
    assert crawler.found("host:bücher.test") == [idn.url()]
    assert crawler.found("host:[::1]") == [six.url()]


async def test_an_answer_that_has_expired_is_forgotten(monkeypatch):
    resolver = Resolver(AddressPolicy(["127.0.0.0/8"], set()), [])
    with monkeypatch.context() as patch:
        patch.setattr("crawlerd.plugins.protocols.resolver.KEEP_S", -1.0)
        await resolver.addresses("http://127.0.0.1/")
    for host in ("127.0.0.2", "127.0.0.3"):
        assert await resolver.addresses(f"http://{host}/") == (host,)
    assert list(resolver._answers) == ["127.0.0.2", "127.0.0.3"]


async def test_the_dns_client_does_not_keep_old_answers(web, monkeypatch):
    monkeypatch.setattr("crawlerd.plugins.protocols.resolver.KEEP_S", -1.0)
    monkeypatch.setattr("crawlerd.plugins.protocols.resolver.CLIENT_SERVES_S", 0.0)
    web.dns_server.ttl_s = 3600
    resolver = Resolver(AddressPolicy(["127.0.0.0/8"], set()), [web.nameserver])
    for address in ("127.0.0.2", "127.0.0.3", "127.0.0.4"):
        web.names["moving.test"] = address
        # The second look-up replaces the client while the first is under way.
        answers = await asyncio.gather(*(resolver.addresses("http://moving.test/") for _ in range(2)))
        assert answers == [(address,), (address,)]
    await resolver.close()
