import calendar
import datetime
import itertools
import random
import re
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

from crawlerd.daemon.shards.reshard import reshard
from crawlerd.maintenance.rebuild import rebuild_crawldb
from crawlerd.model.records import Slot
from crawlerd.operations.explain.url import Explainer
from crawlerd.plugins.urls.bans import Ban
from tests.support.web import Reply, html

HOME = "http://a.test/"
IDS = itertools.count(10**20)


def month_view(url):
    year, month = map(int, re.findall(r"\d+", url)[:2] or (2026, 6))
    around = [divmod(year * 12 + month - 1 + step, 12) for step in (-1, 1)]
    links = [f"/events/{y}/{m + 1}" for y, m in around] + [f"/events/{year}/{month}/{day}" for day in (1, 15)]
    return html(f"{calendar.month_name[month]} {year}: no events", links)


def day_view(url):
    day = datetime.date.fromisoformat(url.partition("/day/")[2] or "2027-01-01")
    links = [f"/day/{day + datetime.timedelta(step)}" for step in (-1, 1)]
    return html(f"{day:%A %d %B %Y}. No events.", links)


def numbered(url):
    number = int((re.findall(r"\d+", url) or [0])[0])
    return html(f"Page {number}. Nothing here.", [f"/list?page={number + 1}"])


def facets(url):
    chosen = dict(parse_qsl(urlsplit(url).query))
    choices = [chosen | {name: value} for name in "abcdefgh" for value in ("red", "big", "new")]
    return html(
        f"No shoes match {chosen}", [f"/shoes?{urlencode(choice)}" for choice in choices[:: 1 + len(chosen)]]
    )


TRAPS = {
    "calendar": month_view,
    "numbered pages": numbered,
    "repeats in its path": lambda url: html(url, ["docs/"]),
    "session ids": lambda url: html(urlsplit(url).path, [f"/{name}?sessid={next(IDS)}" for name in "ab"]),
    "many session ids": lambda url: html(
        f"Request {next(IDS) % 9973}", [f"/a?sessid={next(IDS)}" for _ in "ab"]
    ),
    "many queries": lambda url: html("The same", [f"/a?t={next(IDS) % 10**9}" for _ in "ab"]),
    "wildcard subdomains": lambda url: html(
        f"Welcome to {url}", [f"http://h{next(IDS)}.a.test/" for _ in "ab"]
    ),
    "query parameters": facets,
    "a tracking pixel": lambda url: f'{numbered(url)}<img src="/pixel.gif?r={next(IDS)}">',
    "a clock": lambda url: f"{numbered(url)}<p>Made in 0.{next(IDS)} seconds.</p>",
    "weekdays": day_view,
}


PATTERNS = {
    "calendar": "/events/#/#",
    "numbered pages": "links on its useless pages",
    "repeats in its path": "links on its useless pages",
    "session ids": "links on its useless pages",
    "many session ids": "sessid",
    "many queries": "links on its useless pages",
    "wildcard subdomains": "links on its useless pages",
    "query parameters": "links on its useless pages",
    "a tracking pixel": "links on its useless pages",
    "a clock": "?page=#",
    "weekdays": "/day/",
}
NOINDEX = '<meta name="robots" content="noindex">'


def prose(key):
    rng = random.Random(key)
    return ". ".join("".join(rng.choices("abcdefgh ", k=40)) for _ in range(5))


def held(sim):
    return {url: d.reason for url, d in sim.store.crawldb.items() if d.reason.startswith("trap:")}


def serve(sim, page, **settings):
    sim.open(**settings).fallback = lambda url: Reply(page(url))
    sim.inject(HOME)


def crawl_in_batches(sim, limit):
    requests = 0
    while waiting := sim.tend() or sim.frontier():
        for queue in list(dict.fromkeys((host, Slot(slot)) for host, slot, _, _ in waiting))[:20]:
            jobs = sim.take(queue, 200 if limit > 5000 else 20)
            sim.commit(jobs)
            requests += len(jobs)
        assert requests < limit
    return requests


@pytest.mark.slow
@pytest.mark.parametrize("kind", TRAPS)
def test_a_trap_gets_a_bounded_budget_and_a_visible_reason(sim, kind):
    sim.open(scope__mode="domain").fallback = lambda url: Reply(TRAPS[kind](url))
    sim.inject(HOME)
    crawl_in_batches(sim, limit=1500)
    assert any(PATTERNS[kind] in reason for reason in held(sim).values())


