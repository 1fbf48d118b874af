"""What servers really do, and the ways in to them."""

import asyncio
import base64
import gzip
import socket

import pytest

from crawlerd.fetch.backoff import Backoff, retry_after_s
from crawlerd.protocols.cookies import CookieJar
from tests.fetch.test_fetcher import chain_of
from tests.support.stored import warc_records
from tests.support.web import Reply, gaps, most_at_once, redirect


@pytest.fixture
def named(crawler):
    crawler.settings["fetch.allow_networks"] = ["127.0.0.0/8"]


async def test_robots_503_makes_the_host_wait(crawler, site):
    site.add("/robots.txt", Reply(status=503), Reply("", content_type="text/plain"))
    await crawler.crawl(site.add_page("/"))
    assert [seen.path for seen in site.log] == ["/robots.txt", "/robots.txt", "/"]
    assert gaps(site)[0] >= 1


async def test_retry_after_is_obeyed_across_runs(crawler, web):
    short, long = web.site(), web.site()
    short.add("/", Reply(status=429, headers={"Retry-After": "2"}), Reply("<p>in"))
    long.add("/", Reply(status=503, headers={"Retry-After": "3600"}))
    summary = await crawler.crawl(short.url(), long.url())
    assert (gaps(short)[-1] >= 2, crawler.found("in")) == (True, [short.url()])
    assert [left["host"] for left in summary["hosts_left"]] == [long.address]
    await crawler.crawl(long.url("/other"))
    assert long.paths() == ["/"]


async def test_pages_that_are_always_slower_than_robots_txt_earn_no_extra_rest(crawler, site):
    await crawler.crawl(*(site.add(f"/{n}", Reply(b"text", delay_s=0.8)) for n in range(4)))
    assert len(site.paths()) == 4
    assert max(gaps(site)) < 0.6  # Judged against robots.txt, the last would be about 1 s.


def test_pace():
    pace = Backoff()
    assert [pace.answered(0.1) for _ in range(5)] + [pace.answered(0.8), pace.answered(0.1)] == [0] * 7
    assert [pace.answered(3) for _ in range(3)][-1] > 3
    assert [pace.throttled(1, first_attempt=True) for _ in range(3)] == [2, 4, 8]
    rests = [pace.answered(0.1) for _ in range(40)]
    assert (rests[0] > 2, rests[-1]) == (True, 0)
    assert [pace.failed(0, first_attempt=True) for _ in range(8)] == [0, 0, 0, 0, 0, 1, 2, 4]
    dates = {"retry-after": "Sun, 06 Nov 1994 08:50:00 GMT", "date": "Sun, 06 Nov 1994 08:49:00 GMT"}
    assert [retry_after_s(h, 1e9) for h in (dates, {"retry-after": "nan"}, {"retry-after": "1e99"}, {})] == [
        60,
        0,
        86_400,
        0,
    ]


@pytest.mark.parametrize(
    ("mode", "names"), [("domain", ["a.one.test", "b.one.test"]), ("ip", ["one.test", "two.test"])]
)
async def test_queue_modes(crawler, web, named, mode, names):
    crawler.settings |= {"fetch.queue_mode": mode, "fetch.delay_s": 0.05}
    sites = [web.site(name, "127.0.9.9" if mode == "ip" else None) for name in names]
    assert (await crawler.crawl(*(chain_of(site, 4, delay_s=0.02) for site in sites)))["pages"] == 8
    assert min(gaps(*sites)) >= 0.05


async def test_one_address_has_a_cap_however_many_names(crawler, web, named):
    crawler.settings["fetch.per_ip"] = 3
    sites = [web.site(f"h{n}.test", "127.0.9.9") for n in range(10)]
    assert (await crawler.crawl(*(site.add_page("/", delay_s=0.2) for site in sites)))["pages"] == 10
    assert most_at_once(*sites) == 3


async def test_redirects_keep_their_spelling(crawler, site):
    site.add("/a&b", redirect("/a%26b"))
    site.add("/a%26b", redirect("/caf\xe9"))
    site.add_page("/caf%E9", "arrived")
    await crawler.crawl(site.url("/a&b"))
    assert (site.paths(), crawler.found("arrived")) == (["/a&b", "/a%26b", "/caf%E9"], [site.url("/caf%E9")])


