"""Commands that look after a crawl directory: verify, backup, compact, purge, rebuild and reshard."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Any

import click

from crawlerd.api.client import Client
from crawlerd.cli.app import PATH, Options, command, one_of
from crawlerd.cli.jobs import Progress, run_job, run_task
from crawlerd.cli.output import (
    counted,
    fields_of,
    print_fields,
    print_json,
    print_table,
    remark,
    say,
    size_text,
)
from crawlerd.model.errors import CrawlerdError, UsageError
from crawlerd.model.records import MAX_VERSIONS
from crawlerd.model.results import Row
from crawlerd.operations import procedures
from crawlerd.operations.base import Call, Operation
from crawlerd.operations.table import Compact, GetStatus, ListBans, ListNeeds, Mend, PreviewBan, SetBan, Spell
from crawlerd.plugins.urls.bans import Ban
from crawlerd.store.layout import MAX_SHARDS, layout_of


@command("crawlerd verify")
def verify(options: Options) -> None:
    """Check that the stores are whole and agree. What can be mended is then mended by the next run."""
    report = run_task(options, procedures.verify_and_mend)
    counts = report.counts
    if options.json:
        row = fields_of(report)
        del row["damaged_segments"]
        print_json([row])
    else:
        for problem in report.problems:
            say(": ".join(filter(None, (problem.store, problem.url, problem.problem))))
        for note in report.notes:
            remark(note)
        verdict = "ok" if report.ok else counted(sum(counts.values()), "problem")
        checked = ", ".join(f"{count:,} {name}" for name, count in report.checked.items())
        say(f"{verdict}; checked {checked or 'an empty crawl'}")
    if "crawldb" in counts:
        raise CrawlerdError("the crawldb is at fault; stop the daemon, and run `crawlerd rebuild crawldb`")
    if counts:
        raise CrawlerdError(
            "the daemon, or else the next `crawl` or `run`, now mends this and fetches lost pages again"
        )


@command("crawlerd backup /mnt/backups/crawl-monday")
@click.argument("destination", type=PATH, metavar="DEST", help="A new or empty folder.")
def backup(options: Options, destination: str) -> None:
    """Make a consistent copy of the crawl, which may be running."""
    import asyncio

    from crawlerd.api.backup import back_up

    with options.client() as client:
        size = asyncio.run(back_up(client, Path(destination), options.source.file))
    print_fields({"backup": destination, "bytes": size if options.json else size_text(size)}, options.json)


def _see_through(options: Options, operation: Operation[Any]) -> Row:
    """Starts some housekeeping, and waits for its end. Returns the segments' size before and after."""

    async def job(call: Call) -> Row:
        before, after = await procedures.see_through(call, operation, Progress().show)
        for name, index in (await call(GetStatus()))["index"].items():
            if index["error"]:
                remark(
                    f"the {name} index is not up to date, and keeps any erased page until it is: {index['error']}"
                )
        sizes = {"bytes_before": before, "bytes_after": after}
        return sizes if options.json else {name: size_text(size) for name, size in sizes.items()}

    return run_job(options, job, embeds=isinstance(operation, Mend))


@command("crawlerd compact --keep 3", changes_crawl=True)
@click.option(
    "--keep",
    type=click.IntRange(min=1, max=MAX_VERSIONS),
    metavar="N",
    help="Versions of each page [default: segments.keep_versions, or 1].",
)
def compact(options: Options, keep: int | None) -> None:
    """Rewrite the segments without superseded versions of pages."""
    print_fields(_see_through(options, Compact(keep)), options.json)


def _chosen_ban(client: Client, url: str | None, host: str | None, pattern: str | None) -> Ban:
    if url and not (host or pattern):
        return Ban("url", client.call(Spell(url)))
    if host and not (url or pattern):
        return Ban("host", client.call(Spell(host, host=True)))
    if pattern and not (url or host):
        return Ban("pattern", pattern)
    raise UsageError("give one of a URL, --host and --pattern")


