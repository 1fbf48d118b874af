"""How many requests real web software costs, and whether every page worth having is found.

MediaWiki and cgit must be served already: see ../shared/real-sites. Requests are counted in their servers' logs,
so nothing else may use those servers meanwhile. Only the delay differs from the default settings.
The generated sites, such as the soft 404 and the list of 1,200 pages, are served by the benchmark itself.

The exit status is 1 if a target is missed.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from urllib.parse import urlsplit

import crawlerd
from benchmarks.cases import odd_sites
from benchmarks.harness import report
from benchmarks.harness.commands import crawlerd_crawl
from benchmarks.harness.watching import Row, conclude

_SMALL_WIKI_REQUESTS = 200
_SMALL_WIKI_EARLY = 60
_SMALL_WIKI_ARTICLES = 41
_REQUESTS_PER_ARTICLE = 1.5
_CGIT_REQUESTS = 2500
_MOST_PAGES = 5000
_LOG_DELAY_S = 5  # lighttpd buffers its log.
_QUERIES = ("robots.txt", "crawl delay", "compaction", "linkrank", "frontier", "sitemap", "backup", "shard")


def crawl(seed: str, log: Path, directory: Path, delay_s: float) -> list[str]:
    """The paths that the server logged, in order."""
    start = log.stat().st_size
    command = crawlerd_crawl([seed], directory, "--max-pages", str(_MOST_PAGES), delay_s=delay_s)
    subprocess.run(command, check=True, capture_output=True)
    time.sleep(_LOG_DELAY_S)
    return re.findall(r"GET (\S+)", log.read_bytes()[start:].decode())


def searchable_urls(opened: crawlerd.Crawl) -> set[str]:
    return {hit.url for hit in opened.search("type:html", _MOST_PAGES)}


def wiki(seed: str, log: Path, directory: Path, delay_s: float, articles: int) -> tuple[Row, list[str]]:
    requests = crawl(seed, log, directory, delay_s)
    with crawlerd.open_crawl(directory) as opened:
        searchable = {urlsplit(url).path for url in searchable_urls(opened)}
    found = {path for path in searchable if re.fullmatch("/index.php/[^:]+", path)}
    last = max(requests.index(path) for path in found) + 1
    is_small = articles == _SMALL_WIKI_ARTICLES
    most = _SMALL_WIKI_REQUESTS if is_small else _REQUESTS_PER_ARTICLE * articles
    failures = []
    if len(found) < articles:
        failures.append(f"the wiki gave {len(found)} of its {articles} articles")
    if len(requests) > most:
        failures.append(f"the wiki took {len(requests)} requests, not {most:.0f}")
    if is_small and last > _SMALL_WIKI_EARLY:
        failures.append(f"the wiki's last article was request {last}, not within {_SMALL_WIKI_EARLY}")
    return {"requests": len(requests), "articles": len(found), "last_article": last}, failures


def cgit(seed: str, log: Path, directory: Path, delay_s: float, repository: Path) -> tuple[Row, list[str]]:
    requests = crawl(seed, log, directory, delay_s)
    listing = ["git", "-C", str(repository), "grep", "-Il", ".", "HEAD"]
    files = [line.removeprefix("HEAD:") for line in subprocess.check_output(listing, text=True).splitlines()]
    with crawlerd.open_crawl(directory) as opened:
        searchable = searchable_urls(opened)
        missing = [name for name in files if f"{seed}{repository.name}/tree/{name}" not in searchable]
        repeats = 0
        for query in _QUERIES:
            names = Counter(urlsplit(hit.url).path.split("/", 3)[-1] for hit in opened.search(query, 10))
            repeats = max([repeats, *(count for name, count in names.items() if name)])
    failures = []
    if len(requests) > _CGIT_REQUESTS:
        failures.append(f"cgit took {len(requests)} requests, not {_CGIT_REQUESTS}")
    if missing:
        failures.append(f"{len(missing)} of cgit's text files are not searchable, such as {missing[0]}")
    if repeats > 2:
        failures.append(f"one of cgit's files was {repeats} times in a top ten")
    found = len(files) - len(missing)
    return {"requests": len(requests), "files": len(files), "found": found, "in_top_ten": repeats}, failures


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.real_sites", description=__doc__)
    parser.add_argument("sites", type=Path, metavar="DIR", help="the folder that the sites are served from")
    parser.add_argument("--wiki", default="http://127.0.21.1:8080/", metavar="URL")
    parser.add_argument("--cgit", default="http://127.0.21.3:8080/", metavar="URL")
    parser.add_argument("--articles", type=int, default=_SMALL_WIKI_ARTICLES, metavar="N", help="in the wiki")
    parser.add_argument("--delay", type=float, default=0.0, metavar="S")
    parser.add_argument("--only", choices=("wiki", "cgit", "generated"))
    options = parser.parse_args()
    logs = options.sites / "logs"
    results: Row = {}
    failures: list[str] = []
    with tempfile.TemporaryDirectory(prefix="bench-real-sites-") as folder:
        if options.only in (None, "wiki"):
            results["wiki"], missed = wiki(
                options.wiki, logs / "mediawiki.log", Path(folder, "wiki"), options.delay, options.articles
            )
            failures += missed
        if options.only in (None, "cgit"):
            repository = next((options.sites / "repos").iterdir())
            results["cgit"], missed = cgit(
                options.cgit, logs / "lighttpd.log", Path(folder, "cgit"), options.delay, repository
            )
            failures += missed
        if options.only in (None, "generated"):
            for name, site in odd_sites.sites().items():
                results[name], missed = odd_sites.run(name, site, Path(folder, name))
                failures += missed
    print(json.dumps(results, indent=2))
    return conclude(failures, report.write_json("real_sites", results | {"failures": failures}))


if __name__ == "__main__":
    sys.exit(main())
