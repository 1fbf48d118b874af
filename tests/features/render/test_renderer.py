"""Whole crawls with a real browser. Each test covers much, since starting a browser is slow."""

import shutil

import pytest
from warcio.archiveiterator import ArchiveIterator

from crawlerd.model.records import Status
from tests.support.browsing import with_browser
from tests.support.harness import Crawler
from tests.support.rendering import FILLER, browser_processes, data, library, script, shell
from tests.support.web import Reply, gaps, html, most_at_once, redirect

HASH_ROUTER = """
const draw = async () => {
  const response = await fetch(`/${location.hash.slice(2).split("?")[0] || "home"}.txt`);
  app.innerHTML = response.ok ? await response.text() : "There is no such page on this little site of ours.";
};
addEventListener("hashchange", draw);
draw();
"""
VUE_APP = """
const page = (title, text) => ({template: `<main><h1>${title}</h1><p>${text}</p></main>`});
const Fruit = {
  data: () => ({text: ""}),
  template: "<main><h1>{{ $route.params.name }}</h1><p>{{ text }}</p></main>",
  async created() { this.text = await (await fetch(`/api/${this.$route.params.name}`)).text() },
};
const routes = [{path: "/", component: page("Home", "welcome")}, {path: "/fruit/:name", component: Fruit}];
Vue.createApp({
  template: `<div><nav><router-link to="/fruit/fig">All about the fig</router-link>
    <router-link to="/fruit/plum">All about the plum</router-link> <a href="#!">Menu</a></nav><router-view/></div>`,
}).use(VueRouter.createRouter({history: VueRouter.createWebHistory(), routes})).mount("#app");
"""


def hash_site(site):
    site.add("/", shell(HASH_ROUTER, headers={"ETag": '"same"'}))
    links = '<a href="#/fig?id=roots">figs</a> <a href="#/plum">plums</a> <a href="#/lost">lost</a> <a href="#top">up</a>'
    site.add(
        "/home.txt", data(f'<h1 id=hello><a href="#/?id=hello">Hello</a></h1><p>orchard {FILLER}<p>{links}')
    )
    site.add("/fig.txt", data(f"<h1 id=roots>Roots</h1><p>sycamore {FILLER}"))
    site.add("/plum.txt", data(f'<h1>Plum</h1><p>damson {FILLER} <a href="#/">home</a>'))


@with_browser
async def test_hash_routes_are_pages_and_stay_so_without_a_browser(crawler, site, web, tmp_path):
    hash_site(site)
    await crawler.crawl(site.url())
    assert not browser_processes()
    assert crawler.statuses(site) == {
        "/": Status.FETCHED,
        "/#/fig": Status.FETCHED,
        "/#/plum": Status.FETCHED,
        "/#/lost": Status.GONE,
    }
    assert crawler.inlinks(site.url("/#/fig")) == [(site.url(), "figs")]

    site.add("/fig.txt", data(f"<h1 id=roots>Roots</h1><p>banyan {FILLER}"))
    site.add("/plum.txt", data("sorry", status=500))
    crawler.settings["fetch.attempts"] = 1
    crawler.cli("recrawl")
    await crawler.crawl()
    assert crawler.found("banyan") == [site.url("/#/fig")]
    assert crawler.found("damson") == [site.url("/#/plum")]
    assert "HTTP 500" in crawler.record(site.url("/#/plum")).reason
    assert crawler.record(site.url()).status is Status.NOTMODIFIED
    assert not any("if-none-match" in seen.headers for seen in site.log)

    crawler.settings["render.browser"] = "no-such-browser"
    crawler.cli("recrawl")
    await crawler.crawl()
    requests = len(site.log)
    crawler.cli("compact", "--keep", "1")
    crawler.cli("reparse")
    crawler.cli("rebuild", "crawldb")
    crawler.cli("verify")
    rows = {row["url"]: row["markdown"] for row in crawler.json("export", "--markdown")}
    assert rows.keys() == {site.url(), site.url("/#/fig"), site.url("/#/plum")}
    assert "# Roots\n\nbanyan" in rows[site.url("/#/fig")]
    assert len(site.log) == requests

    copy = Crawler(tmp_path / "copy", web)
    copy.cli("import", *crawler.directory.glob("segments/*/content/*.warc.gz"))
    assert copy.found("banyan") == [site.url("/#/fig")]

    crawler.cli("purge", site.url("/#/fig"), "--yes")
    with_dom = set()
    for path in crawler.directory.glob("segments/*/content/*.warc.gz"):
        with path.open("rb") as file:
            for record in ArchiveIterator(file):
                if record.rec_type == "conversion":
                    with_dom.add(record.rec_headers["WARC-Target-URI"])
                assert b"banyan" not in record.content_stream().read()
    assert with_dom == {site.url(), site.url("/#/plum"), site.url("/#/lost")}


