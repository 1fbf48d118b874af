"""Cookies without credentials: no link changes what another URL gives, and sites that need a cookie still work."""

from http.cookies import SimpleCookie
from itertools import count
from random import Random

import pytest

from tests.support.web import Reply, html, redirect

PAGES = ["/", *(f"/docs/{name}" for name in "abcdefghijkl")]
SWITCHES = ["/?lang=de", "/lang/de", "/lang/de/back", "/docs/a?lang=de", "/de", "/de/"]
NOTICE = html("We need cookies. Please load this address again.")


def prose(seed):
    dice = Random(seed)
    return " ".join("".join(dice.choices("aeiklmnorstu", k=6)) for _ in range(40))


def cookies_of(seen):
    return {name: morsel.value for name, morsel in SimpleCookie(seen.headers.get("cookie", "")).items()}


def with_cookie(reply, cookie):
    reply.headers.setdefault("Set-Cookie", []).append(f"{cookie}; Path=/")
    return reply


class Shop:
    """A site in two languages behind one kind of wall. The choice of language is in a cookie, or in the session."""

    def __init__(self, web, wall, in_session):
        self.site = web.site()
        self.gate = web.site() if wall == "other host" else self.site
        self.wall = wall
        self.in_session = in_session
        self.languages = {}  # By session.
        self._ids = count()
        self.site.fallback = self.gate.fallback = self._answer

    def _admit(self, reply):
        session = f"s{next(self._ids)}"
        self.languages[session] = "english"
        return with_cookie(reply, f"sid={session}")

    def _answer(self, seen):
        path = seen.path
        if path == "/robots.txt":
            return Reply(status=404)
        if path.startswith("/away?"):
            return redirect(self.site.url(path.replace("/away", "/gate")), 302)
        if path.startswith("/gate"):
            return self._admit(redirect(path.partition("?to=")[2] or "/", 302))
        cookies = cookies_of(seen)
        if cookies.get("sid") in self.languages:
            return self._page(path, cookies)
        match self.wall:
            case "self":
                return self._admit(redirect(path, 302))
            case "self for good":
                return self._admit(redirect(path, 301))
            case "other path":
                return redirect(f"/gate?to={path}", 302)
            case "back to the front":
                return redirect("/gate", 302)
            case "other host":
                return redirect(self.gate.url(f"/away?to={path}"), 302)
            case "403":
                return self._admit(Reply(NOTICE, 403))
            case "notice":
                return self._admit(Reply(NOTICE))
            case int(status) if path != "/":  # Only the front page admits a visitor.
                return Reply(NOTICE, status, {"Location": "/"})
        reply = self._admit(Reply())
        page = self._page(path, {"sid": list(self.languages)[-1]})
        page.headers.setdefault("Set-Cookie", []).extend(reply.headers["Set-Cookie"])
        return page

    def _page(self, path, cookies):
        language = cookies.get("lang", self.languages[cookies["sid"]])
        if path not in SWITCHES:
            return Reply(
                html(f"{language} goods at {prose(language + self.site.url(path))}", SWITCHES + PAGES)
            )
        if path.startswith("/lang/"):
            reply = redirect("/" if path.endswith("back") else "/docs/b", 302)
        elif path == "/de" and "lang" not in cookies:
            return with_cookie(redirect(path, 302), "lang=german")
        else:
            reply = Reply(html(f"german goods at {prose(self.site.url(path))}", ["/deep", *PAGES]))
        if self.in_session and path != "/de":
            self.languages[cookies["sid"]] = "german"
            return reply
        return with_cookie(reply, "lang=german")


WALLS = [
    *["none", "self", "self for good", "other path", "back to the front", "other host", "403", "notice"],
    *[200, 301, 302, 400, 403, 404],
]


@pytest.mark.slow
async def test_each_url_gives_what_a_new_visitor_gets_whatever_came_before(crawler, web):
    shops = [Shop(web, wall, in_session) for wall in WALLS for in_session in (False, True)]
    crawler.settings |= {
        "scope.mode": "web",
        "agent.contact": "a@b.test",
        "fetch.allow_networks": ["127.0.0.0/8"],
    }
    await crawler.crawl(*(shop.site.url() for shop in shops))
    for _ in ("the first run", "a recrawl in a new run"):
        texts = {row["url"]: row["text"] for row in crawler.json("export")}
        for shop in shops:
            for path in [*PAGES, "/deep"]:  # Only German pages link to the last.
                assert "english goods" in texts.get(shop.site.url(path), ""), shop.wall
            assert "german" in texts.get(shop.site.url("/?lang=de"), ""), shop.wall
            asked = [path for path in shop.site.paths() if path in PAGES[3:]]
            most_per_page = 1.3 if shop.wall == "none" else 2.3
            assert len(asked) <= most_per_page * len(PAGES[3:]), shop.wall
            shop.site.log.clear()
        await crawler.recrawl(days=40)


async def test_a_wall_before_part_of_a_site_is_found_by_its_loop(crawler, site):
    for name in "abc":
        site.add(
            f"/shop/{name}",
            lambda seen: (
                Reply(html(f"goods {seen.path}"))
                if "cookie" in seen.headers
                else redirect(f"/gate?{seen.path}", 302)
            ),
        )
        site.add(f"/gate?/shop/{name}", with_cookie(redirect(f"/shop/{name}", 302), "ok=1"))
    await crawler.crawl(site.add_page("/", links=["/shop/a", "/shop/b", "/shop/c"]))
    assert len(crawler.found("goods")) == 3


