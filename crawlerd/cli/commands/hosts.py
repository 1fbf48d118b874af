"""Commands for watching and steering a crawl as it runs: top, host and exclude."""

import sys
from contextlib import suppress
from typing import Annotated, Any

import typer

from crawlerd.cli.app import Options, command
from crawlerd.cli.output import print_fields, print_json, print_table
from crawlerd.errors import UsageError
from crawlerd.model import CENTURY_S
from crawlerd.operations.client import Client, NoDaemon

_QUIET: dict[str, Any] = {"visits_per_s": 0.0, "errors": 0, "wait_s": None, "trouble": None}


def print_hosts(client: Client, as_json: bool) -> None:
    live = {}
    with suppress(NoDaemon):
        live = {row["host"]: row for row in client.call_daemon("activity")["hosts"]}
    rows = (row | live.get(row["host"], _QUIET) for row in client.pages("hosts", release=True))
    print_table(
        rows, ("host", "urls", "visits_per_s", "errors", "paused", "delay_s", "by_status", "trouble"), as_json
    )


@command("crawlerd top")
def top(options: Options) -> None:
    """Watch the daemon: rates, stages, the busiest and the failing hosts, and recent errors."""
    client = Client(options.source)

    def look() -> dict[str, Any]:
        return {"status": client.call_daemon("status"), **client.call_daemon("activity")}

    if options.json:
        print_json([look()])
        return
    from crawlerd.cli import top_view

    (top_view.watch if sys.stdout.isatty() else top_view.show_once)(look)


@command("crawlerd host example.org --delay 5")
def host(
    options: Options,
    name: Annotated[str, typer.Argument(metavar="HOST")],
    pause: Annotated[
        bool | None, typer.Option("--pause/--resume", help="Stop or go on fetching from it.")
    ] = None,
    delay: Annotated[
        float | None, typer.Option(min=0, metavar="S", help="Its own delay, for fetch.delay_s.")
    ] = None,
    default_delay: Annotated[bool, typer.Option("--default-delay", help="Go back to fetch.delay_s.")] = False,
) -> None:
    """Pause one host or change its delay. It survives a restart."""
    if default_delay and delay is not None:
        raise UsageError("give --delay or --default-delay, not both")
    if delay is not None and not delay <= CENTURY_S:
        raise UsageError("--delay must be a number of seconds")
    with options.client() as client:
        name = client.call("spelling", text=name, host=True)
        print_fields(
            client.call("host", name=name, paused=pause, delay_s=delay, default_delay=default_delay),
            options.json,
        )


@command("crawlerd exclude '/calendar/'")
def exclude(
    options: Options,
    pattern: Annotated[
        str | None, typer.Argument(metavar="PATTERN", help="A regular expression, searched in the URL.")
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Let its URLs back in.")] = False,
    show: Annotated[bool, typer.Option("--list", help="List the patterns.")] = False,
) -> None:
    """Take matching URLs out of the queue and the index, and keep them out. It survives a restart."""
    if show:
        with options.client() as client:
            print_table((ban for ban in client.call("bans") if not ban["erases"]), ("value",), options.json)
        return
    if not pattern:
        raise UsageError("give a pattern, or --list")
    from crawlerd.cli.jobs import Perform, run_job

    async def job(perform: Perform) -> Any:
        answer = await perform("ban", {"ban": {"kind": "pattern", "value": pattern}, "lifted": undo})
        after = ""
        while after is not None:
            after = await perform("apply_pattern", {"pattern": pattern, "after": after})
        return answer

    print_fields(run_job(options, job), options.json)
