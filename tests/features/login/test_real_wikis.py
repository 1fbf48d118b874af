"""Real DokuWiki and MediaWiki, crawled from a user name and a password."""

import pytest

from crawlerd.features.login.logins import Login
from crawlerd.plugins.protocols.cookies import CookieJar
from tests.support.login_site import everything_in
from tests.support.wikis import PAGES, PASSWORD, DokuWiki, MediaWiki


@pytest.fixture(params=[DokuWiki, MediaWiki])
def wiki(request, tmp_path):
    with request.param.serving(tmp_path / "wiki") as wiki:
        yield wiki


@pytest.fixture
def cookies_set(monkeypatch):
    """The values of the cookies that servers have set, if they are long enough to be secrets."""
    values = set()
    update = CookieJar.update

    def note(jar, url, headers):
        values.update(header.partition(";")[0].partition("=")[2] for header in headers)
        update(jar, url, headers)

    monkeypatch.setattr(CookieJar, "update", note)
    return lambda: [value for value in values if len(value) > 20]


def end_sessions_after(monkeypatch, wiki, pages):
    judge = Login.judge
    judged = []

    async def count(*arguments):
        verdict = await judge(*arguments)
        judged.append(verdict)
        if len(judged) == pages:
            wiki.end_sessions()
        return verdict

    monkeypatch.setattr(Login, "judge", count)


async def test_a_wiki_is_crawled_whole_though_its_session_ends(
    crawler, wiki, monkeypatch, cookies_set, caplog
):
    caplog.set_level("DEBUG")
    before = wiki.content()
    crawler.settings["fetch.credentials"] = wiki.credentials()
    end_sessions_after(monkeypatch, wiki, pages=2)

    await crawler.crawl(wiki.url())

    for name, word in PAGES.items():
        assert wiki.url(name) in crawler.found(word)
    assert len(wiki.posts()) == 2
    assert [path for _, path in wiki.requests() if "logout" in path.lower().partition("returnto")[0]] == []
    assert wiki.content() == before
    stored = everything_in(crawler.directory) + caplog.text.encode()
    assert b"russet" in stored
    assert b"You are currently not logged in" not in stored
    assert b"<title>Login required" not in stored
    assert cookies_set()
    assert [secret for secret in ("Tr0ub4dor", PASSWORD, *cookies_set()) if secret.encode() in stored] == []


async def test_a_wrong_password_is_sent_twice_in_all(crawler, wiki):
    (password_field,) = (name for name, value in wiki.login_fields.items() if value == PASSWORD)
    crawler.settings["fetch.credentials"] = wiki.credentials(**{password_field: "wrong"})

    await crawler.crawl(wiki.url())
    await crawler.recrawl()

    assert len(wiki.posts()) == 2
    how = "it answers HTTP 403 Forbidden" if isinstance(wiki, DokuWiki) else "it shows the login form"
    assert f"the login failed twice ({how})" in crawler.cli("status").stdout
    assert crawler.record(wiki.url()).status == "unfetched"
