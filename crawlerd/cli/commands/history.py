"""Commands that show how a page has changed: history and diff."""

import os
import sys

import click

from crawlerd.cli.app import Options, command
from crawlerd.cli.output import fields_of, print_json, print_table, remark
from crawlerd.model.results import PageVersion, Row
from crawlerd.operations.table import GetDiff, GetHistory
from crawlerd.util.logs import printable

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@command("crawlerd history https://example.org/pricing")
@click.argument("url")
@click.option(
    "--limit", type=click.IntRange(min=1), default=100, metavar="N", help="Only the latest N versions."
)
def history(options: Options, url: str, limit: int) -> None:
    """List a page's versions, the oldest first."""
    with options.client() as client:
        found = client.call(GetHistory(url, limit))
    if options.json:
        print_json(found.versions)
    else:
        print_table(
            map(_table_row, found.versions), ("version", "fetched_at", "change", "lines", "page"), False
        )
    if found.earlier:
        remark(found.earlier)


def _table_row(version: PageVersion) -> Row:
    if version.moved_to:
        page = f"moved to {version.moved_to}"
    elif version.change == "removed":
        page = "noindex" if version.status in ("fetched", "notmodified") else version.status
    else:
        page = version.title or "" if version.stored else "(this version is gone)"
    lines = "" if version.lines_added is None else f"+{version.lines_added} -{version.lines_removed}"
    return fields_of(version) | {"lines": lines, "page": page}


@command("crawlerd diff https://example.org/pricing")
@click.argument("url")
@click.option(
    "--from", "old", type=int, metavar="N", help="A version of `history` [default: the one before]."
)
@click.option("--to", "new", type=int, metavar="N", help="A version of `history` [default: the latest].")
def diff(options: Options, url: str, old: int | None, new: int | None) -> None:
    """Show a page's last change, as a unified diff of its Markdown."""
    with options.client() as client:
        found = client.call(GetDiff(url, old, new))
    if options.json:
        print_json([found])
        return
    has_colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    for line in (found.diff or "").split("\n")[:-1]:
        text = printable(line, keep="\t")
        print(click.style(text, fg=_COLOURS.get(line[0])) if has_colour else text)
    if found.moved_to:
        remark(f"the page has moved to {found.moved_to}")
    if found.note:
        remark(found.note)
