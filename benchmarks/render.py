"""Rendered pages a second beside Crawlee's, and what `render.mode = "auto"` costs a crawl that renders nothing.

The rendered site is a Vue application with history routes. Each page gets its text from one request for JSON.
The plain site has the same texts as HTML, with the same scripts. Both are served in a network namespace, with no delay.
Times are those of the whole command, the browser's start included. Both crawlers run the same Chromium.
Crawlee opens four pages at once on any host, through Playwright. crawlerd drives Chromium over its DevTools pipe, and
opens as many pages on each host as `fetch.per_host` allows, or two on a lone host.
The exit status is 1 if a page is not searchable, or if Crawlee lacks the text of one.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from random import Random

from benchmarks.harness import namespace
from benchmarks.harness.commands import crawlerd_crawl
from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.measure import Measurement, measure
from benchmarks.harness.report import write_json

_LIBRARIES = {
    "/vue.js": Path(sys.prefix) / "js/vue/dist/vue.global.prod.js",
    "/router.js": Path(sys.prefix) / "js/vue-router/dist/vue-router.global.prod.js",
}
_SCRIPTS = "<script src=/vue.js></script><script src=/router.js></script><script src=/app.js></script>"
_APP = """
const Page = {
  data: () => ({page: {}}),
  template: `<main><h1>{{ page.title }}</h1><p v-for="text in page.texts">{{ text }}</p>
    <router-link v-for="link in page.links" :to="link" :key="link">more</router-link></main>`,
  async created() { this.page = await (await fetch(`/data${this.$route.path}`)).json() },
};
const routes = [{path: "/page/:number", component: Page}];
const router = VueRouter.createRouter({history: VueRouter.createWebHistory(), routes});
Vue.createApp({template: "<router-view/>"}).use(router).mount("#app");
"""
_LINKS_PER_PAGE = 5
_BROWSER = shutil.which("chromium") or ""


@dataclass(frozen=True)
class Run:
    pages_per_s: float
    cpu_ms_per_page: float
    peak_mib: float  # Proportional set size, of all processes together.


def page_data(host: str, number: int, pages: int) -> dict[str, list[str] | str]:
    random = Random(f"{host} {number}")
    texts = [" ".join(f"word{random.randrange(5000)}" for _ in range(60)) + "." for _ in range(10)]
    first = _LINKS_PER_PAGE * number + 1
    links = [f"/page/{child}" for child in range(first, min(first + _LINKS_PER_PAGE, pages))]
    return {"title": f"Page {number} of {host}", "texts": texts, "links": links}


def answer(host: str, path: str, pages: int, is_scripted: bool) -> tuple[str, bytes] | None:
    """The type and the body."""
    if path in _LIBRARIES:
        return "text/javascript", _LIBRARIES[path].read_bytes()
    if path == "/app.js":
        return "text/javascript", _APP.encode()
    folder, _, name = path.rpartition("/")
    if not name.isdecimal():
        return None
    data = page_data(host, int(name), pages)
    if folder == "/data/page":
        return "application/json", json.dumps(data).encode()
    body = "<div id=app></div>"
    if not is_scripted:
        body = f"<h1>{data['title']}</h1>" + "".join(f"<p>{text}</p>" for text in data["texts"])
        body += "".join(f"<a href={link}>more</a>" for link in data["links"])
    return "text/html", f"<!doctype html><title>Site</title>{body}{_SCRIPTS}".encode()


@contextmanager
def served(host: str, pages: int, is_scripted: bool) -> Iterator[str]:
    """Gives the seed."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            found = answer(host, self.path, pages, is_scripted)
            content_type, body = found or ("text/plain", b"")
            self.send_response(200 if found else 404)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer((host, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{host}:{server.server_port}/page/0"
        finally:
            server.shutdown()


def with_crawlerd(seeds: list[str], mode: str = "auto", per_host: int = 1) -> tuple[Measurement, int]:
    """The cost, and the number of searchable pages."""
    settings = [f"render.mode={mode}", f"render.browser={_BROWSER}", f"fetch.per_host={per_host}"]
    with tempfile.TemporaryDirectory() as folder:
        directory = Path(folder) / "crawl"
        cost = measure(crawlerd_crawl(seeds, directory, settings=settings))
        report = [sys.executable, "-m", "crawlerd", "report", "--dir", str(directory), "--json"]
        return cost, json.loads(subprocess.run(report, capture_output=True, check=True).stdout)["searchable"]


def with_crawlee(seeds: list[str]) -> tuple[Measurement, int]:
    """The cost, and the number of pages whose text it has."""
    cost = measure([sys.executable, "-m", "benchmarks.contestants.crawlee_browser", _BROWSER, *seeds])
    return cost, len({text for text in json.loads(cost.stdout) if "word" in text})


def crawl(
    crawler: Callable[[list[str]], tuple[Measurement, int]], hosts: int, pages: int, is_scripted: bool
) -> Run:
    pages_each = pages // hosts
    pages = hosts * pages_each
    with ExitStack() as stack:
        seeds = [
            stack.enter_context(served(f"127.0.0.{n + 1}", pages_each, is_scripted)) for n in range(hosts)
        ]
        cost, whole_pages = crawler(seeds)
    if whole_pages != pages:
        raise BenchmarkError(f"{whole_pages} of {pages} pages have their text")
    return Run(pages / cost.wall_s, 1000 * cost.cpu_s / pages, cost.peak_pss_bytes / (1 << 20))


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--pages", type=int, default=48, help="rendered pages in each crawl")
    parser.add_argument("--plain-pages", type=int, default=2000, help="pages in each crawl of the plain site")
    parser.add_argument("--hosts", type=int, default=4, help="hosts, in the crawls that have several")
    parser.add_argument("--runs", type=int, default=3, help="the median of these is given")
    options = parser.parse_args()
    if min(options.hosts, options.runs) < 1 or min(options.pages, options.plain_pages) < options.hosts:
        parser.error("--hosts and --runs must be at least 1, and each host needs a page")
    if not all(path.is_file() for path in _LIBRARIES.values()):
        parser.error("it needs Vue: run .ci/install-js")
    if not _BROWSER:
        parser.error("it needs Chromium: sudo apt-get install chromium")
    if not namespace.is_inside() and namespace.prefix() is None:
        parser.error("it needs a network namespace, and `unshare` cannot make one here")
    return options


def main() -> int:
    options = arguments()
    if not namespace.is_inside():
        again = [sys.executable, "-m", "benchmarks.render", *sys.argv[1:]]
        return subprocess.run([*(namespace.prefix() or []), *again]).returncode
    hosts = options.hosts
    rendered = partial(crawl, pages=options.pages, is_scripted=True)
    cases = {
        "crawlerd, 1 host": partial(rendered, with_crawlerd, 1),
        "crawlerd, per_host=2": partial(rendered, partial(with_crawlerd, per_host=2), 1),
        "Crawlee, 1 host": partial(rendered, with_crawlee, 1),
        f"crawlerd, {hosts} hosts": partial(rendered, with_crawlerd, hosts),
        f"Crawlee, {hosts} hosts": partial(rendered, with_crawlee, hosts),
    }
    peers = {
        "crawlerd, 1 host": "Crawlee, 1 host",
        "crawlerd, per_host=2": "Crawlee, 1 host",
        f"crawlerd, {hosts} hosts": f"Crawlee, {hosts} hosts",
    }
    for mode in ("auto", "off"):
        crawler = partial(with_crawlerd, mode=mode)
        cases[f"plain, {mode}"] = partial(crawl, crawler, hosts, options.plain_pages, is_scripted=False)
    rounds = [{name: case() for name, case in cases.items()} for _ in range(options.runs)]
    print(f"{'':20} {'pages/s':>9} {'CPU ms a page':>14} {'peak MiB':>9}")
    for name in cases:
        columns = zip(*(asdict(each[name]).values() for each in rounds), strict=True)
        rate, cpu_ms, peak_mib = map(statistics.median, columns)
        print(f"{name:20} {rate:9.2f} {cpu_ms:14.1f} {peak_mib:9.0f}")
    for name, peer in peers.items():
        ratio = statistics.median(each[name].pages_per_s / each[peer].pages_per_s for each in rounds)
        print(f"{name:20} {ratio:9.2f} times as fast as {peer}")
    write_json("render", {name: [asdict(each[name]) for each in rounds] for name in cases})
    return 0


if __name__ == "__main__":
    sys.exit(main())