async def test_a_redirect_that_sets_a_cookie_may_come_back_once(crawler, web):
    own, by_login, endless = web.site(), web.site(), web.site()
    cookie = {"Set-Cookie": "ok=1; Path=/"}
    own.add(
        "/p",
        lambda seen: Reply("<p>inside one") if "cookie" in seen.headers else redirect("/p", 302, **cookie),
    )
    by_login.add(
        "/p", lambda seen: Reply("<p>inside two") if "cookie" in seen.headers else redirect("/login", 302)
    )
    by_login.add("/login", redirect("/p", 302, **cookie))
    endless.add("/p", redirect("/p", 302, **cookie))
    await crawler.crawl(*(site.url("/p") for site in (own, by_login, endless)))
    assert (len(crawler.found("inside")), by_login.paths(), endless.paths()) == (
        2,
        ["/p", "/login", "/p"],
        ["/p"] * 2,
    )
    assert "loop" in crawler.record(endless.url("/p")).reason
    await crawler.recrawl(days=8)  # A new run has no cookies.
    assert [crawler.record(site.url("/p")).status for site in (own, by_login)] == ["notmodified"] * 2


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


async def test_odd_headers(crawler, site):
    await crawler.crawl(
        site.add_page(
            "/", "kept", headers={"X-Big": "x" * 12_000, "X-Name": "caf\xe9 \xff", "ETag": '"\xe9"'}
        )
    )
    await crawler.recrawl()
    assert (crawler.record(site.url()).status, len(warc_records(crawler.directory))) == ("notmodified", 4)


async def test_a_server_that_drops_kept_alive_connections(crawler, site):
    crawler.settings["fetch.delay_s"] = 0.02
    for n in range(6):
        site.add(f"/{n}", lambda seen: Reply(f"<p>page {seen.path}") if seen.nth_on_connection == 1 else None)
    summary = await crawler.crawl(*map(site.url, site.routes))
    assert summary["results"] == {"fetched": 6}
    assert min(gaps(site)) >= 0.02


async def test_a_cut_body_never_replaces_a_whole_one(crawler, site):
    crawler.settings |= {"fetch.attempts": 1, "fetch.timeout_s": 1}
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 999\r\n\r\n<p>half"
    cuts = {
        "/closed": lambda seen: seen.writer.write(head),
        "/silent": Reply("<p>half", headers={"Content-Length": 999}),
        "/coded": Reply(
            gzip.compress(b"<p>half " + bytes(range(256)))[:-20], headers={"Content-Encoding": "gzip"}
        ),
    }
    await crawler.crawl(*(site.add(path, Reply(f"<p>whole {path}"), cut) for path, cut in cuts.items()))
    await crawler.recrawl()
    assert (len(site.paths()), len(crawler.found("whole")), crawler.found("half")) == (6, 3, [])


async def test_ipv6_and_international_names(crawler, web, named):
    try:
        six = web.site(address="::1")
    except OSError:
        pytest.skip("needs IPv6 on loopback")
    idn = web.site("xn--bcher-kva.test")
    idn.add_page("/")
    await crawler.crawl(six.add_page("/"), f"http://bücher.test:{idn.port}/")
    assert (crawler.found("host:bücher.test"), crawler.found("host:[::1]")) == ([idn.url()], [six.url()])


def test_credentials_reach_their_origin_and_nothing_else(crawler, web):
    basic, bearer = web.site(), web.site()
    other_port = web.site(address=basic.address)
    basic.add("/", redirect(other_port.add_page("/", "public"), 302))
    crawler.settings |= {"log.level": "debug", "fetch.allow_networks": ["127.0.0.0/8"]}
    crawler.settings["fetch.credentials"] = [
        {"origin": basic.url(), "username": "me", "password": "hunter2"},
        {"origin": bearer.origin, "bearer": "hunter3", "headers": {"X-Key": "hunter4"}},
    ]
    result = crawler.cli("crawl", basic.url(), bearer.add_page("/", headers={"Set-Cookie": "id=hunter5"}))
    encoded = base64.b64encode(b"me:hunter2").decode()
    assert basic.log[-1].headers["authorization"] == f"Basic {encoded}"
    assert [bearer.log[-1].headers[name] for name in ("authorization", "x-key")] == [
        "Bearer hunter3",
        "hunter4",
    ]
    assert other_port.paths() == ["/"]
    crawler.settings["fetch.proxy"] = "http://me:hunter6@127.0.0.1:1"
    stored = [
        gzip.decompress(p.read_bytes()) if p.suffix == ".gz" else p.read_bytes()
        for p in crawler.directory.rglob("*")
        if p.is_file()
    ]
    everything = str(
        [
            result.stdout,
            result.stderr,
            crawler.cli("config").stdout,
            [s.headers for s in other_port.log],
            stored,
        ]
    )
    assert "hunter" not in everything
    assert encoded not in everything


