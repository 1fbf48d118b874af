"""Commands that read a crawl: search, readdb, readlinkdb and readseg."""

import base64
import heapq
import sys
from difflib import get_close_matches
from itertools import takewhile

import click

from crawlerd.api.search_notes import notes_on
from crawlerd.cli.app import Options, command, one_of
from crawlerd.cli.output import cell, fields_of, print_fields, print_json, print_table, remark, say, size_text
from crawlerd.model.errors import CrawlerdError, UsageError
from crawlerd.model.records import Part, Status
from crawlerd.model.results import Hit, Row, SegmentSummary
from crawlerd.operations.table import GetPart, GetRecord, ListInlinks, ListRecords, ListSegments, Search
from crawlerd.util.logs import printable

# `--sections` is left out, since many commands have a `--section` that people search for.
_SEARCH_OPTIONS = ("limit", "exact", "dir", "config", "set", "json", "help")


class _SearchCommand(click.Command):
    """A pasted command has options of its own, so only a near miss of one of ours is a mistake."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        for word in takewhile(lambda word: word != "--", args):
            name = word[2:].partition("=")[0]
            is_unknown = word.startswith("--") and name not in _SEARCH_OPTIONS and not ctx.resilient_parsing
            if is_unknown and get_close_matches(name, _SEARCH_OPTIONS, cutoff=0.75):
                raise UsageError(f"no such option: {word} (to search for it, put `--` before the query)")
        return super().parse_args(ctx, args)


# Unknown options are words to exclude, as in `search loop -asyncio`; so -h cannot mean help.
@command(
    """crawlerd search '"event loop" -windows host:docs.python.org'""",
    cls=_SearchCommand,
    context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]},
)
@click.argument("query", nargs=-1, required=True, help='Words, "phrases", OR, -word, host:NAME.')
@click.option("--limit", type=click.IntRange(min=1), default=10, metavar="N", help="How many hits.")
@click.option("--exact", is_flag=True, help="Find only pages with every word, as typed.")
@click.option("--sections", is_flag=True, help="Show each hit's whole section, as Markdown.")
def search(options: Options, query: tuple[str, ...], limit: int, exact: bool, sections: bool) -> None:
    """Search the crawled pages."""
    show_search(options, " ".join(query), limit, exact, sections)


def show_search(
    options: Options, query: str, limit: int, exact: bool = False, sections: bool = False
) -> None:
    with options.client() as client:
        results = client.call(Search(query, limit, exact=exact, sections=sections))
    for note in notes_on(results, " (--exact searches as typed)"):
        remark(note)
    if options.json:
        print_json(results.hits)
        return
    for number, hit in enumerate(results.hits, 1):
        say(f"{number}. {hit.title or hit.url}  ({cell(hit.score)})")
        say(f"   {hit.link}")
        if hit.headings:
            say(f"   {' > '.join(hit.headings)}")
        if hit.markdown is None:
            print(f"   {_highlighted(hit)}")
        else:
            for line in ["", *hit.markdown.split("\n"), ""]:
                say(f"   {line.expandtabs()}".rstrip())
    sys.stdout.flush()
    remark(f"{len(results.hits)} of {results.total:,} hits" if results.total else "no hits")


def _highlighted(hit: Hit) -> str:
    text = hit.snippet
    if not sys.stdout.isatty():
        return printable(text)
    shown = ""
    at = 0
    for start, end in hit.highlights:
        shown += f"{printable(text[at:start])}\033[1m{printable(text[start:end])}\033[0m"
        at = end
    return shown + printable(text[at:])


@command("crawlerd readdb --status gone")
@click.argument("url", required=False, help="Show just this record, in full.")
@click.option("--status", type=one_of(Status), help="Only records with this status.")
@click.option("--top", type=click.IntRange(min=1), metavar="N", help="Only the N with the highest scores.")
def readdb(options: Options, url: str | None, status: Status | None, top: int | None) -> None:
    """List the crawldb's records."""
    with options.client() as client:
        if url is not None:
            row = client.call(GetRecord(url))
            if row is None:
                raise CrawlerdError(f"{url} is not in the crawl")
            print_fields(row, options.json)
            return
        rows = client.pages(ListRecords(status=status), release=not top)
        listed = heapq.nlargest(top, rows, key=lambda row: row.score) if top else rows
        print_table(listed, ("status", "score", "depth", "url", "reason"), options.json)


@command("crawlerd readlinkdb https://example.org/about")
@click.argument("url")
def readlinkdb(options: Options, url: str) -> None:
    """List the links to a URL, with their anchor text."""
    with options.client() as client:
        print_table(client.pages(ListInlinks(url), release=True), ("from", "anchor"), options.json)


@command("crawlerd readseg --url https://example.org/ --part parse_text")
@click.option("--url", metavar="URL", help="Print this page's latest record.")
@click.option("--part", type=one_of(Part), help="Which part [default: parse_text].")
def readseg(options: Options, url: str | None, part: Part | None) -> None:
    """List the segments, or print one part of one page."""
    if part and not url:
        raise UsageError("--part needs --url")
    with options.client() as client:
        if url:
            part = part or Part.PARSE_TEXT
            _print_part(client.call(GetPart(url, part)), part, options.json)
        else:
            _print_segments(client.call(ListSegments()), options.json)


def _print_segments(segments: list[SegmentSummary], as_json: bool) -> None:
    if as_json:
        print_json(segments)
        return
    columns = ["name", "opened_at", "visits", "bytes"]
    if any(segment.shard is not None for segment in segments):
        columns.insert(0, "shard")
    print_table((fields_of(each) | {"bytes": size_text(each.bytes)} for each in segments), columns, False)


def _print_part(row: Row, part: Part, as_json: bool) -> None:
    if as_json or part not in (Part.CONTENT, Part.PARSE_TEXT):
        print_json([row])
    elif part is Part.PARSE_TEXT:
        _print_text(row["text"])
    elif sys.stdout.isatty():
        _print_text(base64.b64decode(row["base64"]).decode(errors="replace"))
    else:
        sys.stdout.buffer.write(base64.b64decode(row["base64"]))


def _print_text(text: str) -> None:
    print(printable(text.replace("\r\n", "\n"), keep="\n\t"))
