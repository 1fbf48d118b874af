"""A daemon in this process: its loop, its signals, its progress display and its summary."""

import asyncio
import logging
import signal
import sys
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any

import uvloop

from crawlerd.api import daemons
from crawlerd.api.client import Client
from crawlerd.api.daemons import Spread
from crawlerd.cli.output import counted, print_json, remark, say, seed_counts_text, size_text
from crawlerd.cli.report import print_briefly, read_report
from crawlerd.daemon.base import FirstTask, Service
from crawlerd.daemon.tuning import tune_process
from crawlerd.engine.mode import Mode
from crawlerd.features.webhooks import status as webhooks
from crawlerd.model.errors import CrawlerdError
from crawlerd.model.results import Report
from crawlerd.operations.base import Call
from crawlerd.operations.health import time_in_words, urls_to_go
from crawlerd.operations.seeding import inject_sources
from crawlerd.operations.seeds import put_named_first
from crawlerd.plugins.urls.seeds.files import find_sources
from crawlerd.store.lasting_settings import SettingsSource
from crawlerd.util.logs import start_logging

_PLAIN_PROGRESS_GAP_S = 5.0
_SHOWN = 8
_MAX_REPORTED_URLS = 200_000


def run(main: Coroutine[Any, Any, None]) -> None:
    tune_process()
    uvloop.new_event_loop().run_until_complete(main)


def _seeding(daemon: Service, seeds: list[str], has_budget: bool = False) -> FirstTask | None:
    sources = find_sources(seeds)

    async def seed() -> None:
        tell = logging.getLogger(__name__).info if daemon.context.settings.log.format == "json" else remark
        known = (await daemon.status())["urls"]
        if known:
            tell(
                f"Joining the crawl in {daemon.context.directory}, which has {counted(known, 'URL')}; "
                "--dir names another."
            )
        tell(seed_counts_text(await inject_sources(sources, "keep", daemon.call, remark)))
        if known:
            await put_named_first(daemon.call, sources, has_budget)

    return seed if seeds else None


async def run_daemon(daemon: Service, first: FirstTask | None, may_create: bool) -> None:
    start_logging(daemon.context.settings.log.level, daemon.context.settings.log.format)
    loop = asyncio.get_running_loop()
    reloads = set()  # The loop keeps only weak references to tasks.

    async def reload() -> None:
        with suppress(CrawlerdError):  # The daemon has logged the error.
            await daemon.reload()

    def hang_up() -> None:
        task = loop.create_task(reload())
        reloads.add(task)
        task.add_done_callback(reloads.discard)

    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, daemon.stop)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # As under nohup.
        loop.add_signal_handler(signal.SIGHUP, daemon.stop if daemon.mode.ends_when_idle else hang_up)
    await daemon.run(first, may_create)
    if daemon.mode.fetches:  # Only the summary is left, so a late signal has nothing to stop.
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)


async def serve(source: SettingsSource, seeds: list[str], spread: Spread) -> None:
    daemon = daemons.crawling(source, spread, Mode.SERVE)
    await run_daemon(daemon, _seeding(daemon, seeds), may_create=True)


async def maintain(source: SettingsSource, job: Callable[[Call], Awaitable[None]], may_create: bool) -> None:
    daemon = daemons.maintaining(source)
    await run_daemon(daemon, lambda: job(daemon.call), may_create)


async def crawl(
    source: SettingsSource, seeds: list[str], max_pages: int | None, as_json: bool, spread: Spread
) -> None:
    daemon = daemons.crawling(source, spread, Mode.CRAWL, max_pages)
    progress = asyncio.create_task(_show_progress(daemon))
    try:
        await run_daemon(daemon, _seeding(daemon, seeds, max_pages is not None), may_create=bool(seeds))
    finally:
        progress.cancel()
        await asyncio.wait([progress])
    if not daemon.has_started:
        return
    summary: dict[str, Any] = daemon.summary() | {"interrupted": daemon.interrupted}
    out_of_pages = summary.pop("out_of_pages")
    if as_json:
        print_json([summary])
    else:
        _print_summary(summary, out_of_pages, await asyncio.to_thread(_final_report, source, summary))
    if not daemon.interrupted:
        daemons.require_some_page(summary)


