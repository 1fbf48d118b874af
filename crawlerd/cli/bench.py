"""`crawlerd bench`: a crawl of copies of the demo's site, with storage, scoring and the index all on."""

import asyncio
import math
import os
import resource
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from crawlerd.cli.app import Options
from crawlerd.cli.demo import render_site
from crawlerd.cli.foreground import run_daemon
from crawlerd.cli.output import counted, print_json, remark, say, size_text
from crawlerd.daemon.service import Daemon
from crawlerd.engine.mode import Mode
from crawlerd.model.errors import CrawlerdError
from crawlerd.model.records import Seed
from crawlerd.operations.table import Inject

_HOSTS = 8
_SETTINGS = ("fetch.delay_s=0", "scope.mode=host", "dedup.mode=off", "log.level=warning")
_HEAD = b"HTTP/1.1 %d X\r\nContent-Type: text/html; charset=utf-8\r\nContent-Length: %d\r\n\r\n"


class _Server(asyncio.Protocol):
    """A web server that is as cheap as can be, since it shares the daemon's loop. Every folder holds the same pages."""

    def __init__(self, replies: dict[bytes, bytes]) -> None:
        self._replies = replies
        self._request = b""

    def connection_made(self, transport: Any) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        self._request += data
        if self._request.endswith(b"\r\n\r\n"):
            name = self._request.partition(b" HTTP/")[0].rpartition(b"/")[2]
            self._request = b""
            self._transport.write(self._replies.get(name, _HEAD % (404, 0)))


def _cpu_s() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


async def run_bench(options: Options, pages: int) -> None:
    site = {name.encode(): page.encode() for name, page in (await asyncio.to_thread(render_site)).items()}
    replies = {name: _HEAD % (200, len(body)) + body for name, body in site.items()}
    loop = asyncio.get_running_loop()
    copies = math.ceil(pages / len(site))
    servers = [
        await loop.create_server(lambda: _Server(replies), f"127.0.0.{n + 1}", 0) for n in range(_HOSTS)
    ]
    origins = ["http://{}:{}".format(*server.sockets[0].getsockname()) for server in servers]
    seeds = [Seed(f"{origins[copy % _HOSTS]}/{copy}/") for copy in range(copies)]
    source = options.source
    beside = next(
        folder for folder in (source.directory, *source.directory.absolute().parents) if folder.is_dir()
    )
    if source.file:  # It might send these pages to a real index.
        remark(f"{source.file} is not read: only --set counts here")
    with tempfile.TemporaryDirectory(prefix=".crawlerd-bench-", dir=beside) as scratch:
        overrides = (*_SETTINGS, "index.writers=embedded", *source.overrides)
        daemon = Daemon(replace(source, directory=Path(scratch), file=None, overrides=overrides), Mode.CRAWL)
        remark(f"Crawling {copies * len(site):,} pages on loopback, into a scratch folder in {beside}")
        limits: Counter[str] = Counter()

        async def inject() -> None:
            await daemon.call(Inject(seeds))

        async def sample() -> None:
            while True:
                await asyncio.sleep(0.5)
                limits[(await daemon.status())["limit"]] += 1

        sampling = asyncio.create_task(sample())
        cpu_before = _cpu_s()
        started = time.monotonic()
        try:
            await run_daemon(daemon, inject, may_create=True)
        finally:
            sampling.cancel()
        seconds = time.monotonic() - started
        cpu_s = _cpu_s() - cpu_before
        done = daemon.tally.pages
        disk = sum(path.stat().st_size for path in Path(scratch).rglob("*") if path.is_file())
    for server in servers:
        server.close()
    if daemon.interrupted:
        raise click.exceptions.Exit(130)
    if not done:
        raise CrawlerdError("no page was fetched; check the settings that were given")
    row = {
        "pages": done,
        "mean_page_bytes": round(sum(map(len, site.values())) / len(site)),
        "seconds": round(seconds, 2),
        "pages_per_s": round(done / seconds),
        "pages_per_cpu_s": round(done / cpu_s),
        "cores": len(os.sched_getaffinity(0)),
        "disk_bytes_per_page": round(disk / done),
        "limit": limits.most_common(1)[0][0] if limits else None,
    }
    _report(row, options.json)


def _report(row: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json([row])
        return
    size = size_text(row["mean_page_bytes"])
    cores = counted(row["cores"], "core")
    say(f"{row['pages']:,} pages of {size} in {row['seconds']:g} s, on {cores}")
    say(
        f"{row['pages_per_s']:,} pages/s, {row['pages_per_cpu_s']:,} for each CPU-second; the limit was: {row['limit'] or '-'}"
    )
    say(f"{size_text(row['disk_bytes_per_page'])} of disk for each page")
    say(f"At the default delay of 1 s, that pace needs at least {row['pages_per_s']:,} hosts with work.")
