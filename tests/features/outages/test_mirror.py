"""A site changes and breaks at random, and a mirror that is kept by the export cursor must follow it."""

import itertools
import random

import pytest

from crawlerd.operations.table import ExportPages, GetExportCursor
from tests.features.outages.sites import BAD_HOURS, HOME, outages, prose, store_problems, wait
from tests.support.web import Reply, html, redirect

OUTAGES = [*BAD_HOURS.values(), lambda url: Reply(status=403), lambda url: Reply(status=503)]


class Model:
    """The site as it is meant to be. Its front page links to every other."""

    def __init__(self, dice):
        self.dice = dice
        self.numbers = itertools.count()
        self.texts = {self.new_url(): self.new_text() for _ in range(dice.randint(8, 24))}
        self.redirects = {}

    def new_url(self):
        return f"{HOME}{self.dice.choice('xyz')}/{next(self.numbers)}"

    def new_text(self):
        return prose(next(self.numbers))

    def change(self):
        url = self.dice.choice(sorted(self.texts))
        match self.dice.choice(["edit", "rewrite", "add", "delete", "move", "fold", "copy"]):
            case "edit":
                self.texts[url] += f" {prose(next(self.numbers), 3)}"
            case "rewrite":
                self.texts[url] = self.new_text()
            case "copy":
                self.texts[self.new_url()] = self.texts[url]
            case "move":
                self.redirects[url] = self.new_url()
                self.texts[self.redirects[url]] = self.texts.pop(url)
            case "delete" if len(self.texts) > 8:
                del self.texts[url]
            case "fold" if len(self.texts) > 8:
                del self.texts[url]
                self.redirects[url] = HOME
            case _:
                self.texts[self.new_url()] = self.new_text()

    def replies(self):
        pages = {url: Reply(html(text)) for url, text in self.texts.items()}
        front = Reply(html(prose(HOME), list(self.texts)))
        return pages | {url: redirect(target) for url, target in self.redirects.items()} | {HOME: front}


class Mirror:
    def __init__(self, sim):
        self.sim = sim
        self.cursor = None
        self.texts = {}

    def update(self):
        cursor = GetExportCursor().run(self.sim.reads)
        for row in ExportPages(since=self.cursor).run(self.sim.reads).rows:
            if row.get("deleted"):
                self.texts.pop(row["url"], None)
            else:
                self.texts[row["url"]] = row["text"]
        self.cursor = cursor

    def assert_equals(self, texts):
        """Of pages with the same text, the mirror has one."""
        self.update()
        mirrored = {url: text for url, text in self.texts.items() if url != HOME}
        assert HOME in self.texts
        assert mirrored.items() <= texts.items()
        assert sorted(mirrored.values()) == sorted(set(texts.values()))


@pytest.mark.parametrize("seed", range(4))
def test_a_mirror_equals_the_site_after_each_recrawl(sim, seed):
    dice = random.Random(seed)
    site = Model(dice)
    mirror = Mirror(sim)
    sim.open(scope__mode="host", schedule__mode="fixed").pages = site.replies()
    sim.inject(HOME)
    sim.crawl()
    mirror.assert_equals(site.texts)

    for _ in range(10):
        last_good = dict(site.texts)
        for _ in range(dice.randint(1, 4)):
            site.change()
        if dice.random() < 0.4:
            not_found, sim.fallback = sim.fallback, dice.choice(OUTAGES)
            sim.pages = {}
            sim.recrawl(8)
            mirror.assert_equals(last_good)
            sim.fallback = not_found
        sim.pages = site.replies()
        sim.time_s += 8 * 86_400
        if dice.random() < 0.3:  # The daemon is restarted in the middle.
            sim.crawl(limit=dice.randint(1, 30))
            sim.open()
        wait(sim, 0)
        mirror.assert_equals(site.texts)
        assert outages(sim) == []
    assert store_problems(sim) == []
