"""Sessions that end, and pages that are closed to the user."""

import pytest

from tests.support.browsing import with_browser
from tests.support.login_site import REFUSALS, everything_in, serving_login_site
from tests.support.rendering import data, shell
from tests.support.web import Reply, html, redirect

SIGN_OUT = '<a href="/logout">Log out</a>'


def kinds(crawler):
    (report,) = crawler.json("report", plain=True)
    return {problem["kind"]: problem["count"] for problem in report["problems"]}


@pytest.mark.parametrize(
    ("refusal", "footer"),
    [
        *((name, "") for name in REFUSALS if name not in ("404", "elsewhere")),
        ("link", SIGN_OUT),
        ("403", SIGN_OUT),
    ],
)
async def test_an_ended_session_is_opened_again_and_its_refusal_is_not_stored(crawler, app, refusal, footer):
    app.refusal = REFUSALS[refusal]
    app.footer = footer
    app.ends_sessions_at = ["/2"]
    await crawler.crawl(app.url())
    assert len(crawler.found("private")) == 4
    assert len(app.posted) == 2
    assert ("GET", "/logout") not in app.log
    assert b"refused" not in everything_in(crawler.directory / "segments")


@pytest.mark.parametrize(
    "refusal",
    [Reply(html("Time is up.")), Reply("refused", 404), redirect("/welcome", 301), redirect("/welcome", 302)],
    ids=["notice", "404", "301", "302"],
)
async def test_stored_pages_outlast_a_refusal_that_looks_like_none(crawler, app, refusal):
    app.refusal = refusal
    await crawler.crawl(app.url())
    app.ends_sessions_at = ["/"] * 100
    await crawler.recrawl()
    assert len(crawler.found("private")) == 4


@pytest.mark.parametrize("beside_name", ["", "<input type=password name=autofill hidden>"])
async def test_the_name_and_the_password_may_each_have_a_form(crawler, app, beside_name):
    app.beside_name = beside_name
    app.asks_name_first = True
    app.ends_sessions_at = ["/2"]
    await crawler.crawl(app.url())
    assert len(crawler.found("private")) == 4
    assert len(app.posted) == 2
    crawler.settings["fetch.credentials"] = app.credentials("wrong")
    for _ in range(2):
        await crawler.recrawl()
    assert len(app.posted) == 4


async def test_a_page_about_signing_in_may_gain_a_slash(crawler, app):
    app.pages["/0"] = html("manual", ["/tool-login"])
    app.pages["/tool-login"] = redirect("/tool-login/", 301)
    app.pages["/tool-login/"] = html("quince")
    await crawler.crawl(app.url())
    assert crawler.found("quince") == [app.url("/tool-login/")]


async def test_the_operator_can_say_how_a_refusal_reads(crawler, app):
    app.refusal = Reply(html("Members  only. " + "Join us. " * 100))
    app.footer = '<a href="/login">Log in</a>'
    app.ends_sessions_at = ["/2"]
    crawler.settings["fetch.credentials"] = app.credentials(signed_out="members only")
    await crawler.crawl(app.url())
    assert len(crawler.found("private")) == 4


async def test_a_site_may_offer_a_sign_in_to_everyone(crawler, app):
    app.footer = '<a href="/login">Log in</a>'
    await crawler.crawl(app.url())
    assert len(crawler.found("private")) == 4
    assert len(app.posted) == 1


async def test_parallel_visits_share_one_new_session(crawler, app):
    crawler.settings["fetch.per_host"] = 4
    app.pages["/"] = html("home", [f"/{n}" for n in range(30)])
    app.pages |= {f"/{n}": html(f"private word{n}") for n in range(30)}
    app.ends_sessions_at = ["/15"]
    await crawler.crawl(app.url())
    assert len(crawler.found("private")) == 30
    assert len(app.posted) == 2


@pytest.mark.parametrize("footer", ["", SIGN_OUT])
async def test_closed_pages_cost_no_sign_in(crawler, app, footer):
    app.footer = footer
    app.pages |= {"/0": Reply("no", 403), "/1": REFUSALS["redirect"], "/2": Reply("no", 401)}
    await crawler.crawl(app.url())
    assert crawler.found("private") == [app.url("/3")]
    assert len(app.posted) == 1
    assert kinds(crawler)["closed"] == 3


async def test_a_closed_first_page_is_no_wrong_password(crawler, app):
    app.footer = ""
    app.public["/"] = Reply(html("Welcome."))
    app.pages["/0"] = Reply("no", 403)
    await crawler.crawl(app.url("/0"))
    await crawler.crawl(app.url("/1"))
    assert crawler.found("private") == [app.url("/1")]
    assert kinds(crawler)["closed"] == 1


async def test_a_link_that_ends_the_session_is_given_up(crawler, app):
    app.ends_sessions_at = ["/1"] * 100
    await crawler.crawl(app.url())
    assert len(crawler.found("private")) == 3
    assert "each request for it ends the session" in crawler.record(app.url("/1")).reason
    assert len(app.posted) <= 4


async def test_stored_pages_outlast_a_login_that_stops_working(crawler, app):
    app.refusal = REFUSALS["form"]
    await crawler.crawl(app.url())
    crawler.settings["fetch.credentials"] = app.credentials("outdated")
    for _ in range(4):
        await crawler.recrawl()
    assert len(crawler.found("private")) == 4
    assert kinds(crawler)["login"] >= 5


async def test_missing_and_moved_pages_are_believed(crawler, app):
    app.pages |= {"/0": Reply("missing", 404), "/1": redirect("/3", 302)}
    await crawler.crawl(app.url())
    assert [crawler.record(app.url(path)).status for path in ("/0", "/1")] == ["gone", "redir_temp"]
    assert len(app.posted) == 1


@pytest.mark.slow
async def test_a_shard_signs_in_and_says_when_it_cannot(crawler, app):
    crawler.shards = 2
    app.ends_sessions_at = ["/2"]
    await crawler.crawl(app.url())
    assert len(crawler.found("private")) == 4
    crawler.settings["fetch.credentials"] = app.credentials("wrong")
    await crawler.recrawl()
    (status,) = crawler.json("status")
    assert [login["origin"] for login in status["logins"]] == [app.origin]


def test_parsechecker_signs_in(crawler, app):
    app.ends_sessions_at = ["/1"]
    assert "private word1" in crawler.cli("parsechecker", app.url("/1")).stdout
    assert not crawler.directory.exists()


@with_browser
async def test_a_session_may_end_between_a_page_and_its_scripts_request(crawler):
    with serving_login_site() as app:
        crawler.settings["fetch.credentials"] = app.credentials()
        app.refusal = REFUSALS["401"]
        app.pages["/app"] = shell("text('/data').then(show)")
        app.pages["/data"] = data("quince")
        app.ends_sessions_at = ["/data"]
        await crawler.crawl(app.url("/app"))
    assert crawler.found("quince") == [app.url("/app")]
    assert len(app.posted) == 2
