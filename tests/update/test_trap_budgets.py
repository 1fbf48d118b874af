import calendar
import itertools
import random
import re
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

from crawlerd.model import Slot
from crawlerd.urls.traps import absurdity
from tests.support.web import Reply, html

HOME = "http://a.test/"
IDS = itertools.count(10**20)


def month_view(url):
    year, month = map(int, re.findall(r"\d+", url)[:2] or (2026, 6))
    around = [divmod(year * 12 + month - 1 + step, 12) for step in (-1, 1)]
    links = [f"/events/{y}/{m + 1}" for y, m in around] + [f"/events/{year}/{month}/{day}" for day in (1, 15)]
    return html(f"{calendar.month_name[month]} {year}: no events", links)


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
}


def crawl_in_batches(sim, limit):
    requests = 0
    while waiting := sim.frontier():
        for queue in list(dict.fromkeys((host, Slot(slot)) for host, slot, _, _ in waiting))[:20]:
            jobs = sim.take(queue, 200 if limit > 5000 else 20)
            sim.commit(jobs)
            requests += len(jobs)
        assert requests < limit
    return requests


@pytest.mark.parametrize("kind", TRAPS)
def test_a_trap_gets_a_bounded_budget_and_a_visible_reason(sim, kind):
    sim.open(scope__mode="domain").fallback = lambda url: Reply(TRAPS[kind](url))
    sim.inject(HOME)
    crawl_in_batches(sim, limit=1500)
    assert any(
        datum.reason.startswith("trap:") and kind in datum.reason for _, datum in sim.store.crawldb.items()
    )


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


def test_errors_and_unreadable_files_convict_no_family(sim):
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
    "path", ["/a/a/a/a/x", "/2011/11/11/11/11", "/en/docs/en/docs/en/docs/", "/web/http://b.test//x"]
)
def test_honest_repeats(path):
    assert absurdity(f"http://a.test{path}") is None
