"""No test listens on an address that is not loopback: the rules for those are tested on settings alone."""

import socket
from base64 import b64encode

import pytest
from aiohttp.web import HTTPException

from crawlerd.daemon.web import routes
from crawlerd.daemon.web.access import check_access
from crawlerd.model.errors import CrawlerdError, UsageError
from crawlerd.settings.file import flatten, from_table
from crawlerd.settings.schema import Web
from tests.support.browsing import ask, taken_port
from tests.support.harness import eventually

LOCAL = Web("127.0.0.1:80")
LOCKED = Web("0.0.0.0:80", password="sé:same")


def basic(login):
    return f"Basic {b64encode(login.encode()).decode()}"


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"listen": "0.0.0.0:80"}, "web.listen: .* set web.password, or web.public = true"),
        ({"listen": "[::]:80"}, "set web.password"),
        ({"listen": "192.0.2.1:80"}, "set web.password"),
        ({"listen": "0.0.0.0:80", "password": ""}, "web.password: "),
        *[
            ({"listen": text}, "web.listen: .* not an IP address and port")
            for text in ("8080", ":8080", "127.0.0.1", "127.0.0.1:65536", "127.1:80", "::1:80", "a.test:80")
        ],
    ],
)
def test_a_wrong_or_exposed_address_is_refused(table, message):
    with pytest.raises(UsageError, match=message):
        from_table({"web": table})


@pytest.mark.parametrize(
    ("table", "address"),
    [
        ({"listen": "localhost:80"}, ("127.0.0.1", 80)),
        ({"listen": "[::1]:80"}, ("::1", 80)),
        ({"listen": "0.0.0.0:80", "public": True}, ("0.0.0.0", 80)),
        ({"listen": "0.0.0.0:80", "password": "sesame"}, ("0.0.0.0", 80)),
        ({"listen": ""}, None),
    ],
)
def test_an_address_is_taken(table, address):
    settings = from_table({"web": table})
    assert settings.web.address() == address
    assert "sesame" not in str(dict(flatten(settings)))


@pytest.mark.parametrize(
    ("settings", "host", "authorization", "status"),
    [
        (LOCAL, "LOCALHOST:9000", "", 200),
        (LOCAL, "[::1]", "", 200),
        (LOCAL, "", "", 403),
        (LOCAL, "127.0.0.1.a.test", "", 403),
        (LOCAL, "localhost:80@a.test", "", 403),
        (Web("127.0.0.1:80", public=True), "a.test", "", 403),
        (Web("0.0.0.0:80", public=True), "a.test", "", 200),
        (Web("0.0.0.0:80", public=True, password="x"), "a.test", "", 401),
        (LOCKED, "a.test", basic("anyone:sé:same"), 200),
        (LOCKED, "a.test", basic("anyone:sé"), 401),
        (LOCKED, "localhost", "", 401),
        (LOCKED, "a.test", "Basic é", 401),
    ],
)
def test_who_is_let_in(settings, host, authorization, status):
    try:
        check_access(settings, host, authorization)
    except HTTPException as refusal:
        assert refusal.status == status
    else:
        assert status == 200


async def test_the_listener_guards_every_path_and_has_no_operation(crawler, site, monkeypatch):
    crawler.settings |= {"web.listen": "127.0.0.1:0", "web.password": "sesame"}
    login = {"Authorization": basic(":sesame")}
    async with crawler.running() as daemon:
        for path in ("/", "search.json?q=a", "complete.json?q=a", "dashboard", "metrics", "style.css"):
            assert (await ask(daemon, path)).status == 401
            assert (await ask(daemon, path, headers=login | {"Host": "a.test"})).status == 403
            assert (await ask(daemon, path, "POST", login)).status == 405
            assert (await ask(daemon, path, headers=login)).status == 200
        for name in ("stop", "pause", "settings", "records", "verify", "part", "../routes.py"):
            for method in ("GET", "POST"):
                assert (await ask(daemon, name, method, login)).status == 404

        monkeypatch.setattr(routes, "MAX_WAITING", 0)
        assert (await ask(daemon, "search.json?q=a", headers=login)).status == 503
        assert (await ask(daemon, "complete.json?q=a", headers=login)).status == 503


