"""Commands that steer a crawl: inject, freegen, status, pause, resume, reload and stop."""

from pathlib import Path

import click

from crawlerd.api.client import Client
from crawlerd.cli.app import PATH, Options, command
from crawlerd.cli.commands.hosts import print_hosts
from crawlerd.cli.jobs import run_task
from crawlerd.cli.output import counted, print_fields, print_json, print_table, say, size_text
from crawlerd.features.webhooks import status as webhooks
from crawlerd.model.errors import UsageError
from crawlerd.model.results import Answer, NewState, Row, Step
from crawlerd.operations import procedures
from crawlerd.operations.explain.figures import command_line
from crawlerd.operations.health import (
    RESUME,
    health_of,
    limit_in_words,
    progress_in_words,
    step_for,
)
from crawlerd.operations.table import GetStatus, Pause, Reload, Resume

SEED_HELP = "A URL, a file of them, a folder of such files, or - for standard input."
_SHOWN_HOSTS = 20
_SAID_IN_WORDS = (
    *("stalled", "finished", "time_left_s", "slowest_host", "held_up", "untried_urls", "failing_urls"),
    *("failing", "paused", "paused_by_hand", "outages", "logins", "shards", "webhooks"),
)


@command("crawlerd inject seeds.txt https://example.org/", changes_crawl=True)
@click.argument("seeds", type=PATH, nargs=-1, required=True, metavar="SEED...", help=SEED_HELP)
@click.option("--update", is_flag=True, help="Merge each line's values into a known URL.")
@click.option("--overwrite", is_flag=True, help="Start a known URL afresh.")
def inject(options: Options, seeds: tuple[str, ...], update: bool, overwrite: bool) -> None:
    """Add seeds to the crawl."""
    from crawlerd.cli.seeding import inject_now

    if update and overwrite:
        raise UsageError("give --update or --overwrite, not both")
    if overwrite:
        inject_now(options, list(seeds), "overwrite")
    else:
        inject_now(options, list(seeds), "update" if update else "keep")


@command("crawlerd freegen https://example.org/news/", changes_crawl=True)
@click.argument("seeds", type=PATH, nargs=-1, required=True, metavar="SEED...", help=SEED_HELP)
def freegen(options: Options, seeds: tuple[str, ...]) -> None:
    """Have these URLs fetched next, whatever their due time. They do not widen the scope."""
    from crawlerd.cli.seeding import inject_now

    inject_now(options, list(seeds), "freegen")


@command("crawlerd recrawl --host example.org", changes_crawl=True)
@click.argument("urls", nargs=-1, metavar="[URL...]")
@click.option("--host", metavar="HOST", help="The pages of this very host.")
@click.option("--pattern", metavar="REGEX", help="The URLs that this is found in.")
@click.option("--failing", is_flag=True, help="Only those that have failed, or whose server has.")
def recrawl(
    options: Options, urls: tuple[str, ...], host: str | None, pattern: str | None, failing: bool
) -> None:
    """Make known pages due now, or all without arguments, and have their robots.txt fetched again."""
    counts = run_task(options, lambda call: procedures.recrawl(call, list(urls), host, pattern, failing))
    if options.json:
        print_json([dict(counts)])
        return
    say(f"{counted(counts['due'], 'URL')} due now; the daemon or the next `crawl` fetches them.")
    if counts["left_out"]:
        say(
            f"{counted(counts['left_out'], 'URL')} left out by the scope, a rule or a budget; `crawlerd explain URL` says why."
        )


@command("crawlerd status --json")
@click.option("--hosts", is_flag=True, help="A row for each host.")
def status(options: Options, hosts: bool) -> None:
    """Show the state of the crawl, its counts and its rates."""
    with options.client() as client:
        if hosts:
            print_hosts(client, options.json)
            return
        row = client.call(GetStatus())
    if options.json:
        print_json([row])
        return
    health = health_of(row)
    head = {"state": row["state"]}
    if health.troubles or health.word != row["state"]:
        head["health"] = f"{health.word}: {'; '.join(health.troubles)}".removesuffix(": ")
    head["progress"] = progress_in_words(row)
    if "limit" in row:
        row["limit"] = limit_in_words(row)
    shards = row.get("shards")
    fields = {name: value for name, value in row.items() if name not in _SAID_IN_WORDS}
    print_fields(head | fields | {"bytes_per_s": size_text(row["bytes_per_s"])}, as_json=False)
    _print_hosts_in_trouble(row, options.source.directory)
    for webhook in row.get("webhooks", ()):
        say()
        say(webhooks.in_words(webhook))
    if shards:
        say()
        print_table(shards, list(shards[0]), as_json=False)


def _print_hosts_in_trouble(status: Row, directory: Path) -> None:
    def tell(text: str, step: Step) -> None:
        say()
        say(text)
        say(f"  {step.text} {command_line(step, directory.absolute())}")

    if status.get("paused_by_hand"):
        tell("The whole crawl is paused.", RESUME)
    is_running = status["state"] == "running"
    for row in status["failing"][:_SHOWN_HOSTS]:
        will_try = is_running and row["next_try_at"] and not row["paused"]
        next_try = f" The next try is at {row['next_try_at']}." if will_try else ""
        tell(f"{row['host']} is failing: {row['reason']}.{next_try}", step_for(row["kind"], row["host"]))
    for login in status.get("logins", ()):
        say()
        say(f"Cannot sign in to {login['origin']}: {login['reason']}")
    for row in status["outages"][:_SHOWN_HOSTS]:
        text = f"In an outage since {row['since']}: {row['origin']}: {row['reason']}."
        next_look = f" The next look is at {row['next_look_at']}." if is_running else ""
        tell(text + next_look, step_for("failing", row["host"]))
    for row in status["paused"][:_SHOWN_HOSTS]:
        tell(
            f"{row['host']} is paused, with {counted(row['due'], 'URL')} due.",
            step_for("paused", row["host"]),
        )
    if max(status["failing_hosts"], status["paused_hosts"], len(status["outages"])) > _SHOWN_HOSTS:
        say()
        say("`crawlerd status --hosts` lists every host, and --json more outages.")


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