@command("crawlerd purge --host tracker.example.org", changes_crawl=True)
@click.argument("url", required=False)
@click.option("--host", metavar="HOST", help="Every page of this very host.")
@click.option("--pattern", metavar="REGEX", help="Every URL that this is found in.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@click.option("--keep-duplicates", is_flag=True, help="Let other URLs with the same text take their place.")
@click.option("--keep-assets", is_flag=True, help="Leave the images and data that only these pages need.")
@click.option("--undo", is_flag=True, help="Let what was purged be crawled again.")
@click.option("--list", "show", is_flag=True, help="List what has been purged or excluded.")
def purge(
    options: Options,
    url: str | None,
    host: str | None,
    pattern: str | None,
    yes: bool,
    keep_duplicates: bool,
    keep_assets: bool,
    undo: bool,
    show: bool,
) -> None:
    """Erase pages from every store, for good, and keep them from coming back."""
    with options.client() as client:
        if show:
            print_table(client.call(ListBans()), ("kind", "value", "erases"), options.json)
            return
        ban = _chosen_ban(client, url, host, pattern)
        if undo:
            client.call(SetBan(ban, lifted=True))
            print_fields({ban.kind: ban.value, "banned": False}, options.json)
            return
        urls, duplicates = _preview(client, ban, keep_duplicates)
        others = duplicates if keep_assets else duplicates + _preview_assets(client, ban, duplicates)
    if not yes:
        print("Erase them, and never fetch them again? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise CrawlerdError("nothing was erased; --yes goes ahead without asking")
    sizes = _see_through(options, SetBan(Ban(ban.kind, ban.value, erases=True), duplicates=others))
    print_fields({"erased": urls + len(others)} | sizes, options.json)


def _preview(client: Client, ban: Ban, keep_duplicates: bool) -> tuple[int, tuple[str, ...]]:
    """Says what a purge would erase. Returns how many URLs the ban covers, and the duplicates that go with them."""
    urls = stored = 0
    examples: list[str] = []
    duplicates: list[str] = []
    for page in client.slices(PreviewBan(ban)):
        urls += page.urls
        stored += page.stored
        examples = [*examples, *page.examples][:10]
        if not keep_duplicates:
            duplicates += page.duplicates
    remark(f"The {ban.kind} {ban.value} covers {counted(urls, 'known URL')}, {stored:,} with stored content.")
    for url in examples:
        remark(f"  {url}")
    if urls > len(examples):
        remark("  ...")
    if duplicates:
        remark(
            f"The same text is at {counted(len(duplicates), 'other URL')}, to be erased too (see --keep-duplicates)."
        )
    for url in duplicates:
        remark(f"  {url}")
    for folder in (client.directory.set_aside, *client.directory.path.glob("shards-*/*/set-aside")):
        if folder.exists():
            remark(f"{folder} may hold them too, and goes as a whole.")
    return urls, tuple(duplicates)


def _preview_assets(client: Client, ban: Ban, duplicates: tuple[str, ...]) -> tuple[str, ...]:
    """Says which assets would go with the purged pages, and returns them."""
    from crawlerd.operations.purged_assets import assets_to_purge  # It loads the stores, which is slow.

    assets = assets_to_purge(lambda of_assets: client.slices(ListNeeds(ban, duplicates, of_assets)))
    if assets:
        remark(f"No other page needs {counted(len(assets), 'asset')}, to be erased too (see --keep-assets).")
    for url in assets:
        remark(f"  {url}")
    return tuple(assets)


class Rebuilt(StrEnum):
    CRAWLDB = "crawldb"
    LINKDB = "linkdb"
    INDEX = "index"


@command("crawlerd rebuild index", changes_crawl=True)
@click.argument("what", type=one_of(Rebuilt))
@click.option("--salvage", is_flag=True, help="For the crawldb of shards: go on though some are old or lost.")
def rebuild(options: Options, what: Rebuilt, salvage: bool) -> None:
    """Make the linkdb or the index again; or, with no daemon running, the crawldb from the segments alone."""
    if salvage and (what is not Rebuilt.CRAWLDB or not layout_of(options.source.directory)):
        raise UsageError("--salvage is for `rebuild crawldb` of a sharded crawl")
    row: dict[str, Any] = {"rebuilt": what.value}
    if what is Rebuilt.CRAWLDB:
        from crawlerd.daemon.shards.rebuild import rebuild_shards
        from crawlerd.maintenance.rebuild import rebuild_crawldb
        from crawlerd.plugins.setup import context_for

        context = context_for(options.source.load(), options.source.directory)
        show = Progress().show
        layout = layout_of(context.directory)
        row |= rebuild_shards(context, layout, salvage, show) if layout else rebuild_crawldb(context, show)
    _see_through(options, Mend(linkdb=what is Rebuilt.LINKDB, index=what is Rebuilt.INDEX))
    print_fields(row, options.json)


@command("crawlerd reshard 4", changes_crawl=True)
@click.argument("shards", type=click.IntRange(min=1, max=MAX_SHARDS), metavar="N", help="1 for none.")
def reshard(options: Options, shards: int) -> None:
    """Split or merge a crawl that is not running into N shards."""
    from crawlerd.daemon.shards import reshard as resharding
    from crawlerd.plugins.setup import context_for

    row = resharding.reshard(
        context_for(options.source.load(), options.source.directory), shards, Progress().show
    )
    _see_through(options, Mend())  # Builds the linkdbs and the indexes.
    print_fields(row, options.json)
