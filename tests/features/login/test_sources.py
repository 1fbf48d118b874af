"""The limit on wrong passwords, the places of secrets, and cookies.txt."""

import pytest

from tests.support.harness import eventually
from tests.support.login_site import PASSWORD, REFUSALS, everything_in
from tests.support.web import Reply, html, redirect


@pytest.mark.parametrize(
    "answer",
    [
        pytest.param(None, id="the-form-again"),
        pytest.param(Reply("no", 422), id="an-error"),
        pytest.param(redirect("/login?failed", 302), id="back-to-the-form"),
        pytest.param(Reply(html("That did not work.")), id="no-sign-of-failure"),
    ],
)
async def test_a_wrong_password_is_sent_twice_until_it_changes(crawler, app, answer):
    app.wrong_password = answer
    crawler.settings["fetch.credentials"] = app.credentials("wrong")
    await crawler.crawl(app.url())
    await crawler.recrawl()
    assert len(app.posted) == 2
    crawler.settings["fetch.credentials"] = app.credentials()
    await crawler.crawl()
    assert len(crawler.found("private")) == 4
    assert list((crawler.directory / "logins").iterdir()) == []


@pytest.mark.parametrize("refusal", ["link", "404", "elsewhere"])
@pytest.mark.slow
async def test_a_password_that_fails_without_a_word_costs_no_page_and_two_tries(crawler, app, refusal):
    app.refusal = REFUSALS[refusal]
    app.public["/front"] = Reply(html("Welcome.", [("/login", "Log in")]))
    app.wrong_password = Reply(status=302, headers={"Location": "/front", "Set-Cookie": "flash=1; Path=/"})
    await crawler.crawl(app.url())
    app.posted.clear()
    crawler.settings["fetch.credentials"] = app.credentials("outdated")
    for _ in range(3):
        await crawler.recrawl()
    assert len(crawler.found("private")) == 4
    assert len(app.posted) == 2


@pytest.mark.slow
def test_the_operator_is_told_and_can_ask_for_new_tries(crawler, app, tmp_path):
    (tmp_path / "password").write_text("hunter2\n")
    crawler.settings["fetch.credentials"] = (entry,) = app.credentials({"file": str(tmp_path / "password")})
    (tmp_path / "user").write_text("crawler")
    entry["login"]["fields"]["user"] = {"file": str(tmp_path / "user")}
    assert "the login failed twice" in crawler.cli("crawl", app.url(), status=1).stdout
    for command in (["status"], ["report"], ["explain", app.url()]):
        assert "crawlerd host 127.0.0.1 --resume" in crawler.cli(*command, plain=True).stdout
    crawler.cli("recrawl", plain=True)
    crawler.cli("parsechecker", app.url(), plain=True, status=1)
    crawler.cli("backup", tmp_path / "copy", plain=True)
    assert [fields["password"] for fields in app.posted] == ["hunter2"] * 2
    assert b'"tries":2' in everything_in(tmp_path / "copy")
    assert b"hunter2" not in everything_in(crawler.directory)

    crawler.cli("host", "127.0.0.1", "--resume", plain=True)
    crawler.cli("crawl", plain=True, status=1)
    assert len(app.posted) == 4


async def test_a_running_daemon_says_why_it_waits(crawler, app):
    crawler.settings["fetch.credentials"] = app.credentials({"env": "NO_SUCH_PASSWORD"})
    async with crawler.running(app.url()):
        (login,) = await eventually(lambda: crawler.status().get("logins"))
    assert login["reason"] == "login.fields.password: the environment variable NO_SUCH_PASSWORD is not set"
    assert app.posted == []


async def test_a_server_that_is_away_uses_up_no_try(crawler, app, monkeypatch):
    monkeypatch.setattr("crawlerd.features.login.logins._WAITS_FOR_SERVER_S", (100,))
    app.public["/session"] = Reply(status=502)
    await crawler.crawl(app.url())
    await crawler.recrawl()
    del app.public["/session"]
    await crawler.recrawl()
    assert len(crawler.found("private")) == 4


async def test_secrets_come_from_files_and_variables(crawler, app, site, tmp_path, monkeypatch):
    monkeypatch.setenv("APP_PASSWORD", PASSWORD)
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfabc\r\n")
    bearer = {"origin": site.origin, "bearer": {"file": str(tmp_path / "token")}}
    crawler.settings["fetch.credentials"] = [*app.credentials({"env": "APP_PASSWORD"}), bearer]
    await crawler.crawl(app.url(), site.add_page("/"))
    assert len(crawler.found("private")) == 4
    assert {seen.headers["authorization"] for seen in site.log} == {"Bearer abc"}


@pytest.mark.parametrize("refusal", ["link", "sso", "hidden"])
async def test_a_cookie_file_serves_until_its_session_ends(crawler, app, site, tmp_path, refusal):
    app.refusal = {
        "link": REFUSALS["link"],
        "sso": redirect(site.url("/oauth/authorize?client=1"), 302),
        "hidden": Reply(html("refused", ["/login"]), 404),
    }[refusal]
    file = tmp_path / "cookies.txt"
    crawler.settings["fetch.credentials"] = [{"origin": app.origin, "cookies_file": str(file)}]

    def export(session):
        app.sessions.add(session)
        file.write_text(
            f"# Netscape HTTP Cookie File\n#HttpOnly_127.0.0.1\tFALSE\t/\tFALSE\t0\tid\t{session}\n"
        )

    export("first-session")
    app.ends_sessions_at = ["/2"]
    await crawler.crawl(app.url())
    assert "export them again" in crawler.record(app.url("/2")).reason
    assert crawler.found("refused") == []
    export("second-session")
    await crawler.crawl()
    assert len(crawler.found("private")) == 4
    assert b"-session" not in everything_in(crawler.directory)


def refuse_at_length(app):
    """A wrong password leads to a public page, and a refusal looks like any other page."""
    app.refusal = Reply(html("Only members may read these pages. " * 20, [("/login", "Log in")]))
    app.public["/front"] = Reply(html("Welcome.", [("/login", "Log in")]))
    app.wrong_password = Reply(status=302, headers={"Location": "/front", "Set-Cookie": "flash=1; Path=/"})


@pytest.mark.parametrize("has_pages", [True, False])
@pytest.mark.slow
async def test_long_refusals_after_a_wrong_password_cost_no_page_and_two_tries(crawler, app, has_pages):
    refuse_at_length(app)
    if has_pages:
        await crawler.crawl(app.url())
        app.posted.clear()
    crawler.settings["fetch.credentials"] = app.credentials("outdated")
    await crawler.crawl(app.url(), app.url("/front"))
    for _ in range(3):
        await crawler.recrawl()
    assert len(crawler.found("private")) == (4 if has_pages else 0)
    assert len(app.posted) == 2


@pytest.mark.slow
async def test_long_refusals_are_known_where_every_page_offers_a_sign_in(crawler, app):
    refuse_at_length(app)
    app.footer = '<a href="/login">Log in</a>'
    crawler.settings["fetch.credentials"] = app.credentials(signed_out="Only members")
    await crawler.crawl(app.url())
    for word in ("apple", "quince"):
        app.pages["/2"] = html(f"private {word}")
        app.ends_sessions_at = ["/2"]
        await crawler.recrawl()
        assert crawler.found(word) == [app.url("/2")]
    assert crawler.found("members") == []
