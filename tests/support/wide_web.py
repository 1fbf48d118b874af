"""Several hosts with every kind of link between them, and what a crawl of them must agree on."""

import json
import random

from crawlerd.plugins.scoring.ledger import Ledger
from crawlerd.store.layout import layout_of
from crawlerd.store.store import Store
from tests.support.harness import Crawler
from tests.support.web import Reply, redirect


def publish(web, hosts=6, pages=8):
    """Returns the sites. Only the first needs to be a seed for all pages to be reachable."""
    dice, sites = random.Random(8), [web.site() for _ in range(hosts)]
    for number, site in enumerate(sites):
        after, third = sites[(number + 1) % hosts], sites[(number + 2) % hosts]
        for page in range(pages):
            links = [(f"/{(page + 1) % pages}", "next")]
            for _ in range(3):
                links.append(
                    (dice.choice(sites).url(f"/{dice.randrange(pages)}"), f"word{dice.randrange(30)}")
                )
            if page == 0:
                links += [(after.url("/0"), "neighbour"), (after.url("/old"), f"heirloom{number}")]
                links += [(after.url("/missing"), "broken"), (after.url("/astray"), "astray")]
                links += [(after.url("/private"), "private"), ("http://elsewhere.test/", "outside")]
            site.add_page(f"/{page}", f"common page h{number}p{page}", links)
        site.add("/old", redirect(after.url("/older")))
        site.add("/older", redirect(third.url("/1")))
        site.add("/astray", redirect(after.url("/missing"), 302))
        site.robots("User-agent: *\nDisallow: /private")
        if number % 2:
            site.add("/robots.txt", redirect(after.url("/shared-robots.txt")))
            after.add(
                "/shared-robots.txt", Reply("User-agent: *\nDisallow: /private", content_type="text/plain")
            )
    return sites


def seeds_of(sites):
    return [site.url("/0") for site in sites]


def twin(crawler, web, name="single"):
    """A crawl with the same settings, in a directory beside this one's."""
    other = Crawler(crawler.directory.with_name(name), web)
    other.settings, other.processes = dict(crawler.settings), crawler.processes
    return other


def total_cash(directory):
    layout, cash = layout_of(directory), 0.0
    for folder in layout.folders_here(directory) if layout else [directory]:
        with Store(folder) as store:
            ledger = Ledger(store.meta().scoring["opic"])
            cash += ledger.totals["pool"] + sum(ledger.read(datum)[0] for _, datum in store.crawldb.items())
    return round(cash, 6)


def state(crawler):
    with crawler.open() as crawl:
        records = dict(crawl.crawldb.items())
        found = {
            "records": {url: (record.status, record.depth) for url, record in records.items()},
            "inlinks": {url: sorted(map(tuple, crawl.linkdb.inlinks(url))) for url in records},
            "searchable": sorted(hit.url for hit in crawl.search("common", 10_000)),
            "by anchor": {
                word: sorted(hit.url for hit in crawl.search(word, 10_000))
                for word in ("heirloom0", "heirloom1", "heirloom2", "heirloom3", "neighbour", "word7")
            },
        }
    return found | {"cash": total_cash(crawler.directory)}


def ranks(crawler):
    return {url: record.rank for url, record in crawler.records().items()}


def unordered(rows):
    return sorted(json.dumps(row, sort_keys=True) for row in rows)


def apart(crawler, sites):
    """Two sites on different shards."""
    partition = layout_of(crawler.directory).partition(crawler.directory)
    return sites[0], next(
        s for s in sites if partition.shard_of(s.url()) != partition.shard_of(sites[0].url())
    )