def test_a_port_in_use_stops_the_daemon_but_no_other_command(crawler, site):
    holder, crawler.settings["web.listen"] = taken_port()
    with holder:
        message = crawler.cli("run", status=1).stderr
        assert f"web.listen: cannot listen on {crawler.settings['web.listen']}: the port is in use" in message
        crawler.cli("compact")


async def test_a_reload_moves_the_listener_or_changes_nothing(crawler):
    def configure(listen, more=""):
        (crawler.directory / "crawlerd.toml").write_text(f'[web]\nlisten = "{listen}"\n{more}')

    def is_closed(listen):
        host, port = listen.split(":")
        with socket.socket() as client:
            return client.connect_ex((host, int(port))) != 0

    crawler.directory.mkdir()
    configure("127.0.0.1:0")
    holder, busy = taken_port()
    async with crawler.running() as daemon:
        url = daemon.web.url
        first = url.split("/")[2]
        port = int(first.split(":")[1])
        with holder, socket.create_server(("127.0.0.2", port)):
            for listen, cause in (
                (busy, "in use"),
                (f"127.0.0.2:{port}", "in use"),
                ("nonsense", "not an IP"),
            ):
                configure(listen, 'password = "sesame"')
                with pytest.raises(CrawlerdError, match=f"{cause}.*keeps its old settings"):
                    await daemon.reload()
                assert (daemon.web.url, daemon.context.settings.web) == (url, Web("127.0.0.1:0"))
                assert (await ask(daemon, "/")).status == 200

        configure("127.0.0.1:0", 'password = "sesame"')
        await daemon.reload()
        assert (daemon.web.url, (await ask(daemon, "/")).status) == (url, 401)

        configure(busy)
        await daemon.reload()
        assert (daemon.web.url, (await ask(daemon, "/")).status) == (f"http://{busy}/", 200)
        await eventually(lambda: is_closed(first))

        configure("")
        await daemon.reload()
        await eventually(lambda: is_closed(busy))


@pytest.mark.parametrize("shards", [1, 2])
@pytest.mark.slow
async def test_a_crawl_that_has_had_credentials_needs_a_password_on_loopback(crawler, site, tmp_path, shards):
    crawler.shards = shards
    crawler.settings["fetch.credentials"] = [{"origin": site.origin, "bearer": "sesame"}]
    listen = "--set=web.listen=127.0.0.1:0"
    assert "web.password" in crawler.cli("run", site.url(), listen, status=2).stderr
    await crawler.crawl(site.add_page("/"))
    del crawler.settings["fetch.credentials"]
    crawler.cli("rebuild", "crawldb")
    crawler.cli("reshard", 3 - shards)
    crawler.cli("backup", tmp_path / "copy")
    crawler.directory = tmp_path / "copy"
    crawler.shards = 3 - shards
    crawler.settings["web.listen"] = "127.0.0.1:0"
    with pytest.raises(UsageError, match=r"web\.password"):
        await crawler.crawl()
    for remedy in ({"web.public": True}, {"web.public": False, "web.password": "long enough"}):
        crawler.settings |= remedy
        async with crawler.running() as daemon:
            assert daemon.web.url


def test_a_daemon_with_an_open_page_takes_no_credentials(crawler, site):
    crawler.start_daemon(site.add_page("/"), "--set=web.listen=127.0.0.1:0")
    credentials = f'[{{origin = "{site.origin}", bearer = "sesame"}}]'
    refusal = crawler.cli("config", "set", "fetch.credentials", credentials, status=2, plain=True).stderr
    assert "web.password" in refusal
