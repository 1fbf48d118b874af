"""Servers that leave out an intermediate certificate, and authorities as people really make them."""

import asyncio
import ssl
import subprocess
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import NamedTuple

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
    pkcs7,
)

from crawlerd.plugins.loading import Context
from crawlerd.plugins.protocols.base import Request
from crawlerd.plugins.protocols.certificates import with_intermediates
from crawlerd.plugins.protocols.http import HttpProtocol
from crawlerd.plugins.protocols.issuers import MissingIssuer
from crawlerd.plugins.urls.parts import port_of
from crawlerd.settings.file import from_table
from tests.support.web import Reply


class Issued(NamedTuple):
    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey

    def reply(self):
        return Reply(self.certificate.public_bytes(Encoding.DER))


def issue(name, by=None, issuer_at=None, issuer_name=None):
    """A name that ends in .test gets a server's certificate, and any other an authority's."""
    key = ec.generate_private_key(ec.SECP256R1())
    now = datetime.now(UTC)
    issuer = by.certificate.subject if by else x509.Name.from_rfc4514_string(f"CN={issuer_name or name}")
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    days = now - timedelta(1), now + timedelta(1)
    builder = x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number(), *days)
    if name.endswith(".test"):
        builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), False)
    else:
        builder = builder.add_extension(x509.BasicConstraints(True, None), True)
    if issuer_at:
        kind = x509.AuthorityInformationAccessOID.CA_ISSUERS
        places = [x509.UniformResourceIdentifier(url) for url in ("ldap:///cn=ca", issuer_at)]
        access = x509.AuthorityInformationAccess([x509.AccessDescription(kind, each) for each in places])
        builder = builder.add_extension(access, False)
    return Issued(builder.sign(by.key if by else key, hashes.SHA256()), key)


@pytest.fixture
def root(crawler, tmp_path):
    root = issue("Root")
    (tmp_path / "ca.pem").write_bytes(root.certificate.public_bytes(Encoding.PEM))
    crawler.settings |= {"fetch.allow_networks": ["127.0.0.0/8"], "fetch.ca_file": str(tmp_path / "ca.pem")}
    return root


@pytest.fixture
def serve(web, tmp_path):
    def serve(name, leaf):
        key = leaf.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        (tmp_path / "leaf.pem").write_bytes(key + leaf.certificate.public_bytes(Encoding.PEM))
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(tmp_path / "leaf.pem")
        secure = web.site(name, tls=tls)
        secure.add_page("/")
        return secure

    return serve


async def test_missing_links_are_fetched_once_for_all_servers(crawler, site, root, serve):
    upper = issue("Upper", root)
    lower = issue("Lower", upper, site.add("/upper", upper.reply()))
    site.add("/lower.der", lower.reply())
    address = site.add("/lower", Reply(status=302, headers={"Location": "/lower.der"}))
    servers = [serve(name, issue(name, lower, address)) for name in ("a.test", "b.test")]
    misnamed = serve("c.test", issue("a.test", lower, address))
    crawler.settings["fetch.concurrency"] = 1
    await crawler.crawl(*(each.url() for each in (*servers, misnamed)))
    assert [each.paths() for each in servers] == [["/"], ["/"]]
    assert site.paths() == ["/lower", "/lower.der", "/upper"]
    assert misnamed.log == []
    assert "mismatch" in crawler.record(misnamed.url()).reason
    await crawler.crawl(servers[0].add_page("/new"))  # Now robots.txt is cached, so a page meets the gap.
    assert crawler.record(servers[0].url("/new")).status == "fetched"


async def test_a_download_is_never_trusted_in_itself(crawler, site, root, serve):
    stranger = issue("Stranger")
    authorities = {
        "self-signed": stranger,
        "respelled": issue("Some  One", issuer_name="some one"),
        "below-a-stranger": issue("Below", stranger, site.url("/self-signed")),
        "forged": issue("Forged", issuer_name="Root"),
        "endless": issue("Endless", stranger, site.url("/endless")),
    }
    servers = [
        serve(f"{name}.test", issue(f"{name}.test", authority, site.add(f"/{name}", authority.reply())))
        for name, authority in authorities.items()
    ]
    await crawler.crawl(*(each.url() for each in servers))
    assert set(site.paths()) == {f"/{name}" for name in authorities}
    assert site.paths().count("/endless") == 3
    for each in servers:
        assert each.log == []
        assert "certificate not trusted" in crawler.record(each.url()).reason


