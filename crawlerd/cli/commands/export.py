"""The command that writes a crawl out for other systems: export."""

import csv
import io
import json
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from enum import StrEnum
from pathlib import Path
from typing import Any

import click
import msgspec

from crawlerd.api.client import Client
from crawlerd.cli.app import Options, command, one_of
from crawlerd.cli.output import remark
from crawlerd.model.errors import UsageError
from crawlerd.model.records import Status
from crawlerd.model.results import Row
from crawlerd.operations.table import ExportLinks, ExportPages, ExportPurged, GetExportCursor, Spell
from crawlerd.util.logs import printable, printable_json

# Where a spreadsheet would see a formula: at a cell's start, which in some locales is after any ";" or newline.
# The pattern starts with that separator, so that the search for it is quick.
_FORMULA = re.compile(r"[;\n](?=(?:[^\S\n]|[\ufeff\"])*+[-=+@＝＋－＠])")


class Exported(StrEnum):
    PAGES = "pages"
    LINKS = "links"
    BROKEN = "broken"
    WARC = "warc"


class Format(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"


_COLUMNS = {
    Exported.PAGES: (
        *("url", "deleted", "status", "http_status", "reason", "fetched_at", "modified_at"),
        *("content_type", "signature", "metadata", "title", "text"),
        *("language", "description", "author", "published_at", "fields", "comments", "is_list"),
    ),
    Exported.LINKS: ("from", "to", "anchor"),
    Exported.BROKEN: ("from", "to", "anchor", "status", "http_status", "reason", "redirected_to"),
}


@command("crawlerd export --cursor-file sync.cursor > changes.jsonl")
@click.argument("what", type=one_of(Exported), default="pages")
@click.option("--format", "form", type=one_of(Format), default="jsonl")
@click.option("--host", multiple=True, metavar="HOST", help="Only pages of this very host; may be repeated.")
@click.option(
    "--status",
    multiple=True,
    type=one_of(Status),
    metavar="S",
    help="Only URLs with this status; may be repeated.",
)
@click.option("--since", metavar="CURSOR", help="Only changes and deletions since that export.")
@click.option(
    "--cursor-file",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Take --since from this file, and save the next cursor in it.",
)
@click.option("--no-text", is_flag=True, help="Leave out the pages' text and comments.")
@click.option("--markdown", is_flag=True, help="Add each page's main content as Markdown.")
@click.option("--sections", is_flag=True, help="Add each page's Markdown in sections, with links to them.")
@click.option("--diff", is_flag=True, help="Add how each page's Markdown has changed since the cursor.")
@click.option("--no-lists", is_flag=True, help="Treat archives, contents pages and other lists as deleted.")
def export(
    options: Options,
    what: Exported,
    form: Format,
    host: tuple[str, ...],
    status: tuple[Status, ...],
    since: str | None,
    cursor_file: Path | None,
    no_text: bool,
    markdown: bool,
    sections: bool,
    diff: bool,
    no_lists: bool,
) -> None:
    """Write out pages, the link graph or broken links, as JSON Lines or CSV; or all responses, as WARC."""
    if options.json and form is Format.CSV:
        raise UsageError("give --json or --format csv, not both")
    page_options = (status, since is not None, cursor_file, no_text, markdown, sections, diff, no_lists)
    if what is not Exported.PAGES and any(page_options):
        raise UsageError(
            "--status, --since, --cursor-file, --no-text, --markdown, --sections, --diff and --no-lists "
            "go only with pages"
        )
    if what is Exported.WARC:
        if options.json or form is not Format.JSONL or host:
            raise UsageError("--json, --format and --host do not go with warc")
        _write_warc(options)
        return
    if diff and since is None and not cursor_file:
        raise UsageError("--diff needs --since or --cursor-file")
    if cursor_file:
        if since is not None:
            raise UsageError("give --since or --cursor-file, not both")
        since = _read_cursor(cursor_file)
    columns = [name for name in _COLUMNS[what] if not (no_text and name in ("text", "comments"))]
    if markdown:
        columns.append("markdown")
    if sections:
        columns.append("sections")
    if diff:
        columns += ["diff", "earlier_version"]
    with options.client() as client:
        hosts = tuple(client.call(Spell(name, host=True)) for name in host)
        if what is not Exported.PAGES:
            links = client.pages(ExportLinks(hosts, broken=what is Exported.BROKEN), release=True)
            _write(links, columns, form)
            return
        cursor = client.call(GetExportCursor(since))
        wanted = ExportPages(
            since,
            hosts,
            status,
            not no_text,
            markdown=markdown,
            sections=sections,
            lists=not no_lists,
            diff=diff,
        )
        _write(_pages(client, wanted), columns, form)
        # This is refused if the crawldb was replaced meanwhile.
        at_end = client.call(GetExportCursor(cursor))
    from crawlerd.operations.cursors import cursor_after_export  # It loads LevelDB, which few commands need.

    cursor = cursor_after_export(cursor, at_end)
    if cursor_file:
        _save_cursor(cursor_file, cursor)
    remark(f"cursor: {cursor}")


def _write_warc(options: Options) -> None:
    from crawlerd.api.warc_export import warc_records  # Other commands need not load the stores.

    if sys.stdout.isatty():
        raise UsageError("a WARC file is binary; run `crawlerd export warc > site.warc.gz`")
    with options.client() as client, closing(warc_records(client)) as records:
        sys.stdout.buffer.writelines(records)
    sys.stdout.buffer.flush()


def _pages(client: Client, wanted: ExportPages) -> Iterator[Row]:
    if wanted.since is not None and not wanted.statuses:
        yield from client.pages(ExportPurged(wanted.since, wanted.hosts), release=True)
    yield from client.pages(wanted, release=True)


def _write(rows: Iterable[Row], columns: Sequence[str], form: Format) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # Whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    if form is Format.JSONL:
        for row in rows:
            line = msgspec.json.encode({name: row.get(name) for name in columns})
            spaced = msgspec.json.format(line, indent=0)  # As the other commands print JSON.
            sys.stdout.buffer.write(printable_json(spaced) + b"\n")
    else:
        writer = csv.writer(sys.stdout)
        writer.writerow(columns)
        writer.writerows([csv_cell(row.get(name)) for name in columns] for row in rows)
    sys.stdout.flush()


def csv_cell(value: Any) -> str:
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value)
    text = printable(text.replace("\r\n", "\n").replace("\t", " "), keep="\n")
    return _FORMULA.sub(r"\g<0>'", f"\n{text}")[1:]


def _read_cursor(path: Path) -> str | None:
    if not os.access(path.resolve().parent, os.W_OK) or (path.exists() and not path.is_file()):
        raise UsageError(f"--cursor-file: cannot write a file at {path}")
    if not path.exists():
        return None
    return path.read_text(errors="replace").strip() or None


def _save_cursor(path: Path, cursor: str) -> None:
    """Syncs the exported rows first, so that a power cut cannot keep the cursor and lose them."""
    if stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode):
        os.fsync(sys.stdout.fileno())
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    with draft.open("w") as file:
        print(cursor, file=file, flush=True)
        os.fsync(file.fileno())
    draft.replace(path)