@with_browser
async def test_a_vue_site_is_rendered_once_there_is_a_browser(crawler, web):
    """Its libraries are on a host of another shard."""
    site, cdn = web.site("app.test"), web.site("cdn.test")
    cdn.add("/vue", redirect("/vue.js", 302))
    cdn.add("/vue.js", script(library("vue/dist/vue.global.prod.js")))
    cdn.add("/router.js", script(library("vue-router/dist/vue-router.global.prod.js")))
    sources = [cdn.url("/vue"), cdn.url("/router.js"), "/app.js"]
    scripts = "".join(f'<script src="{source}"></script>' for source in sources)
    site.fallback = Reply(f"<title>Fruit</title><div id=app></div><img src=/logo.png>{scripts}")
    site.robots("")
    site.add("/app.js", script(VUE_APP))
    site.add("/api/fig", data("sycamore"))
    site.add("/api/plum", data("damson"))
    crawler.shards = 2
    crawler.settings |= {
        "render.browser": "no-such-browser",
        "fetch.allow_networks": [site.address, cdn.address],
    }
    await crawler.crawl(site.url())
    (problem,) = crawler.json("report")[0]["problems"]
    assert problem["kind"] == "needs_javascript"
    assert " 'psutil>=" in problem["advice"]

    crawler.settings["render.browser"] = shutil.which("chromium")
    await crawler.crawl()
    assert crawler.json("report")[0] == {"urls": 3, "searchable": 3, "problems": []}
    assert [hit["url"] for hit in crawler.json("search", "damson")] == [site.url("/fruit/plum")]
    assert sorted(cdn.paths()) == ["/router.js", "/vue", "/vue.js"]
    assert site.paths().count("/app.js") == 1
    assert "/logo.png" not in site.paths()


@with_browser
async def test_a_page_and_its_loads_are_one_visit(crawler, web):
    plain, slow = web.site(), web.site()
    slow.robots("User-agent: *\nCrawl-delay: 0.3")
    for site in (plain, slow):
        site.add("/", shell("Promise.all([1, 2, 3].map(n => text(`/${n}`))).then(all => show(all.join('')))"))
        for number in "123":
            site.add(f"/{number}", data("<a href=/next>on</a>", delay_s=0.02))
        site.add_page("/next")
    crawler.settings |= {"fetch.delay_s": 0.2, "fetch.sitemaps": False}
    await crawler.crawl(plain.url(), slow.url())
    assert sorted(plain.paths()) == sorted(slow.paths()) == ["/", "/1", "/2", "/3", "/next"]
    assert most_at_once(plain) == 1
    assert gaps(plain)[-1] >= 0.2
    assert min(gaps(slow)) >= 0.3


async def render_pages_that_wait_for_each_other(crawler, site):
    def once_both_have_asked(seen):
        return data("damson" if {"/data?1", "/data?2"} <= set(site.paths()) else "", delay_s=0.1)

    code = "(async () => { let fruit; while (!(fruit = await text(`/data?${NUMBER}`))); show(fruit) })()"
    urls = [site.add(f"/{number}", shell(code.replace("NUMBER", number))) for number in "12"]
    site.robots("")
    site.fallback = once_both_have_asked
    crawler.settings |= {"dedup.mode": "off", "fetch.sitemaps": False}
    await crawler.crawl(*urls)
    assert sorted(crawler.found("damson")) == urls


@with_browser
async def test_a_host_that_allows_two_visits_at_once_has_two_pages_rendered_at_once(crawler, site):
    crawler.settings |= {"fetch.per_host": 2, "fetch.delay_s": 0.01}
    await render_pages_that_wait_for_each_other(crawler, site)


@with_browser
async def test_a_host_with_no_delay_has_two_pages_rendered_at_once_and_one_request(crawler, site):
    crawler.settings |= {"fetch.per_host": 1, "fetch.delay_s": 0}
    await render_pages_that_wait_for_each_other(crawler, site)
    assert most_at_once(site) == 1