@pytest.mark.slow
def test_a_catalogue_is_crawled_whole(sim):
    """The benchmarks crawl one of 100,000 pages."""

    def page(url):
        number = int((re.findall(r"\d+", url) or [0])[0])
        more = [f"/list?page={number + 1}"] if number < 599 else []
        items = [(f"/item?id={number * 5 + n}", f"Item {number * 5 + n}") for n in range(5)]
        return Reply(html(f"Item {number}") if "item" in url else html("Items", items + more))

    sim.open().fallback = page
    sim.inject(HOME)
    assert crawl_in_batches(sim, limit=10_000) == 3600


@pytest.mark.slow
def test_real_pages_with_suspect_urls_are_crawled_whole(sim):
    rng = random.Random(1)
    paths = [f"/{2000 + n % 20}/{1 + n % 12}/story-{n}" for n in range(400)]
    paths += [f"/index.php?route=item&lang=en&id={n}" for n in range(400)]
    paths += [f"/doc?id={rng.getrandbits(128):032x}" for _ in range(100)]
    sim.open().fallback = lambda url: Reply(
        html("".join(rng.choices("abcdefgh ", k=60)), paths if url == HOME else ())
    )
    sim.inject(HOME)
    assert crawl_in_batches(sim, limit=2000) == 901


def test_errors_and_unreadable_files_convict_no_pattern(sim):
    paths = [f"/uploads/2020/01/a{n}.jpg" for n in range(250)] + [f"/article/{n:024x}" for n in range(30)]
    paths += [f"/results/{2000 + n // 12}/{1 + n % 12}" for n in range(260)] + ["/uploads/2021/02/report"]

    def page(url):
        if "/results" in url or "report" in url:
            return Reply(html(f"Total {len(url) * 1000 + paths.index(url[13:]) * 37}"))
        return (
            Reply(html("home", paths))
            if url == HOME
            else Reply(b"\xff\xd8", 200 if "jpg" in url else 404, {}, "image/jpeg")
        )

    sim.open().fallback = page
    sim.inject(HOME)
    assert crawl_in_batches(sim, limit=2000) == 1 + len(paths)


@pytest.mark.parametrize(
    "path",
    [
        "/a/a/a/a/x",
        "/2011/11/11/11/11",
        "/en/docs/en/docs/en/docs/",
        "/web/http://b.test//x",
        "/test/tree/test/src/test/java/test/File",
        "/part" * 45,
        "/find?" + "&".join(f"p{n}=1" for n in range(30)) + "&q=",
        "/talk?session_id=1001",
    ],
    ids=lambda path: path[:24],
)
def test_no_url_is_refused_for_its_looks(sim, path):
    paths = [f"{path}{n:02}" for n in range(30)]
    serve(sim, lambda url: html(prose(url), paths if url == HOME else ()))
    assert crawl_in_batches(sim, limit=100) == 31


def reading(rng):
    return f"The station's daily report. High {rng.randrange(35)}, low {rng.randrange(20)}, rain {rng.randrange(30)} mm."


SERIES = {
    "weather": reading,
    "lottery": lambda rng: " ".join(map(str, sorted(rng.sample(range(1, 32), 6)))),
    "comics": lambda rng: f'<img alt="" src="/strips/{rng.getrandbits(40)}.png">',
}


@pytest.mark.parametrize("kind", SERIES)
@pytest.mark.slow
def test_a_dated_series_with_little_text_is_crawled_whole(sim, kind):
    days = [f"/daily/{datetime.date(2020, 1, 1) + datetime.timedelta(n)}" for n in range(1000)]
    serve(sim, lambda url: html("Days", days) if url == HOME else html(SERIES[kind](random.Random(url))))
    assert crawl_in_batches(sim, limit=6000) == 1001


@pytest.mark.slow
def test_a_list_that_is_linked_only_by_next_is_crawled_whole(sim):
    def page(url):
        number = int(url.partition("=")[2] or 1)
        return html(prose(url), [(f"/list?page={number + 1}", "next")] if number < 1200 else [])

    serve(sim, page)
    assert crawl_in_batches(sim, limit=2000) == 1200