@pytest.mark.parametrize("obstacle", ["address policy", "robots.txt", "64 KiB", "HTTP 404"])
async def test_the_download_keeps_to_the_rules(crawler, site, root, serve, obstacle):
    middle = issue("Middle", root)
    replies = {"64 KiB": Reply(middle.reply().body + bytes(70_000)), "HTTP 404": Reply(status=404)}
    secure = serve("a.test", issue("a.test", middle, site.add("/ca", replies.get(obstacle, middle.reply()))))
    if obstacle == "address policy":
        crawler.settings["fetch.allow_networks"] = [secure.address]
    if obstacle == "robots.txt":
        site.add("/robots.txt", Reply("User-agent: *\nDisallow: /"))
    await crawler.crawl(secure.url())
    assert obstacle in crawler.record(secure.url()).reason
    assert site.paths() == (["/ca"] if obstacle in replies else [])
    assert secure.log == []


async def tunnel(target, reader, writer):
    """A proxy for one connection to the target, by CONNECT or by SOCKS5."""

    async def pipe(source, sink):
        with closing(sink):
            while data := await source.read(65536):
                sink.write(data)

    if (await reader.read(65536)).startswith(b"CONNECT"):
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
    else:
        writer.write(b"\5\0")
        await reader.read(300)
        writer.write(b"\5\0\0\1" + bytes(6))
    upstream, downstream = await asyncio.open_connection(*target)
    await asyncio.gather(pipe(reader, downstream), pipe(upstream, writer), return_exceptions=True)


@pytest.mark.parametrize("proxy_scheme", ["http", "socks5"])
async def test_requests_at_once_through_a_proxy_share_one_download(crawler, root, serve, proxy_scheme):
    async def download(url):
        asked.append(url)
        return middle.reply().body

    async def status():
        request = Request(secure.url(), (secure.address,), 1000)
        with pytest.raises(MissingIssuer) as raised:
            await protocol.fetch(request)
        await raised.value.mend(download)
        return (await protocol.fetch(request)).status

    middle, asked = issue("Middle", root), []
    secure = serve("a.test", issue("a.test", middle, "http://ca.test/middle"))
    target = secure.address, port_of(secure.url())
    proxy = await asyncio.start_server(partial(tunnel, target), "127.0.0.1", 0)
    fetch = {"ca_file": crawler.settings["fetch.ca_file"]}
    fetch["proxy"] = f"{proxy_scheme}://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
    protocol = HttpProtocol(Context(from_table({"fetch": fetch})))
    assert await asyncio.gather(*(status() for _ in range(5))) == [200] * 5
    assert asked == ["http://ca.test/middle"]
    await protocol.close()
    proxy.close()


@pytest.mark.parametrize("encoding", [Encoding.DER, Encoding.PEM], ids=["der", "pem"])
def test_each_form_of_download_gives_only_its_intermediates(encoding):
    root = issue("Root")
    middle = issue("Middle", root).certificate
    bundle = pkcs7.serialize_certificates(
        [root.certificate, middle, issue("a.test", root).certificate], encoding
    )
    for download in (middle.public_bytes(encoding), bundle):
        assert with_intermediates(None, (), download).certificates == (middle.public_bytes(Encoding.DER),)


async def test_an_authority_from_plain_openssl_req(crawler, tmp_path, root, serve):
    line = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=Ours -keyout ca.key -out ca.pem"
    subprocess.run(line.split(), cwd=tmp_path, check=True, capture_output=True)
    ours = Issued(
        x509.load_pem_x509_certificate((tmp_path / "ca.pem").read_bytes()),
        load_pem_private_key((tmp_path / "ca.key").read_bytes(), None),
    )
    secure = serve("a.test", issue("a.test", ours))
    await crawler.crawl(secure.url())
    assert secure.paths() == ["/"]


async def test_a_server_may_offer_its_issuer_on_its_own_host(crawler, web, root, serve):
    plain = web.site("a.test")
    middle = issue("Middle", root)
    secure = serve("a.test", issue("a.test", middle, plain.add("/ca", middle.reply())))
    web.stop(plain)
    plain.address = secure.address
    web.start(plain)
    await crawler.crawl(secure.url())
    assert secure.paths() == ["/"]