@with_browser
async def test_two_pages_at_once_keep_to_retry_after_and_to_the_budget(crawler, site):
    code = "text('/first').then(() => setTimeout(() => text('/last').then(show), 300))"
    pages = [f"/{number}" for number in range(12)]
    site.add("/first", *[data("")] * 3, data("", status=429, headers={"Retry-After": "2"}), data(""))
    site.add("/last", data("damson", delay_s=0.05))
    crawler.settings |= {"fetch.delay_s": 0, "fetch.sitemaps": False}
    await crawler.crawl(*(site.add(path, shell(code)) for path in pages), max_pages=8)
    throttled = [seen for seen in site.log if seen.path == "/first"][3]
    assert gaps(site)[site.log.index(throttled)] >= 2
    assert most_at_once(site) == 1
    assert sum(path in pages for path in site.paths()) == 8


@with_browser
async def test_a_host_with_a_delay_has_one_visit_after_another(crawler, site):
    code = "text('/first').then(() => setTimeout(() => text('/last').then(show), 1500))"
    crawler.settings |= {"fetch.delay_s": 0.01, "fetch.sitemaps": False}
    await crawler.crawl(site.add("/1", shell(code)), site.add("/2", shell(code)))
    assert [path for path in site.paths() if path not in ("/1", "/2")] == ["/first", "/last"] * 2


@with_browser
async def test_parsechecker_shows_the_rendered_page(crawler, site):
    hash_site(site)
    (row,) = crawler.json("parsechecker", site.url("/#/fig?id=roots"))
    assert row["url"] == site.url("/#/fig")
    assert "# Roots\n\nsycamore" in row["markdown"]
    assert not browser_processes()


@with_browser
async def test_always_renders_a_site_whose_pages_have_text(crawler, site):
    code = "setTimeout(() => { host.attachShadow({mode: 'open'}).innerHTML = '<p>quince</p>' }, 700)"
    page = html(FILLER * 3, ["#/nowhere", "/away"]) + f"<div id=host></div><script>{code}</script>"
    site.add("/", Reply(page, headers={"ETag": '"same"'}))
    site.add("/away", shell("location = '/target'"))
    site.add_page("/target")
    crawler.settings["render.mode"] = "off"
    await crawler.crawl(site.url())
    assert crawler.found("quince") == []
    crawler.settings["sites"] = [{"url": site.url(), "render": "always"}]
    await crawler.crawl()
    assert crawler.found("quince") == [site.url()]
    assert crawler.statuses(site).keys() == {"/", "/away", "/target"}
    assert crawler.record(site.url("/away")).status is Status.REDIR_TEMP


@pytest.mark.parametrize("fragment", ["#top", "#/route", "#!route"])
async def test_ordinary_pages_start_no_browser_and_keep_no_fragment(crawler, site, monkeypatch, fragment):
    monkeypatch.setattr(
        "crawlerd.features.render.browsers.Browser.start", lambda self: pytest.fail("a browser started")
    )
    counter = "<script src=/counter.js></script>"
    site.add_page("/", "front", [f"/a{fragment}", fragment], head=counter)
    site.add_page("/a", head=counter)
    await crawler.crawl(site.url(f"/{fragment}"))
    assert {row["url"] for row in crawler.json("export")} == {site.url(), site.url("/a")}


@with_browser
async def test_docsify_is_searchable_and_an_edit_arrives(crawler, site):
    site.add("/docsify.js", script(library("docsify/lib/docsify.min.js")))
    options = "<script>$docsify = {loadSidebar: true, noEmoji: true}</script>"
    site.add("/", Reply(f"<!doctype html><div id=app></div>{options}<script src=docsify.js></script>"))
    names = [f"topic{number}" for number in range(11)]
    site.add("/_sidebar.md", data("* [Home](/)\n" + "".join(f"* [{name}]({name}.md)\n" for name in names)))
    for name in ["README", *names]:
        text = f"# {name}\n\n## Usage\n\nThe orchard of {name}, {FILLER}. [More](topic0.md#usage)"
        site.add(f"/{name}.md", data(text))
    await crawler.crawl(site.url())
    pages = {site.url(), *(site.url(f"/#/{name}") for name in names)}
    assert set(crawler.found("orchard")) == crawler.records().keys() == pages
    assert site.paths().count("/docsify.js") == 1

    site.add("/topic3.md", data(f"# Three\n\nA kumquat, {FILLER}."))
    crawler.cli("recrawl", site.url("/#/topic3"))
    await crawler.crawl()
    assert crawler.found("kumquat") == [site.url("/#/topic3")]


