"""Politeness and safety, as the servers see them."""

import asyncio
import gzip
import ssl

import pytest
import trustme

from tests.support.harness import eventually
from tests.support.web import Reply, gaps, most_at_once, redirect


def chain_of(site, count, **reply):
    for n in range(count):
        site.add_page(f"/{n}", links=[f"/{m}" for m in range(count)], **reply)
    return site.url("/0")


async def test_one_request_at_a_time_with_the_delay_between(crawler, web):
    crawler.settings["fetch.delay_s"] = 0.05
    plain, asks = web.site(), web.site()
    other_port = web.site(address=plain.address)
    asks.robots("User-agent: *\nCrawl-delay: 0.15")
    summary = await crawler.crawl(*(chain_of(site, 6, delay_s=0.01) for site in (plain, other_port, asks)))
    assert summary["pages"] == 18
    assert min(gaps(plain, other_port)) >= 0.05
    assert min(gaps(asks)) >= 0.15
    assert [seen.path for seen in asks.log].count("/robots.txt") == 1
    assert asks.log[0].headers["user-agent"].startswith("crawlerd/")


async def test_the_delay_holds_from_one_run_to_the_next(crawler, site):
    site.robots("User-agent: *\nCrawl-delay: 1.2")
    await crawler.crawl(chain_of(site, 2), max_pages=1)
    assert site.paths() == ["/0"]
    await crawler.crawl()
    assert [seen.path for seen in site.log] == ["/robots.txt", "/0", "/1"]
    assert min(gaps(site)) >= 1.2


async def test_banned_pages_are_never_asked_for(crawler, site):
    site.robots("User-agent: *\nDisallow: /private")
    site.add("/moved", redirect("/private/b"))
    await crawler.crawl(site.add_page("/", links=["/private/a", "/moved"]))
    assert site.paths() == ["/", "/moved"]
    record = crawler.record(site.url("/private/b"))
    assert (record.status, record.reason) == ("blocked", "robots.txt line 2: Disallow: /private")


async def test_a_robots_redirect_is_polite_to_its_target(crawler, web):
    crawler.settings["fetch.delay_s"] = 0.05
    bare, www = web.site(), web.site()
    bare.add("/robots.txt", redirect(www.url("/robots.txt")))
    www.robots("User-agent: *\nDisallow: /1")
    await crawler.crawl(chain_of(www, 5, delay_s=0.03), chain_of(bare, 2))
    assert bare.paths() == ["/0"]
    assert min(gaps(www)) >= 0.05


async def test_a_long_crawl_delay_is_obeyed_and_reported(crawler, site):
    site.robots("User-agent: *\nCrawl-delay: 600")
    summary = await crawler.crawl(site.add_page("/"))
    assert site.paths() == []
    assert [(left["host"], left["reason"]) for left in summary["hosts_left"]] == [
        (site.address, "Crawl-delay: 600")
    ]


async def test_a_slow_host_holds_up_no_other(crawler, web):
    crawler.settings["fetch.concurrency"] = 2
    slow, quick = web.site(), web.site()
    slow.fallback = Reply("slow", delay_s=1)
    slow.robots("")
    await crawler.crawl(
        *(slow.url(f"/{n}\tnutch.score=9") for n in range(500)), chain_of(quick, 5), max_pages=7
    )
    assert len(quick.paths()) == 5


async def test_concurrency_limits(crawler, web):
    crawler.settings |= {"fetch.per_host": 3, "fetch.concurrency": 5}
    sites = [web.site(), web.site()]
    await crawler.crawl(*(chain_of(site, 16, delay_s=0.1) for site in sites))
    assert [most_at_once(site) for site in sites] == [3, 3]
    assert most_at_once(*sites) == 5


async def test_hosts_take_turns_by_sort_value(crawler, web):
    crawler.settings |= {"fetch.concurrency": 1, "generate.top_n": 2}
    sites = [web.site() for _ in range(3)]
    await crawler.crawl(*(f"{sites[n % 3].add_page(f'/{n}')}\tnutch.score={2**n}" for n in range(9)))
    log = sorted(
        (seen for site in sites for seen in site.log if seen.path != "/robots.txt"), key=lambda s: s.started
    )
    assert [seen.path for seen in log][:3] == ["/8", "/7", "/6"]
    assert len(log) == 9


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