def _final_report(source: SettingsSource, summary: dict[str, Any]) -> Report | None:
    """None if the user should not be kept waiting for it, or if the crawl cannot be read from here."""
    if summary["interrupted"] or summary["urls"] > _MAX_REPORTED_URLS:
        return None
    with suppress(CrawlerdError), Client(source) as client:
        return read_report(client)
    return None


def _progress_text(daemon: Service) -> str:
    if (status := daemon.quick_status()) is None:
        return "waiting for disk space" if daemon.has_started else "starting"
    rates = f"{status['pages_per_s']:g} pages/s, {size_text(status['bytes_per_s'])}/s"
    text = f"{counted(status['pages'], 'page')}, {urls_to_go(status):,} to go, {rates}"
    if status["time_left_s"] is not None:
        text += f", about {time_in_words(status['time_left_s'])} left"
    if status["failing_hosts"]:
        text += f", {counted(status['failing_hosts'], 'host')} failing"
    if backlog := sum(index.get("backlog", 0) for index in status["index"].values()):
        text += f", {backlog:,} to embed"
    return text if status["state"] == "running" else f"{text} ({status['state']})"


async def _show_progress(daemon: Service) -> None:
    if not sys.stderr.isatty():
        while True:
            await asyncio.sleep(_PLAIN_PROGRESS_GAP_S)
            remark(_progress_text(daemon))
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner

    spinner = Spinner("dots")
    with Live(
        spinner, console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False
    ) as live:
        while True:
            spinner.update(text=_progress_text(daemon))
            live.refresh()
            await asyncio.sleep(0.2)


def _print_summary(summary: dict[str, Any], out_of_pages: bool, report: Report | None) -> None:
    if summary["tried"] or summary["interrupted"]:
        fetched = counted(summary["pages"], "page")
        if summary["assets_fetched"]:
            fetched += f" and {counted(summary['assets_fetched'], 'asset')}"
        say(f"Fetched {fetched} in {summary['seconds']:.1f} s ({summary['pages_per_s']:g} pages/s).")
    elif summary["hosts_left"]:
        say("No host was ready.")
    else:
        say("Nothing was due. `crawlerd recrawl` makes pages due now.")
    counts = ", ".join(f"{count:,} {status}" for status, count in summary["by_status"].items())
    say(f"The crawl has {counted(summary['urls'], 'URL')}: {counts or 'none'}.")
    has_no_page = {"fetched", "notmodified"}.isdisjoint(summary["by_status"])
    if has_no_page and summary["urls"] and not summary["tried"]:
        say(
            "It has no page yet; `crawlerd readdb` gives the reasons, and `crawlerd freegen URL` tries again now."
        )
    for row in summary["reasons"][:_SHOWN]:
        say(f"  {row['count']:>5} x {row['reason']}  ({row['example']})")
    for setting, count in summary["unmatched"].items():
        say(
            f"{setting} has matched nothing in {counted(count, 'page')}; `crawlerd parsechecker URL` shows its effect."
        )
    if outages := summary["outages"]:
        say(f"In an outage: {counted(len(outages), 'site')}. The daemon or the next `crawl` looks again.")
        for row in outages[:_SHOWN]:
            say(f"  {row['origin']}: {row['reason']}")
    if left := summary["hosts_left"]:
        say(f"Left for later: {counted(len(left), 'host')} with a wait of over a minute.")
        for row in left[:_SHOWN]:
            say(f"  {row['host']}: {row['reason']}" + (f" ({row['wait_s']} s)" if row["wait_s"] else ""))
    for name, index in summary["index"].items():
        if index["error"]:
            say(f"Index writer {name} is behind, and catches up on the next run: {index['error']}")
        if backlog := index.get("backlog"):
            say(f"Left to embed: {counted(backlog, 'page')}, which search finds by their words meanwhile.")
        if rejected := index.get("rejected"):
            say(
                f"Index writer {name}: {counted(rejected, 'page')} rejected, such as {index['rejected_example']}"
            )
    for row in summary.get("webhooks", ()):
        say(webhooks.in_words(row) + (" The next run sends what is waiting." if row["waiting"] else ""))
    if report is not None:
        print_briefly(report)
    elif not summary["interrupted"]:
        say("`crawlerd report` says what is searchable, and what was left out.")
    if summary["interrupted"] or (out_of_pages and summary["work_left"]):
        say("Stopped early. Run the same command again to go on.")
