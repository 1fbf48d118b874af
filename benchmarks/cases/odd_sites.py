"""Generated sites whose real pages look like a trap, and a trap whose URLs look like real pages.

Each is served on loopback, and its requests are counted by its server.
"""

import datetime
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from random import Random
from typing import NamedTuple

import crawlerd
from benchmarks.harness.commands import run_crawl
from benchmarks.harness.watching import Row

_SOFT_404_REQUESTS = 500
_LIST_PAGES = 1200
_DAYS = [f"/daily/{datetime.date(2020, 1, 1) + datetime.timedelta(day)}" for day in range(1000)]
_ITEMS = [f"/shop?page=item&id={number}" for number in range(100, 200)]
_WITHDRAWN_ITEMS = 85


class Site(NamedTuple):
    page: Callable[[str], str | None]  # The HTML at a path, or None for a 404.
    wanted: list[str]  # The paths that must all be fetched.
    most_requests: int | None = None
    has_text: bool = True  # Whether the wanted pages must be searchable too.


def _html(body: str, links: list[str]) -> str:
    anchors = "".join(f'<a href="{link}">More</a> ' for link in links)
    return f"<!doctype html><title>Site</title><main><p>{body}</p></main><nav>{anchors}</nav>"


def _prose(random: Random) -> str:
    return ". ".join("".join(random.choices("abcdefgh ", k=40)) for _ in range(5))


def _weather(random: Random) -> str:
    high, low, rain = (random.randrange(3500) / 100 for _ in range(3))
    return f"The station's daily report. High {high}, low {low}, rain {rain} mm."


def _lottery(random: Random) -> str:
    """Seven numbers, since with six, two days have the same draw, and only one of those is searchable."""
    return " ".join(map(str, sorted(random.sample(range(1, 50), 7))))


def _comic(random: Random) -> str:
    return f'<img alt="" src="/strips/{random.getrandbits(40)}.png">'


def _listed(
    paths: list[str], body: Callable[[Random], str], withdrawn: int = 0, has_text: bool = True
) -> Site:
    """A front page that links to every path. The first few of those may be withdrawn."""
    pages = {path: _html(body(Random(path)), []) for path in paths[withdrawn:]}
    pages["/"] = _html("Welcome.", paths)
    return Site(pages.get, list(pages), has_text=has_text)


def _linked_by_next() -> Site:
    paths = ["/", *(f"/list?page={number}" for number in range(2, _LIST_PAGES + 1))]
    pages = {path: _html(_prose(Random(path)), paths[at + 1 : at + 2]) for at, path in enumerate(paths)}
    return Site(pages.get, paths)


def _soft_404(links: int) -> Site:
    page = _html("Sorry, that page was not found.", ["about/", "news/", "shop/", "help/"][:links])
    return Site(lambda path: page, ["/"], _SOFT_404_REQUESTS - 1)


def sites() -> dict[str, Site]:
    return {
        "weather": _listed(_DAYS, _weather),
        "lottery": _listed(_DAYS, _lottery),
        "comics": _listed(_DAYS, _comic, has_text=False),
        "sessions": _listed([f"/talk?session_id={100_001 + number}" for number in range(300)], _prose),
        "repeated_folders": _listed(
            [f"/test/tree/test/src/test/java/test/File{n}" for n in range(20)], _prose
        ),
        "linked_by_next": _linked_by_next(),
        "withdrawn_items": _listed(_ITEMS, _prose, _WITHDRAWN_ITEMS),
        "soft_404_three_links": _soft_404(3),
        "soft_404_four_links": _soft_404(4),
    }


@contextmanager
def _served(site: Site) -> Iterator[tuple[str, list[str]]]:
    """Gives the site's origin, and the server's log of paths."""
    log: list[str] = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            page = site.page(self.path)
            body = (page or "").encode()
            self.send_response(404 if page is None else 200)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
            log.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", log
        finally:
            server.shutdown()


def run(name: str, site: Site, directory: Path) -> tuple[Row, list[str]]:
    """The site's figures, and the targets that it missed."""
    with _served(site) as (origin, log):
        run_crawl([f"{origin}/"], directory)
    with crawlerd.open_crawl(directory) as opened:
        searchable = {hit.url.removeprefix(origin) for hit in opened.search("type:html", 2 * _LIST_PAGES)}
    found = set(site.wanted).intersection(log)
    if site.has_text:
        found &= searchable
    failures = []
    if len(found) < len(site.wanted):
        failures.append(f"{name} gave {len(found)} of its {len(site.wanted)} pages")
    if site.has_text and (extra := searchable.difference(site.wanted)):
        failures.append(f"{name} has {len(extra)} searchable pages too many, such as {min(extra)}")
    if site.most_requests and len(log) > site.most_requests:
        failures.append(f"{name} took {len(log)} requests, not {site.most_requests}")
    return {"requests": len(log), "pages": len(site.wanted), "found": len(found)}, failures