@pytest.mark.slow
def test_a_series_whose_pages_differ_only_in_their_numbers_is_crawled_whole(sim):
    def page(url):
        number = int(url.partition("/part/")[2] or 1000)
        text = f"Bearing {number}. Bore {number - 800} mm. Load {number * 7} N."
        return html(text, [(f"/part/{number + 1}", "Next")] if number < 1600 else [])

    serve(sim, page)
    assert crawl_in_batches(sim, limit=1000) == 601


@pytest.mark.parametrize("count", [3, 4, 8])
@pytest.mark.parametrize("echoes", [False, True])
def test_a_soft_404_costs_few_requests(sim, count, echoes):
    links = [
        f"{name}/" for name in ["about", "news", "shop", "help", "jobs", "team", "blog", "press"][:count]
    ]
    serve(sim, lambda url: html(f"Sorry, {urlsplit(url).path if echoes else 'that'} is not here.", links))
    crawl_in_batches(sim, limit=260)
    assert any("useless pages" in reason for reason in held(sim).values())


@pytest.mark.parametrize("suffix", ["?utm_source=news&utm_medium=n{}", ";jsessionid={:032X}", "?sid={:032x}"])
@pytest.mark.slow
def test_parameters_that_mean_nothing_cost_few_requests_and_lose_no_page(sim, suffix):
    def page(url):
        number = int((re.findall(r"/posts/p(\d+)", url) or [0])[0])
        targets = [(number + 1) % 100, number // 2, 0]
        return html(prose(number), [f"/posts/p{n}" + suffix.format(next(IDS)) for n in targets])

    serve(sim, page, urls__drop_parameters=[])
    # A page with a session id is fetched once more without it, for the sake of a clean URL in results.
    crawl_in_batches(sim, limit=600)
    assert len({d.page.text_digest for _, d in sim.store.crawldb.items() if d.live}) == 100


def wiki(url):
    name = re.findall(r"/wiki/(\w+)", url)
    if name:
        return html(prose(url), [f"/w?title={name[0]}&action=edit&section={n}" for n in range(10)])
    if url == HOME:
        return html("Welcome", [f"/wiki/Page{n}" for n in range(30)])
    return html(prose(url), head=NOINDEX)


def test_good_patterns_come_first_and_explain_gives_the_figures(sim):
    serve(sim, wiki)
    order = sim.crawl()
    assert sum("/wiki/" in url for url in order[:31]) == 30
    assert len(order) < 50
    explainer = Explainer(sim.store, sim.context)
    check = explainer.explain(next(iter(held(sim)))).checks[-1]
    assert not check.passed
    assert re.search(r"0 of \d+ pages were useful.*action", check.detail)
    assert explainer.explain(f"{HOME}wiki/Page1").checks[-1].passed


def test_a_seed_and_scope_include_override_a_hold(sim):
    serve(sim, wiki, scope__include=["a.test"])
    sim.crawl()
    seed = next(url for url in held(sim) if "Page7&" not in url)
    sim.inject(seed, mode="overwrite")
    assert sim.crawl() == [seed]
    sim.open(scope__include=["a.test", "Page7&"]).crawl()
    assert held(sim)
    assert not any("Page7&" in url for url in held(sim))


def test_a_new_seed_line_alone_releases_a_held_url(sim):
    serve(sim, wiki)
    sim.crawl()
    seed = next(iter(held(sim)))
    sim.inject(seed)
    assert sim.crawl() == [seed]


@pytest.mark.slow
def test_a_sample_heals_a_mistake(sim):
    paths = [f"/docs/{kind}{n:03}" for kind in "az" for n in range(150)]
    serve(
        sim,
        lambda url: html(prose(url), paths if url == HOME else (), head=NOINDEX if "/docs/a" in url else ""),
    )
    sim.crawl(limit=102)
    assert held(sim)
    sim.open().crawl()
    assert all(sim.datum(HOME + path[1:]).searchable for path in paths[150:])


@pytest.mark.slow
def test_a_pattern_opens_again_when_its_pages_improve(sim):
    paths = [f"/docs/p{n}" for n in range(260)]
    serve(sim, lambda url: html(prose(url), paths) if url == HOME else html(prose(url), head=NOINDEX))
    sim.crawl()
    assert held(sim)
    sim.fallback = lambda url: Reply(html(prose(url), paths if url == HOME else ()))
    sim.recrawl()
    assert all(datum.searchable for _, datum in sim.store.crawldb.items())


def test_pages_that_only_lead_to_useful_ones_are_useful(sim):
    def page(url):
        if url == HOME:
            return html("Tags", [f"/tag?name=t{n}&sort=new" for n in range(40)])
        if "/tag" in url:
            return html("Posts", [f"/posts/{url.split('=')[1][:-5]}"], head=NOINDEX)
        return html(prose(url))

    serve(sim, page)
    assert crawl_in_batches(sim, limit=100) == 81


def test_the_figures_survive_a_rebuild_and_a_purge(sim):
    serve(sim, wiki)
    sim.crawl()
    sim.ban(Ban("url", f"{HOME}wiki/Page3", erases=True))
    sim.settle()
    assert len(sim.open().crawl()) < 3
    sim.close()
    rebuild_crawldb(sim.context, lambda text: None)
    assert len(sim.open().crawl()) < 5
    assert len(held(sim)) > 250


def test_the_figures_survive_a_reshard(sim):
    serve(sim, wiki)
    sim.crawl()
    sim.close()
    for count in (2, 1):
        reshard(sim.context, count, lambda text: None)
    assert len(sim.open().crawl()) < 5
    assert len(held(sim)) > 250


def test_feeds_that_name_nothing_new_are_held_back(sim):
    paths = [f"/repo/tree/file{n}" for n in range(200)]

    def reply(url):
        if "/atom/" in url:
            item = f"<item><link>{url.replace('/atom/', '/tree/')}</link></item>"
            return Reply(f"<rss><channel>{item}</channel></rss>", content_type="application/rss+xml")
        feed = f'<link rel="alternate" type="application/rss+xml" href="{url.replace("/tree/", "/atom/")}">'
        return Reply(html("Files", paths) if url == HOME else html(prose(url), head=feed))

    sim.open().fallback = reply
    sim.inject(HOME)
    assert 201 < crawl_in_batches(sim, limit=400) < 300


@pytest.mark.slow
def test_pages_that_only_one_version_of_a_manual_has_are_fetched(sim):
    shared = [f"/docs/{version}/a{n}.html" for version in ("dev", "latest", "stable") for n in range(100)]
    added = [f"/docs/{version}/z{version}{n}.html" for version in ("dev", "latest", "stable") for n in "abc"]
    serve(sim, lambda url: html(prose(url.rpartition("/")[2]), shared + added if url == HOME else ()))
    sim.crawl()
    assert [path for path in added if not sim.datum(HOME + path[1:]).searchable] == []


@pytest.mark.parametrize(
    ("prefix", "withdrawn"),
    [("index.php?p=a&id=", Reply(status=404)), ("item?id=", Reply(html("Withdrawn")))],
)
def test_real_items_after_a_long_run_of_withdrawn_ones_are_found(sim, prefix, withdrawn):
    urls = [f"{HOME}{prefix}{number}" for number in range(100, 200)]
    sim.open().add_page(HOME, links=urls)
    sim.pages |= dict.fromkeys(urls[:85], withdrawn)
    for url in urls[85:]:
        sim.pages[url] = Reply(html(f"All about thing{url[-3:]}x.", title=f"Thing{url[-3:]}x"))
    sim.inject(HOME)
    sim.crawl()
    assert set(urls[85:]) <= sim.docs.keys()


@pytest.mark.parametrize("real", [range(85, 100), range(48, 62)], ids=["last", "middle"])
def test_samples_are_spread_over_the_held_urls(sim, real):
    names = ["".join(pair) for pair in itertools.product("abcdefghij", repeat=2)]
    urls = [f"{HOME}shop?page=item&name={name}" for name in names]
    sim.open().add_page(HOME, links=urls)
    sim.pages |= {urls[place]: Reply(html(prose(place))) for place in real}
    sim.inject(HOME)
    sim.crawl()
    assert {urls[place] for place in real} <= sim.docs.keys()


def test_pages_that_only_the_last_lists_of_a_held_pattern_lead_to_are_found(sim):
    names = ["".join(pair) for pair in itertools.product("abcdefghij", repeat=2)]

    def page(url):
        if url == HOME:
            return html("Tags", [f"/tag?sort=new&name={name}" for name in names])
        if "/tag" in url:
            return html("Posts", [f"/posts/{url[-2:]}" if url[-2:] in names[85:] else "/"], head=NOINDEX)
        return html(prose(url))

    serve(sim, page)
    sim.crawl()
    assert {f"{HOME}posts/{name}" for name in names[85:]} <= sim.docs.keys()


@pytest.mark.slow
def test_near_equal_versions_of_a_manual_are_crawled_whole(sim):
    paths = [f"/docs/{version}/a{n}.html" for version in ("dev", "latest", "stable") for n in range(110)]

    def page(url):
        version, name = url.split("/")[-2:]
        text = ". ".join(prose(f"{name} {part}") for part in range(8))
        return html(text + f". This is {version}.", paths if url == HOME else (), title=name)

    serve(sim, page)
    sim.crawl()
    assert len(sim.docs) == 1 + len(paths)


def test_real_pages_are_found_among_the_views_that_the_same_script_makes(sim):
    names = ["".join(pair) for pair in itertools.product("klmnopqrst", repeat=2)]

    def page(url):
        chosen = dict(parse_qsl(urlsplit(url).query))
        if not chosen:
            return html(
                "Files", [f"/?p=repo&view={view}&f={name}" for view in ("blob", "past") for name in names]
            )
        changes = ". ".join(map(prose, random.Random(url).sample(range(6), 4)))
        text = prose(url) if chosen["view"] == "blob" else changes
        return html(text, title=f"{chosen['view']} - {chosen['f']}")

    serve(sim, page)
    sim.crawl()
    assert sum("blob" in url for url in sim.docs) == 100


def test_good_patterns_leave_the_order_to_the_scoring_chain(sim):
    """The first URLs with a parameter wait while their group is untried. They must not stay behind later ones."""

    def page(url):
        number = int(url.partition("=")[2] or 0)
        return html(prose(url), [f"/item?id={3 * number + step}" for step in (1, 2, 3) if number < 13])

    serve(sim, page, scoring__chain=["depth"])
    depths = [sim.datum(url).depth for url in sim.crawl()]
    assert len(depths) == 40
    assert depths == sorted(depths)


def test_a_lasting_url_is_fetched_though_its_revisions_were_found_first(sim):
    names = ["".join(pair) for pair in itertools.product("klmnop", repeat=2)]
    current = [f"/?p=repo&view=blob&f={name}&base=HEAD" for name in names]
    past = [f"/?p=repo&view=blob&f={name}&base={revision:040}" for name in names for revision in (1, 2, 3)]

    def page(url):
        chosen = dict(parse_qsl(urlsplit(url).query))
        if "f" in chosen:
            return html(prose(chosen["f"]), ["/files"], title=chosen["f"])
        return html(prose(url), past if url == HOME else current)

    serve(sim, page)
    sim.crawl()
    assert [path for path in current if not sim.datum(HOME + path[1:]).live] == []


def test_real_pages_among_placeholders_of_the_same_name_are_all_fetched(sim):
    def reply(url):
        if url == HOME:
            return Reply(html("Shop", [f"/item/{number}" for number in range(120)]))
        number = int(re.findall(r"\d+", url)[0])
        words = " ".join(random.Random(url).choices(calendar.month_name[1:], k=30))
        if not url.endswith("reviews"):
            return Reply(html(words, [f"{url}/reviews"]))
        return Reply(html(words if number % 5 == 4 else "No reviews yet."))

    sim.open().fallback = reply
    sim.inject(HOME)
    sim.crawl()
    reviewed = [f"{HOME}item/{number}/reviews" for number in range(4, 120, 5)]
    assert [url for url in reviewed if not sim.store.crawldb.get(url).searchable] == []


def in_order(order, count, share):
    """The places of the real pages among so many."""
    real = round(count * share)
    if order == "first":
        return set(range(real))
    if order == "last":
        return set(range(count - real, count))
    if order == "ends":
        return {*range(3), *range(count - real + 3, count)}
    return set(random.Random(order).sample(range(count), real))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "order"),
    [
        *[("/job?id={}", order) for order in ("first", "last", "ends", "random")],
        ("/index.php?page=job&id={}", "random"),
        ("/index.php?option=jobs&view=job&id={}&menu=5", "random"),
        ("/job?key={:032x}", "last"),
        ("/jobs/{}/", "last"),
    ],
)
def test_live_jobs_are_found_among_expired_ones_that_say_noindex(sim, path, order):
    urls = [HOME + path.format(1000 + number)[1:] for number in range(400)]
    live = {urls[place] for place in in_order(order, 400, 0.08)}

    def page(url):
        if url in urls:
            return html(prose(url)) if url in live else html("This job has expired.", head=NOINDEX)
        return html(prose(url), ["/job", "/index.php", *urls])

    serve(sim, page)
    crawl_in_batches(sim, limit=500)
    assert {url for url in live if not sim.datum(url).searchable} == set()


