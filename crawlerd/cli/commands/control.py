"""Commands that steer a crawl: inject, freegen, status, pause, resume, reload and stop."""

from typing import Annotated

import typer

from crawlerd.api.client import Client
from crawlerd.cli.app import Options, command
from crawlerd.cli.commands.hosts import print_hosts
from crawlerd.cli.jobs import run_task
from crawlerd.cli.output import counted, print_fields, print_json, print_table, say, size_text
from crawlerd.model.errors import UsageError
from crawlerd.model.results import Answer, NewState
from crawlerd.operations import procedures
from crawlerd.operations.health import health_of, limit_in_words
from crawlerd.operations.table import GetStatus, Pause, Reload, Resume

SEED_HELP = "A URL, a file of them, a folder of such files, or - for standard input."


@command("crawlerd inject seeds.txt https://example.org/", changes_crawl=True)
def inject(
    options: Options,
    seeds: Annotated[list[str], typer.Argument(metavar="SEED...", help=SEED_HELP)],
    update: Annotated[
        bool, typer.Option("--update", help="Merge each line's values into a known URL.")
    ] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Start a known URL afresh.")] = False,
) -> None:
    """Add seeds to the crawl."""
    from crawlerd.cli.seeding import inject_now

    if update and overwrite:
        raise UsageError("give --update or --overwrite, not both")
    if overwrite:
        inject_now(options, seeds, "overwrite")
    else:
        inject_now(options, seeds, "update" if update else "keep")


@command("crawlerd freegen https://example.org/news/", changes_crawl=True)
def freegen(
    options: Options, seeds: Annotated[list[str], typer.Argument(metavar="SEED...", help=SEED_HELP)]
) -> None:
    """Have these URLs fetched next, whatever their due time. They do not widen the scope."""
    from crawlerd.cli.seeding import inject_now

    inject_now(options, seeds, "freegen")


@command("crawlerd recrawl --host example.org", changes_crawl=True)
def recrawl(
    options: Options,
    urls: Annotated[list[str] | None, typer.Argument(metavar="[URL...]")] = None,
    host: Annotated[
        str | None, typer.Option("--host", metavar="HOST", help="The pages of this very host.")
    ] = None,
    pattern: Annotated[
        str | None, typer.Option(metavar="REGEX", help="The URLs that this is found in.")
    ] = None,
) -> None:
    """Make known pages due now, or all without arguments, and have their robots.txt fetched again."""
    counts = run_task(options, lambda call: procedures.recrawl(call, urls or [], host, pattern))
    if options.json:
        print_json([dict(counts)])
        return
    say(f"{counted(counts['due'], 'URL')} due now; the daemon or the next `crawl` fetches them.")
    if counts["left_out"]:
        say(
            f"{counted(counts['left_out'], 'URL')} left out by the scope, a rule or a budget; `crawlerd explain URL` says why."
        )


@command("crawlerd status --json")
def status(
    options: Options, hosts: Annotated[bool, typer.Option("--hosts", help="A row for each host.")] = False
) -> None:
    """Show the state of the crawl, its counts and its rates."""
    with options.client() as client:
        if hosts:
            print_hosts(client, options.json)
            return
        row = client.call(GetStatus())
    if options.json:
        print_json([row])
        return
    if "limit" in row:
        health = health_of(row)
        row["limit"] = limit_in_words(row)
        if health.troubles:
            row = {"state": row["state"], "health": f"{health.word}: {'; '.join(health.troubles)}"} | row
    row.pop("stalled", None)
    failing = row.pop("failing", None)
    shards = row.pop("shards", None)
    outages = row.pop("outages")
    logins = row.pop("logins", ())
    print_fields(row | {"bytes_per_s": size_text(row["bytes_per_s"])}, as_json=False)
    for login in logins:
        say()
        say(f"Cannot sign in to {login['origin']}: {login['reason']}")
    if failing:
        say()
        say(f"Failing: {counted(row['failing_hosts'], 'host')}.")
        print_table(failing, ("host", "unfetched", "next_try_at", "reason"), as_json=False)
    if outages:
        say()
        say(f"In an outage: {counted(len(outages), 'site')}.")
        print_table(outages, ("origin", "since", "next_look_at", "reason"), as_json=False)
    if shards:
        say()
        print_table(shards, list(shards[0]), as_json=False)


def _done(options: Options, answer: Answer, said: str) -> None:
    if options.json:
        print_json([answer])
    else:
        say(said)


@command("crawlerd pause")
def pause(options: Options) -> None:
    """Start no more requests. The pause outlasts a restart of `run`."""
    _done(options, Client(options.source).call_daemon(Pause()), "paused")


@command("crawlerd resume")
def resume(options: Options) -> None:
    """Go on after a pause."""
    _done(options, Client(options.source).call_daemon(Resume()), "running")


@command("crawlerd reload", changes_crawl=True)
def reload(options: Options) -> None:
    """Have the daemon read its settings again. If they are wrong, it keeps the old ones."""
    if options.source.overrides:
        raise UsageError("reload takes no --set: use `crawlerd config set`, or edit the settings file first")
    _done(options, Client(options.source).call_daemon(Reload()), "reloaded")


@command("crawlerd stop")
def stop(options: Options) -> None:
    """Stop the daemon, and wait until it has let go of the directory."""
    was_running = Client(options.source).stop_daemon()
    _done(options, NewState("stopped"), "stopped" if was_running else "no daemon was running")
