"""A site whose pages share a long menu, and the ways in which it can break."""

import itertools
import random
import zlib

from tests.support.web import Reply, html, redirect

HOME = "http://a.test/"
URLS = [HOME] + [f"{HOME}wiki/topic-{name}" for name in map("".join, itertools.product("abcde", "wxyz"))]
MENU = " ".join(f"menu{letter}{other}" for letter, other in itertools.product("abcdefghijkl", repeat=2))
NOINDEX = '<meta name="robots" content="noindex">'


def prose(seed, words=40):
    dice = random.Random(seed)
    return " ".join("".join(dice.choices("abcdefghijklmnop", k=7)) for _ in range(words))


def page(url, text=None, head=""):
    return Reply(html(f"{MENU} {text or prose(url)}", title=url.rpartition("/")[2], head=head))


BAD_HOURS = {
    "404": lambda url: Reply(status=404),
    "410": lambda url: Reply(status=410),
    "not found": lambda url: Reply(html("Not found")),
    "blank": lambda url: Reply(""),
    "echoes the path": lambda url: Reply(html(f"Sorry, {url.removeprefix(HOME[:-1])} is not here")),
    "has a request id": lambda url: Reply(
        html(f"Back soon. Request {zlib.crc32(url.encode()) * 99991:x} at 10:{len(url)}")
    ),
    "sign in within the menu": lambda url: page(url, "Permission denied. Please sign in.", NOINDEX),
    "two pages by turns": lambda url: Reply(html("Bitte anmelden" if url[-1] in "wy" else "Please sign in")),
    "moved to one page": lambda url: redirect(f"{HOME}maintenance?from={url}"),
    "keeps its title": lambda url: Reply(
        html(f"{prose(url, 6)} Please sign in", title=url[-2:], head=NOINDEX)
    ),
    "suggests pages": lambda url: Reply(html(f"Try {prose(url * 2, 30)}", title="Not found")),
    "has long terms": lambda url: Reply(html(prose("terms", 300), title="Sign in")),
    "has no body": lambda url: page(url, " "),
    "parked": lambda url: Reply(html(f"{prose('for sale', 80)} {prose(url * 2, 20)}", title="a.test")),
    "parked, with changing text": lambda url: Reply(
        html(f"This domain is for sale. {prose(url * 2, 36)}", title=f"/{url.removeprefix(HOME)} - for sale")
    ),
    "moved to a parking host": lambda url: redirect(f"http://parking.test/?domain={url}"),
    "404 or a page": lambda url: Reply(status=404) if url[-1] in "wy" else Reply(html("Back soon")),
}


def crawled(sim, urls=URLS):
    sim.open(schedule__mode="fixed")
    sim.pages = {url: page(url) for url in urls}
    sim.inject(*urls)
    sim.crawl()
    return texts(sim)


def texts(sim):
    return {url: doc["content"] for url, doc in sim.docs.items()}


def outages(sim):
    return sim.reads.status()["outages"]


def store_problems(sim):
    # `sim.docs` plays the index.
    return [problem for problem in sim.problems() if not problem.startswith("index")]


def wait(sim, seconds):
    sim.time_s += seconds
    return sim.crawl()