async def test_certificates_are_checked(crawler, web, tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("secure.test").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    right, wrong = web.site("secure.test", tls=tls), web.site("other.test", tls=tls)
    crawler.settings["fetch.allow_networks"] = ["127.0.0.0/8"]
    await crawler.crawl(right.add_page("/"), wrong.add_page("/"))
    assert "fetch.ca_file" in crawler.record(right.url()).reason
    crawler.settings["fetch.ca_file"] = str(tmp_path / "ca.pem")
    await crawler.crawl()
    assert (right.paths(), wrong.log) == (["/"], [])
    assert "mismatch" in crawler.record(wrong.url()).reason


def endless(content_type, piece, pause_s=0):
    async def send(seen):
        seen.writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: %s\r\n\r\n" % content_type)
        while True:
            seen.writer.write(piece)
            await seen.writer.drain()
            await asyncio.sleep(pause_s)

    return send


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        pytest.param(endless(b"text/html", b"<p>more" * 1000), "fetch.max_bytes", id="endless"),
        pytest.param(endless(b"text/html", b"x", 0.05), "fetch.timeout_s", id="dripping"),
        pytest.param(endless(b"video/mp4", bytes(2000), 0.05), "no parser", id="unreadable-is-cut-short"),
        pytest.param(
            Reply(gzip.compress(b" " * 90_000_000), headers={"Content-Encoding": "gzip"}),
            "decompressed",
            id="bomb",
        ),
        pytest.param(
            lambda seen: seen.writer.write(b"SSH-2.0-nope\r\n\r\n"), "not valid HTTP", id="not-http"
        ),
    ],
)
async def test_a_bad_response_ends_with_a_reason_and_the_next_url_succeeds(crawler, site, reply, reason):
    crawler.settings |= {"fetch.max_bytes": 500_000, "fetch.timeout_s": 1, "fetch.attempts": 1}
    await crawler.crawl(site.add("/bad", reply) + "\tnutch.score=2", site.add_page("/good"))
    assert reason in crawler.record(site.url("/bad")).reason
    assert crawler.found(f"host:{site.address}") == [site.url("/good")]


async def test_short_retries_are_part_of_a_crawl(crawler, site):
    site.add("/flaky", Reply(status=500), Reply("<p>at last"))
    site.add("/broken", Reply(status=500))
    await crawler.crawl(site.url("/flaky"), site.url("/broken"))
    assert site.paths().count("/broken") == 3
    broken = crawler.record(site.url("/broken"))
    assert (broken.status, broken.retries, broken.reason) == (
        "unfetched",
        3,
        "HTTP 500 Internal Server Error",
    )
    assert crawler.found("last") == [site.url("/flaky")]


async def test_crawl_visits_each_url_once_however_soon_it_falls_due(crawler, site):
    crawler.settings |= {"schedule.interval_s": 0.01, "fetch.delay_s": 0.2}
    await crawler.crawl(chain_of(site, 5))
    assert sorted(site.paths()) == [f"/{n}" for n in range(5)]


async def test_another_origin_does_not_cancel_a_hosts_crawl_delay(crawler, web):
    asks = web.site()
    silent = web.site(address=asks.address)
    asks.robots("User-agent: *\nCrawl-delay: 0.2")
    await crawler.crawl(asks.add_page("/"))
    await crawler.crawl(silent.add_page("/"))
    await crawler.crawl(chain_of(asks, 3))
    assert min(gaps(asks, silent)) >= 0.2


async def test_a_robots_redirect_to_a_resting_host_does_not_hang(crawler, web):
    bare, www = web.site(), web.site()
    bare.add("/robots.txt", Reply(status=301, headers={"Location": www.url("/other.txt")}, delay_s=0.3))
    www.robots("User-agent: *\nCrawl-delay: 3600")
    summary = await crawler.crawl(bare.add_page("/"), www.add_page("/"))
    assert {left["host"] for left in summary["hosts_left"]} == {bare.address, www.address}
    assert (bare.paths(), www.paths()) == ([], [])


async def test_stalled_downloads_do_not_hold_up_a_large_page(crawler, web):
    stalled, quick = [web.site() for _ in range(6)], web.site()
    seeds = [site.add("/", endless(b"text/html", b"<p>x" * 100_000, 1000)) for site in stalled]
    quick.add_page("/", "large " * 100_000, delay_s=0.5)
    async with crawler.running(*seeds, quick.url()):
        await eventually(lambda: crawler.found("large"))


async def test_large_bodies_pass_through_a_small_buffer(crawler, web):
    crawler.settings["fetch.buffer_bytes"] = 2
    summary = await crawler.crawl(*(web.site().add_page("/", f"large{n} " * 200_000) for n in range(5)))
    assert summary["pages"] == 5


async def test_a_reload_repeats_no_request_and_ends_no_pause(crawler, site):
    site.add_page("/", links=["/next"], delay_s=2.5)
    async with crawler.running(site.url()) as daemon:
        await eventually(site.paths)
        await daemon.perform("pause", {})
        await daemon.reload()
        status = await daemon.perform("status", {})
    assert (status["state"], status["by_status"], site.paths()) == (
        "paused",
        {"fetched": 1, "unfetched": 1},
        ["/"],
    )
