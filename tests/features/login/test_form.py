"""Finding and sending the form. The application refuses it without its token, cookie and default button."""

import pytest

from tests.support.login_site import PASSWORD
from tests.support.web import Reply, html, redirect


@pytest.mark.parametrize(
    "ways",
    [
        pytest.param({"form_attributes": "enctype=multipart/form-data"}, id="multipart"),
        pytest.param({"action": '""'}, id="no-action"),
        pytest.param({"after_login": Reply(html("Welcome."))}, id="no-redirect"),
        pytest.param({"after_login": redirect("/nowhere", 302)}, id="missing-first-page"),
        pytest.param({"action": "/old"}, id="307"),
    ],
)
async def test_the_form_is_sent_as_a_browser_would(crawler, app, ways):
    vars(app).update(ways)
    app.public["/old"] = redirect("/session", 307)
    await crawler.crawl(app.url())
    assert len(crawler.found("private")) == 4
    assert [fields["password"] for fields in app.posted] == [PASSWORD]


@pytest.mark.parametrize(
    "layout",
    [
        pytest.param(
            "<table><form method=post action=/session><input type=hidden name=token value={token}>"
            "<tr><td><input name=user><tr><td><input type=password name=password>"
            "<button name=go value=in>Enter</button></td></tr></form>"
            "<form action=/search><tr><td><input name=q></td></tr></form></table>",
            id="between-the-rows-of-a-table",
        ),
        pytest.param(
            "<form id=f method=post action=/session><input type=hidden name=token value={token}></form>"
            "<input form=f name=user><input form=f type=password name=password><input name=q>"
            "<button form=f name=go value=in>Enter</button>",
            id="tied-by-the-form-attribute",
        ),
    ],
)
async def test_controls_may_stand_outside_their_form(crawler, app, monkeypatch, layout):
    monkeypatch.setattr("tests.support.login_site.FORM", "<meta charset=utf-8>" + layout)
    await crawler.crawl(app.url())
    assert len(crawler.found("private")) == 4


@pytest.mark.parametrize("way", ["action", "307", "page"])
async def test_nothing_goes_to_another_origin(crawler, app, site, way):
    crawler.settings["fetch.allow_networks"] = ["127.0.0.0/8"]
    if way == "action":
        app.action = site.url("/session")
    else:
        app.public["/session" if way == "307" else "/login"] = redirect(site.url("/session"), 307)
    await crawler.crawl(app.url())
    assert site.log == []
    assert f"{site.origin}, and secrets go only to {app.origin}" in crawler.record(app.url()).reason


@pytest.mark.parametrize(
    ("path", "reply", "said"),
    [
        ("/robots.txt", Reply("User-agent: *\nDisallow: /login"), "/login, which robots.txt bans"),
        ("/robots.txt", Reply("User-agent: *\nDisallow: /session"), "/session, which robots.txt bans"),
        (
            "/login",
            Reply("<form><input name=q></form><form><input name=u><input name=p>"),
            "have (q) and (u, p)",
        ),
        (
            "/login",
            Reply("<form method=post><input name=user><input type=password name=pass></form>"),
            "have (user, pass)",
        ),
        ("/login", Reply("<div id=app></div>"), "has no form"),
        ("/login", Reply("<form><input name=user><input name=password>"), "is not sent by POST"),
        ("/login", Reply(status=404), "answers HTTP 404 Not Found; check login.url"),
        ("/login", redirect("/login", 302), "lead to no page"),
    ],
)
async def test_a_form_that_cannot_be_sent_is_explained(crawler, app, path, reply, said):
    app.public[path] = reply
    await crawler.crawl(app.url())
    assert said in crawler.record(app.url()).reason
    assert app.posted == []
    assert ("GET", "/") not in app.log


async def test_a_login_may_pass_its_owners_robots_txt_but_follows_no_link_that_acts(crawler, app):
    app.public["/robots.txt"] = Reply("User-agent: *\nDisallow: /")
    app.after_login = redirect("/konto/loeschen", 302)
    crawler.settings["sites"] = [{"url": app.url(), "obey_robots_txt": False}]
    await crawler.crawl(app.url())
    assert len(crawler.found("private")) == 4
    assert ("GET", "/konto/loeschen") not in app.log
