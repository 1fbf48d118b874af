"""Commands for watching and steering a crawl as it runs: top, host and exclude."""

import sys
from contextlib import suppress

import click

from crawlerd.api.client import Client
from crawlerd.cli.app import Options, command
from crawlerd.cli.jobs import run_job
from crawlerd.cli.output import fields_of, print_fields, print_json, print_table, remark
from crawlerd.model.errors import UsageError
from crawlerd.model.records import CENTURY_S
from crawlerd.model.results import Activity, HostActivity, HostSummary, Row
from crawlerd.operations import procedures
from crawlerd.operations.health import shards_down
from crawlerd.operations.socket_client import NoDaemon
from crawlerd.operations.table import (
    GetActivity,
    GetHost,
    GetStatus,
    ListBans,
    ListHosts,
    Recrawl,
    Spell,
    SteerHost,
)


def print_hosts(client: Client, as_json: bool) -> None:
    active = {}
    with suppress(NoDaemon):
        active = {each.host: each for each in client.call_daemon(GetActivity()).hosts}
        for row in shards_down(client.call_daemon(GetStatus())):
            remark(f"shard {row['shard']} is down, so its hosts are left out: {row['trouble']}")

    def row_of(host: HostSummary) -> Row:
        row = fields_of(host) | fields_of(active.get(host.host, HostActivity(host.host, 0.0, 0, None, None)))
        return row | ({"trouble": host.failure["reason"]} if host.failure else {})

    rows = map(row_of, client.pages(ListHosts(partial=True), release=True))
    print_table(
        rows, ("host", "urls", "visits_per_s", "errors", "paused", "delay_s", "by_status", "trouble"), as_json
    )


@command("crawlerd top")
def top(options: Options) -> None:
    """Watch the daemon: rates, stages, the busiest and the failing hosts, and recent errors."""
    client = Client(options.source)

    def look() -> tuple[Row, Activity]:
        return client.call_daemon(GetStatus()), client.call_daemon(GetActivity())

    if options.json:
        status, activity = look()
        print_json([{"status": status} | fields_of(activity)])
        return
    from crawlerd.cli import top_view

    if sys.stdout.isatty():
        top_view.watch(look)
    else:
        top_view.show_once(look)


@command("crawlerd host example.org --delay 5", changes_crawl=True)
@click.argument("name", metavar="HOST")
@click.option("--pause/--resume", default=None, help="Stop or go on fetching from it.")
@click.option("--delay", type=click.FloatRange(min=0), metavar="S", help="Its own delay, for fetch.delay_s.")
@click.option("--default-delay", is_flag=True, help="Go back to fetch.delay_s.")
def host(options: Options, name: str, pause: bool | None, delay: float | None, default_delay: bool) -> None:
    """Pause one host or change its delay. It survives a restart."""
    if default_delay and delay is not None:
        raise UsageError("give --delay or --default-delay, not both")
    if delay is not None and not delay <= CENTURY_S:
        raise UsageError("--delay must be a number of seconds")
    with options.client() as client:
        name = client.call(Spell(name, host=True))
        settings = client.call(SteerHost(name, pause, delay, default_delay))
        if pause is False and client.call(GetHost(name)).failure:  # Its URLs may be waiting for a later try.
            list(client.slices(Recrawl(host=name, failing=True)))
    print_fields(settings, options.json)


@command("crawlerd exclude '/calendar/'", changes_crawl=True)
@click.argument("pattern", required=False, help="A regular expression, searched in the URL.")
@click.option("--undo", is_flag=True, help="Let its URLs back in.")
@click.option("--list", "show", is_flag=True, help="List the patterns.")
def exclude(options: Options, pattern: str | None, undo: bool, show: bool) -> None:
    """Take matching URLs out of the queue and the index, and keep them out. It survives a restart."""
    if show:
        with options.client() as client:
            print_table((ban for ban in client.call(ListBans()) if not ban.erases), ("value",), options.json)
        return
    if not pattern:
        raise UsageError("give a pattern, or --list")
    run_job(options, lambda call: procedures.exclude(call, pattern, lifted=undo))
    print_fields({"pattern": pattern, "banned": not undo}, options.json)
