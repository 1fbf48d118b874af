"""Certificates, kept-alive connections and proxies."""

import asyncio
import socket
import ssl

import pytest
import trustme

from tests.support.web import Reply, gaps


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
    assert right.paths() == ["/"]
    assert wrong.log == []
    assert "mismatch" in crawler.record(wrong.url()).reason


async def test_a_server_that_drops_kept_alive_connections(crawler, site):
    crawler.settings["fetch.delay_s"] = 0.02
    for n in range(6):
        site.add(f"/{n}", lambda seen: Reply(f"<p>page {seen.path}") if seen.nth_on_connection == 1 else None)
    summary = await crawler.crawl(*map(site.url, site.routes))
    assert summary["results"] == {"fetched": 6}
    assert min(gaps(site)) >= 0.02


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
    await crawler.crawl(site.add_page("/", headers={"Connection": "close"}))
    assert crawler.record(site.url()).status == "blocked"
    assert asked == []
    crawler.settings["fetch.trust_proxy"] = True
    await crawler.crawl()
    proxy.close()
    assert site.paths() == ["/"]
    assert set(asked) == {"inner.test"}