@with_browser
async def test_an_error_message_is_reported_and_replaces_no_page(crawler, site):
    shows = "fetch({}).then(r => r.ok ? r.text() : Promise.reject()).then(show, () => show('Sorry'))"
    site.add("/kept", shell(shows.format("'/data'")))
    site.add("/data", data("quince"), data("no", status=403))
    site.add("/posts", shell(shows.format("'/query', {method: 'POST'}")))
    await crawler.crawl(site.url("/kept"), site.url("/posts"))
    for _ in range(2):
        await crawler.recrawl()
    assert crawler.found("quince") == [site.url("/kept")]
    assert crawler.record(site.url("/kept")).reason.endswith("/data was not loaded: HTTP 403 Forbidden")
    assert crawler.record(site.url("/posts")).reason.endswith("a POST needs allow_post in [[sites]]")
    assert crawler.record(site.url("/posts")).reason.startswith("not rendered")


@with_browser
async def test_a_page_that_says_it_is_loading_is_given_time(crawler, site):
    ticks = "let n = 0; setInterval(() => ++n === 4 && show('quince'), 250)"
    site.add("/", shell(f"show('Loading'); {ticks}"))
    await crawler.crawl(site.url())
    assert crawler.found("quince") == [site.url()]


@with_browser
async def test_a_short_page_that_shows_its_data_is_sound_until_that_fails(crawler, site):
    counts = "fetch('/statistics', {method: 'POST'}).catch(() => {});"
    shows = "fetch('/data').then(r => r.ok ? r.text() : 'Sorry').then(words => app.innerText = words)"
    opening = "The shop opens at nine on weekdays, and today it sells"
    site.add("/", shell(counts + shows))
    for reply, word in (
        (data(f"{opening} apple"), "apple"),
        (data(f"{opening} quince"), "quince"),
        (data("no", status=403), "quince"),
    ):
        site.add("/data", reply)
        await (crawler.crawl(site.url()) if word == "apple" else crawler.recrawl())
        assert crawler.found(word) == [site.url()]
        assert crawler.record(site.url()).reason.startswith("not rendered") == (reply.status == 403)


@with_browser
async def test_a_harmless_failure_does_not_hide_the_one_behind_an_error_message(crawler, site, web):
    counts = "fetch('{}', {{method: 'POST'}}).catch(() => {{}});"
    site.add(
        "/",
        shell(
            counts.format(web.site().url()) + "text('/query', {method: 'POST'}).catch(() => show('Sorry'))"
        ),
    )
    await crawler.crawl(site.url())
    assert crawler.record(site.url()).reason.startswith("not rendered")


@with_browser
async def test_a_page_has_the_cookies_of_its_own_visit_and_no_request_acts(crawler, site):
    def by_language(reply):
        return lambda seen: reply("german" if "lang=de" in seen.headers.get("cookie", "") else "english")

    site.robots("User-agent: *\nDisallow: /")
    crawler.settings["sites"] = [{"url": site.url(), "obey_robots_txt": False}]
    code = "text('/api').then(data => show(`${data} data, ${words} script, ${location.href} <a href=/next>next</a>`));"
    head = "<script src=/words.js></script>"
    site.add("/?lang=de", shell(code, head, headers={"Set-Cookie": "lang=de; Path=/"}))
    site.add("/next", shell(code + "fetch('/unsubscribe?token=abc').catch(() => {})", head))
    site.add("/api", by_language(data))
    site.add("/words.js", by_language(lambda language: script(f"const words = '{language}'")))
    await crawler.crawl(site.url("/?lang=de"))
    texts = {row["url"]: row["text"] for row in crawler.json("export")}
    assert texts[site.url("/?lang=de")].startswith("german data")
    assert texts[site.url("/next")].startswith("english data, english script")
    assert "/unsubscribe?token=abc" not in site.paths()
    assert "acts" in [lack["kind"] for lack in crawler.json("report")[0]["problems"]]
