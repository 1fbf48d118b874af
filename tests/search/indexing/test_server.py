"""Reaching an index server: addresses, credentials and certificates."""

import base64
import ssl

import pytest
import trustme

from crawlerd.model.errors import UsageError
from crawlerd.search.indexing.server import Server, ServerError
from crawlerd.settings.schema import IndexServer
from tests.support.harness import wait_for
from tests.support.web import Reply, redirect

LOGIN = "Basic " + base64.b64encode(b"ann:s3cr@t").decode()


def server_at(url, ca_file=None, **settings):
    return Server("index.solr", IndexServer(url, **settings), ca_file, "EXAMPLE")


@pytest.mark.parametrize(
    "url",
    [
        None,
        "localhost:8983/solr/a",
        "http://h:8983",
        "http://h:port/a",
        "http://h/solr/#/a",
        "http://u:s3/cr@h/a",
    ],
)
def test_a_malformed_url_is_refused_without_being_repeated(url):
    with pytest.raises(
        UsageError, match=r"^index.solr.url: (it must be|this writer needs it,) like EXAMPLE$"
    ):
        server_at(url)


@pytest.mark.parametrize(
    ("userinfo", "settings", "header"),
    [
        ("", {"username": "ann", "password": "s3cr@t"}, LOGIN),
        ("ann:s3cr%40t@", {}, LOGIN),
        ("", {"bearer": "s3cr@t"}, "Bearer s3cr@t"),
    ],
)
def test_credentials_are_sent_but_never_shown(site, userinfo, settings, header):
    site.fallback = Reply('{"error": "s3cr@t is wrong"}', 401)
    with pytest.raises(ServerError, match="refuses the credentials") as caught:
        server_at(site.url("/core").replace("//", f"//{userinfo}"), **settings).ask("GET", "")
    assert site.log[0].headers["authorization"] == header
    assert "s3cr" not in str(caught.value)


def test_config_withholds_credentials(crawler):
    crawler.settings |= {"index.solr.username": "ann", "index.solr.password": "s3cr1"}
    crawler.settings |= {"index.opensearch.bearer": "s3cr2", "index.solr.url": "http://ann:s3cr3@127.0.0.1/a"}
    shown = crawler.cli("config").stdout
    assert 'index.solr.username = "ann"' in shown and "s3cr" not in shown


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (redirect("/elsewhere"), "it redirects"),
        (Reply('{"error": {"reason": "no permissions"}}', 403), "HTTP 403: no permissions"),
        (lambda seen: None, "hung up"),
        (Reply(delay_s=60), "index.solr.timeout_s"),
    ],
)
@pytest.mark.slow
def test_a_failure_names_its_cause(site, reply, cause):
    site.add("/core", reply)
    with pytest.raises(ServerError, match=cause):
        server_at(site.url("/core"), timeout_s=1).ask("GET", "")
    assert site.paths() == ["/core"]


def test_a_private_ca_must_be_named(web, tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(pem := str(tmp_path / "ca.pem"))
    url = web.site(address="127.0.0.1", tls=tls).add("/core", Reply('{"fine": 1}'))
    with pytest.raises(ServerError, match=r"certificate not trusted.*index\.solr\.ca_file"):
        server_at(url).ask("GET", "")
    for server in (server_at(url, pem), Server("index.solr", IndexServer(url, ca_file=pem), None, "")):
        assert server.need("GET", "") == {"fine": 1}
        server.close()


@pytest.mark.parametrize("name", ["solr", "opensearch"])
async def test_a_url_that_names_no_index_stops_no_crawl(crawler, web, site, name):
    other = web.site()
    other.fallback = Reply('{"hello": "world"}')
    crawler.settings |= {"index.writers": ["embedded", name], f"index.{name}.url": other.url("/core")}
    summary = await crawler.crawl(site.add_page("/", "hello"))
    assert f"index.{name}.url must be like" in summary["index"][name]["error"]
    assert crawler.found("hello") == [site.url()]


@pytest.mark.slow
def test_a_server_that_hangs_does_not_hold_up_a_stop(crawler, site):
    site.fallback = Reply(delay_s=600)
    crawler.settings |= {
        "index.writers": ["solr"],
        "index.solr.url": site.url("/a"),
        "index.solr.timeout_s": 600,
    }
    daemon = crawler.start_daemon()
    wait_for(lambda: site.log)
    daemon.terminate()
    assert daemon.wait(60) == 0