@pytest.mark.parametrize(
    ("path", "untranslated"),
    [
        ("{language}/guide/{name}", "english"),
        ("{language}/guide/{name}", "noindex"),
        ("guide/{name}?lang={language}", "english"),
    ],
)
def test_a_manual_keeps_its_few_translations_and_its_original(sim, path, untranslated):
    names = ["".join(letters) for letters in itertools.product("klmno", repeat=3)]
    pages = {}
    real = set()
    for language in ("de", "en", "fr", "ja"):
        translated = in_order(language, len(names), 1 if language == "en" else 0.08)
        for place, name in enumerate(names):
            url = HOME + path.format(language=language, name=name)
            if place in translated:
                real.add(url)
                pages[url] = html(prose(f"{language} {name}"))
            else:
                pages[url] = html(prose(f"en {name}"), head=NOINDEX if untranslated == "noindex" else "")
    serve(sim, lambda url: pages.get(url) or html("The manual", list(pages)))
    crawl_in_batches(sim, limit=600)
    assert {url for url in real if not sim.datum(url).live} == set()


def test_second_pages_are_found_beside_the_feeds_of_posts(sim):
    posts = [f"/2020/05/post-{''.join(letters)}/" for letters in itertools.product("klmnopq", repeat=3)]
    second_pages = [f"{post}2/" for post in posts[7::40]]

    def reply(url):
        path = urlsplit(url).path
        if path.endswith("/feed/"):
            return Reply("<rss><channel></channel></rss>", content_type="application/rss+xml")
        links = [link for link in second_pages if link.startswith(path)] + [f"{path}feed/"]
        return Reply(html(prose(url), posts if url == HOME else links if path in posts else ()))

    sim.open().fallback = reply
    sim.inject(HOME)
    crawl_in_batches(sim, limit=1000)
    assert [path for path in second_pages if not sim.datum(HOME + path[1:]).searchable] == []