async def serve_proxy(asked, names):
    """HTTP and SOCKS5 on one port. It reaches only the test's own sites."""

    async def pipe(reader, writer):
        try:
            while data := await reader.read(65536):
                writer.write(data)
        finally:
            writer.close()

    async def handle(reader, writer):
        first = await reader.read(65536)
        if first[0] == 5:
            writer.write(b"\5\0")
            request = await reader.read(300)
            host = request[5:-2].decode() if request[3] == 3 else socket.inet_ntoa(request[4:8])
            port, first = int.from_bytes(request[-2:]), b""
            writer.write(b"\5\0\0\1" + bytes(6))
        else:
            origin = b"/".join(first.split()[1].split(b"/")[:3])
            host, port = origin.decode().removeprefix("http://").split(":")
            first = first.replace(origin, b"", 1)
        asked.append(host)
        upstream, downstream = await asyncio.open_connection(names[host], int(port))
        downstream.write(first)
        await asyncio.gather(pipe(reader, downstream), pipe(upstream, writer), return_exceptions=True)

    return await asyncio.start_server(handle, "127.0.0.1", 0)


@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_proxy_with_the_target_checked_unless_it_is_trusted(crawler, web, scheme):
    site, asked = web.site("inner.test"), []
    site.add("/robots.txt", Reply(status=404, headers={"Connection": "close"}))
    proxy = await serve_proxy(asked, web.names)
    crawler.settings["fetch.proxy"] = f"{scheme}://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
    await crawler.crawl(site.add_page("/"))
    assert (crawler.record(site.url()).status, asked) == ("blocked", [])
    crawler.settings["fetch.trust_proxy"] = True
    await crawler.crawl()
    proxy.close()
    assert (site.paths(), set(asked)) == (["/"], {"inner.test"})


async def test_files_are_confined_and_out_of_the_webs_reach(crawler, site, tmp_path):
    root = tmp_path / "root"
    (root / "sub").mkdir(parents=True)
    (root / "sub" / "a b#.txt").write_text("local words")
    (root / ".unlisted.txt").write_text("secret")
    (tmp_path / "secret.txt").write_text("secret")
    (root / "link.txt").symlink_to(tmp_path / "secret.txt")
    (root / "page.html").write_text('<a href="../secret.txt">x</a><a href="..%2Fsecret.txt">x</a>')
    unlisted = (root / ".unlisted.txt").as_uri()
    site.robots(f"Sitemap: {unlisted}")
    site.add("/hop", redirect(unlisted))
    crawler.settings |= {"fetch.protocols": ["http", "file"], "fetch.file_roots": [str(root)]}
    await crawler.crawl(
        root.as_uri(), site.add_page("/", links=[unlisted, "/hop"], head=f'<base href="{site.url()}">')
    )
    assert (crawler.found("local"), crawler.found("secret -link")) == (
        [(root / "sub" / "a b#.txt").as_uri()],
        [],
    )
    assert unlisted not in crawler.records()
    assert "fetch.file_roots" in crawler.record((root / "link.txt").as_uri()).reason
    await crawler.recrawl()
    assert crawler.record(crawler.found("local")[0]).http_status == 304


BAD_PARSER = """
import os, time
import crawlerd

class Plugin(crawlerd.Plugin):
    content_types = ("application/pdf",)

    def parse(self, content):
        if b"hang" in content.body:
            time.sleep(1000)
        if b"die" in content.body:
            os.abort()
        self.hoard = b"x" * (5_000_000_000 if b"huge" in content.body else 300_000_000)
        time.sleep(0.6)
        return crawlerd.Parse(text=f"survivor {os.getpid()}")
"""


def test_a_parser_that_hangs_dies_or_bloats_costs_that_page_alone(crawler, site):
    crawler.install_plugin("parsers", "bad", BAD_PARSER)
    crawler.settings |= {"parse.parsers": ["bad", "html"], "parse.timeout_s": 4}
    reasons = {"hang": "parse.timeout_s", "die": "crashed", "huge": "more memory"}
    for name in (*reasons, "bloat", "bloat2"):
        site.add(f"/{name}", Reply(f"%PDF-{name}"))
    crawler.cli("crawl", *map(site.url, list(site.routes)), chain_of(site, 5))
    for name, reason in reasons.items():
        assert reason in crawler.record(site.url(f"/{name}")).reason
    assert (len(crawler.found("page")), len(crawler.found("survivor"))) == (
        5,
        2,
    )  # Each by a worker of its own.
    assert crawler.cli("readseg", "--url", site.url("/hang"), "--part", "content").stdout == "%PDF-hang"