def add_catalogue(site, entrance, refusal):
    """Most pages are public. The catalogue needs the cookie that `entrance` sets, and a switch sets another."""

    def item(seen):
        cookies = cookies_of(seen)
        language = cookies.get("lang", "english")
        return (
            Reply(html(f"{language} goods {prose(language + site.url(seen.path))}"))
            if "ok" in cookies
            else refusal
        )

    items = [f"/cat/{name}" for name in "abc"]
    for path in items:
        site.add(path, item)
    public = [f"/public/{name}" for name in "abc"]
    for path in public:
        site.add_page(path, prose(path))
    site.add_page("/?lang=de", prose("de"), headers={"Set-Cookie": "lang=german; Path=/"})
    site.add("/enter", with_cookie(redirect("/hall", 302), "ok=1"))
    site.add_page("/hall", prose("hall"), links=items)
    site.add_page("/cat/", prose("cat"), links=items, headers={"Set-Cookie": "ok=1; Path=/cat"})
    return site.add_page("/", prose("/"), links=["/?lang=de", *public, entrance])


@pytest.mark.slow
async def test_a_wall_before_part_of_a_site_is_passed_though_its_entrance_is_not_due(crawler, web):
    refusals = [Reply(html("Session expired")), Reply("no", 403), redirect("/", 302)]
    seeds = [
        add_catalogue(web.site(), entrance, each) for entrance in ("/enter", "/cat/") for each in refusals
    ]
    await crawler.crawl(*seeds)
    items = crawler.found("english")
    assert len(items) == 3 * len(seeds)
    crawler.cli("freegen", *items)
    await crawler.crawl()
    assert {crawler.record(url).status for url in items} == {"notmodified"}


@pytest.mark.slow
async def test_a_wall_of_server_errors_is_met_once(crawler, site):
    wall = with_cookie(Reply("wait", 503, {"Retry-After": "0"}), "ok=1")
    site.fallback = lambda seen: (
        Reply(status=404)
        if seen.path not in PAGES
        else Reply(html(f"goods {prose(seen.path)}", PAGES))
        if "cookie" in seen.headers
        else wall
    )
    await crawler.crawl(site.url())
    assert len(crawler.found("goods")) == len(PAGES)
    assert len(site.paths()) <= len(PAGES) + 3


async def test_two_urls_of_one_page_are_no_wall(crawler, site):
    def page(seen):
        language = cookies_of(seen).get("lang", "english")
        return Reply(html(f"{language} {prose(language)}"))

    copies = [site.add(path, page) for path in ("/a", "/b", "/c")]
    site.add_page("/de", prose("de"), links=copies, headers={"Set-Cookie": "lang=german; Path=/"})
    await crawler.crawl(site.add_page("/", links=["/de"]))
    assert crawler.found("german") == []
    assert len(crawler.found("english")) == 1


@pytest.mark.parametrize("paths", [["/p1", "/p2", "/p3"], ["/a", "/b", "/c"], ["/a"]])
@pytest.mark.parametrize("are_alike", [True, False])
async def test_a_longer_translation_of_a_short_page_is_no_wall(crawler, site, paths, are_alike):
    def page(seen):
        own = seen.path if are_alike else prose(seen.path)[:6]
        return Reply(html(f"german {own} {prose('de')}" if "cookie" in seen.headers else f"english {own}"))

    for path in paths:
        site.add(path, page)
    site.add_page("/?lang=de", prose("switch"), links=paths, headers={"Set-Cookie": "lang=german; Path=/"})
    await crawler.crawl(site.add_page("/", prose("/"), links=["/?lang=de", *paths]))
    assert crawler.found("german") == []
    assert len(crawler.found("english")) == len(paths)


async def test_cookies_that_expire_are_earned_again(crawler, web):
    shop = Shop(web, "notice", in_session=False)

    def end_sessions(seen):
        shop.site.routes.clear()
        shop.languages.clear()
        return shop.site.fallback(seen)

    shop.site.add("/docs/e", end_sessions)
    await crawler.crawl(shop.site.url())
    assert len(crawler.found("english")) == len([*PAGES, "/deep"])


async def test_the_way_through_a_wall_keeps_to_robots_txt_and_the_scope(crawler, web):
    banned, outside = Shop(web, "other path", False), Shop(web, "other host", False)
    banned.site.robots("User-agent: *\nDisallow: /gate")
    crawler.settings |= {"scope.mode": "host", "fetch.allow_networks": ["127.0.0.0/8"]}
    await crawler.crawl(banned.site.url(), outside.site.url())
    assert banned.site.paths() == ["/"]
    assert outside.gate.log == []


async def test_a_robots_txt_behind_a_wall_is_obeyed(crawler, site):
    wall = with_cookie(redirect("/robots.txt", 302), "ok=1")
    site.add(
        "/robots.txt", lambda seen: Reply("User-agent: *\nDisallow: /") if "cookie" in seen.headers else wall
    )
    await crawler.crawl(site.add_page("/"))
    assert site.paths() == []


@pytest.mark.parametrize("uses_cookies", [True, False])
def test_a_checker_gets_through_a_wall_unless_cookies_are_off(crawler, web, uses_cookies):
    crawler.settings["fetch.cookies"] = uses_cookies
    shop = Shop(web, "notice", in_session=False)
    assert ("english goods" in crawler.cli("parsechecker", shop.site.url()).stdout) is uses_cookies