def test_a_held_pattern_is_sampled_for_ever_and_opens_for_a_useful_sample(sim):
    paths = [f"/docs/{''.join(letters)}" for letters in itertools.product("klmno", repeat=3)]
    serve(sim, lambda url: html("Soon", paths if url == HOME else (), head=NOINDEX), traps__budget=20)
    sim.crawl()
    left = len(held(sim))
    for _ in range(3):
        assert sim.crawl() == []
        assert 0 < len(sim.recrawl(days=1)) < 10
        assert len(held(sim)) < left
        left = len(held(sim))
    sim.fallback = lambda url: Reply(html(prose(url)))
    sim.recrawl(days=1)
    assert held(sim) == {}


@pytest.mark.slow
@pytest.mark.parametrize("redirects", [True, False])
@pytest.mark.parametrize("path", ["/q/{}", "/article?id={}"])
def test_a_large_site_that_renames_its_paths_keeps_every_page(sim, path, redirects):
    def site(path):
        def reply(url):
            if url == HOME:
                return Reply(html("Articles", [path.format(number) for number in range(300)]))
            number = re.findall(r"\d+", url)[0]
            if url == HOME + path.format(number)[1:]:
                return Reply(html(prose(number)))
            return (
                Reply(status=301, headers={"Location": path.format(number)})
                if redirects
                else Reply(status=404)
            )

        return reply

    sim.open().fallback = site("/p/{}")
    sim.inject(HOME)
    crawl_in_batches(sim, limit=400)
    sim.fallback = site(path)
    sim.time_s += 100 * 86_400
    crawl_in_batches(sim, limit=2000)
    assert [number for number in range(300) if not sim.datum(HOME + path.format(number)[1:]).live] == []
