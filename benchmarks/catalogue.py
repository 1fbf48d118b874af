"""A large, honest catalogue must be crawled whole, while the traps on the same host are given up.

The list's pages link only to their neighbours and to small `?id=` pages. The calendar has no last month,
and the help page links to itself under new session ids. Only the delay differs from the default settings.
"""

import argparse
import json
import sys
import tempfile
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import blake2b
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from random import Random
from urllib.parse import parse_qsl, urlsplit

import crawlerd
from benchmarks.harness import report
from benchmarks.harness.commands import crawlerd_crawl
from benchmarks.harness.measure import measure
from benchmarks.harness.watching import Row, conclude, verify

LIST_PAGES = 500  # Far deeper than a chain of numbered pages is trusted, and within `scoring.depth.max`.
MAX_TRAP_REQUESTS = 2000
TRAPS = ("/calendar", "/help")
_COLOURS = ("red", "green", "blue", "black", "white", "grey", "yellow")
_THINGS = ("bolt", "washer", "hinge", "bracket", "spring", "clamp", "rivet", "pulley")


class Shop:
    def __init__(self, items: int) -> None:
        self.items, self._per_page = items, -(-items // LIST_PAGES)
        self.list_pages = -(-items // self._per_page)

    def page(self, target: str) -> str | None:
        path, query = urlsplit(target).path, dict(parse_qsl(urlsplit(target).query))
        match path, query:
            case "/", _:
                return _html("Shop", "Welcome.", ["/list?page=1", "/calendar?month=2030-01", *_help(target)])
            case "/list", {"page": page} if page.isdecimal() and 1 <= int(page) <= self.list_pages:
                return self._list(int(page))
            case "/item", {"id": item} if item.isdecimal() and int(item) < self.items:
                return _item(int(item))
            case "/calendar", {"month": month} if month.replace("-", "", 1).isdecimal() and "-" in month:
                return _calendar(*map(int, month.split("-")))
            case "/help", _:
                return _html("Help", "Write to us, and we will answer.", _help(target))
        return None

    def _list(self, page: int) -> str:
        items = range((page - 1) * self._per_page, min(page * self._per_page, self.items))
        beside = [f"/list?page={other}" for other in (page - 1, page + 1) if 1 <= other <= self.list_pages]
        return _html("Catalogue", f"Page {page}.", [*(f"/item?id={item}" for item in items), *beside])


def _item(item: int) -> str:
    random = Random(item)
    name = f"{random.choice(_COLOURS)} {random.choice(_THINGS)}"
    text = f"Item {item}: a {name}, {random.randint(2, 900)} mm long, at {random.uniform(1, 99):.2f} each."
    return _html(name.capitalize(), text, ["/"])


def _calendar(year: int, month: int) -> str:
    beside = (divmod(year * 12 + month - 1 + step, 12) for step in (-1, 1))
    links = [f"/calendar?month={other_year:04}-{other + 1:02}" for other_year, other in beside]
    return _html("Events", f"There are no events in {year}-{month:02}.", links)


def _help(target: str) -> list[str]:
    ids = (blake2b(f"{target} {n}".encode(), digest_size=16).hexdigest() for n in range(2))
    return [f"/help?sessionid={each}" for each in ids]


def _html(title: str, text: str, links: list[str]) -> str:
    anchors = " ".join(f'<a href="{link}">more</a>' for link in links)
    return (
        f"<!doctype html><html><head><title>{title}</title></head><body><p>{text}</p>{anchors}</body></html>"
    )


@contextmanager
def serve(shop: Shop, requests: Counter[str]) -> Iterator[str]:
    """Yields the front page's URL, and counts requests by path."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self) -> None:
            requests[urlsplit(self.path).path] += 1
            page = shop.page(self.path)
            status, body = (b"200 OK", page.encode()) if page else (b"404 Not Found", b"")
            head = b"HTTP/1.1 %s\r\nContent-Type: text/html\r\nContent-Length: %d\r\n\r\n"
            self.wfile.write(head % (status, len(body)) + body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


def run(shop: Shop, directory: Path) -> tuple[Row, list[str]]:
    requests: Counter[str] = Counter()
    most_pages = shop.items + shop.list_pages + MAX_TRAP_REQUESTS
    with serve(shop, requests) as seed:
        cost = measure(crawlerd_crawl([seed], directory, "--max-pages", str(most_pages)))
    summary = json.loads(cost.stdout)
    fetched: Counter[str] = Counter()
    left: defaultdict[str, Counter[str]] = defaultdict(Counter)
    with crawlerd.open_crawl(directory) as crawl:
        for url, record in crawl.crawldb.items():
            if record.http_status == 200:
                fetched[urlsplit(url).path] += 1
            else:
                left[urlsplit(url).path][record.reason or "no reason"] += 1
    failures = verify(directory, [])
    if summary["tried"] >= most_pages:
        failures.append(f"the crawl had not ended after {most_pages:,} requests")
    for path, count in (("/item", shop.items), ("/list", shop.list_pages)):
        if not fetched[path] == requests[path] == count:
            failures.append(
                f"of {count:,} {path} pages, {fetched[path]:,} came in {requests[path]:,} requests"
            )
    for path in TRAPS:
        if not left[path] or not all(reason.startswith("trap:") for reason in left[path]):
            failures.append(f"{path} did not end as a trap: {dict(left[path])}")
    return {
        "items": shop.items,
        "fetched": dict(fetched),
        "left": {path: dict(reasons) for path, reasons in left.items()},
        "wall_s": round(cost.wall_s, 1),
        "cpu_s": round(cost.cpu_s, 1),
        "peak_anonymous_mb": round(cost.peak_anonymous_bytes / 1e6),
    }, failures


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.catalogue", description=__doc__)
    parser.add_argument("--items", type=int, default=100_000, metavar="N")
    options = parser.parse_args()
    if not 1 <= options.items <= 1_000_000:
        parser.error("--items is from 1 to 1,000,000")
    with tempfile.TemporaryDirectory(prefix="bench-catalogue-") as folder:
        results, failures = run(Shop(options.items), Path(folder, "crawl"))
    print(json.dumps(results, indent=2))
    return conclude(failures, report.write_json("catalogue", results | {"failures": failures}))


if __name__ == "__main__":
    sys.exit(main())
