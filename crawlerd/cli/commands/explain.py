"""Commands that show how pages are judged: report, explain, linkrank, parsechecker and indexchecker."""

import heapq
from collections.abc import Iterable
from enum import StrEnum

import click

from crawlerd.cli.app import Options, command, one_of
from crawlerd.cli.jobs import Progress, run_job
from crawlerd.cli.output import fields_of, print_fields, print_json, print_table, say
from crawlerd.model.errors import CrawlerdError
from crawlerd.model.results import Row
from crawlerd.operations import procedures
from crawlerd.operations.explain.figures import CHECK_NAMES, command_line, figures_of
from crawlerd.operations.table import Explain, ListRanks


@command("crawlerd explain https://example.org/missing-page")
@click.argument("url")
def explain(options: Options, url: str) -> None:
    """Say what became of a URL, what to do about it, and what each scoring filter makes of it."""
    with options.client() as client:
        found = client.call(Explain(url))
    if options.json:
        print_json([found])
        return
    say(found.url)
    say(found.summary)
    if found.redirects_to:
        say(f"It redirects to {found.redirects_to}")
    if found.duplicate_of:
        say(f"It has the same content as {found.duplicate_of}")
    if found.record and found.record.fetched_at:
        say(f"It was last visited at {found.record.fetched_at}.")
    if found.record and found.record.due_at:
        say(f"It is due at {found.record.due_at}.")
    advice = []
    for step in found.steps:
        advice.append(step.text)
        if step.arguments:
            advice.append(
                f"  {command_line(step, options.source.directory if options.directory_given else None)}"
            )
    marks = {True: "pass", False: "FAIL", None: "?"}
    sections = {
        "What to do": advice,
        "Checks": [
            f"{marks[each.passed]:<5}{CHECK_NAMES[each.check]:<14}{each.detail}" for each in found.checks
        ],
        "Path from a seed": found.path,
    }
    for group in figures_of(found):
        sections[group.title] = [group.meaning, *(f"{figure:<10} {words}" for figure, words in group.rows)]
    for heading, lines in sections.items():
        if lines:
            say()
            say(heading)
        for line in lines:
            say(f"  {line}")


class Measure(StrEnum):
    RANK = "rank"
    INLINKS = "inlinks"
    OUTLINKS = "outlinks"


@command("crawlerd linkrank --hosts --by inlinks", changes_crawl=True)
@click.option("--top", type=click.IntRange(min=1), default=20, metavar="N", help="How many to list.")
@click.option("--by", type=one_of(Measure), default="rank", help="What to sort by.")
@click.option("--hosts", is_flag=True, help="Sum over the pages of each host.")
@click.option(
    "--wait/--no-wait", default=True, help="Wait for ranks to settle. In a busy crawl they may not."
)
def linkrank(options: Options, top: int, by: Measure, hosts: bool, wait: bool) -> None:
    """List the top pages or hosts by LinkRank."""
    if wait:
        run_job(options, lambda call: procedures.settle_ranks(call, Progress().show))
    with options.client() as client:
        rows = map(fields_of, client.pages(ListRanks()))
        best = heapq.nlargest(top, _by_host(rows) if hosts else rows, key=lambda row: row[by])
    if not best and not wait:
        raise CrawlerdError("no ranks have been worked out yet; leave out --no-wait")
    print_table(best, (*Measure, *(("pages", "host") if hosts else ("url",))), options.json)


def _by_host(rows: Iterable[Row]) -> Iterable[Row]:
    from crawlerd.plugins.urls.parts import host_of

    sums: dict[str, Row] = {}
    for row in rows:
        host = host_of(row["url"])
        total = sums.setdefault(host, {"host": host, "pages": 0} | dict.fromkeys(Measure, 0))
        total["pages"] += 1
        for measure in Measure:
            total[measure] += row[measure]
    return sums.values()


@command("crawlerd parsechecker https://example.org/")
@click.argument("url")
def parsechecker(options: Options, url: str) -> None:
    """Fetch one page and show its parse. It stores nothing."""
    from crawlerd.engine.check_page import parse_row

    row = parse_row(options.source, url)
    if options.json:
        print_json([row])
        return
    links = row.pop("outlinks")
    sections = {
        "Headings": "\n".join(row.pop("headings")),
        "Main content": row.pop("text"),
        "Comments": row.pop("comments"),
        "Other text": row.pop("other_text"),
        "Markdown": row.pop("markdown"),
    }
    print_fields(row, as_json=False)
    for heading, text in sections.items():
        if text:
            say()
            say(heading)
            for line in text.expandtabs().split("\n"):
                say(f"  {line}" if line else "")
    say()
    if links:
        print_table(links, ("url", "anchor"), as_json=False)


@command("crawlerd indexchecker https://example.org/")
@click.argument("url")
def indexchecker(options: Options, url: str) -> None:
    """Fetch one page and show its index document, as if it were a seed. It stores nothing."""
    from crawlerd.engine.check_page import document_row

    print_fields(document_row(options.source, url), options.json)


@command("crawlerd report")
@click.option(
    "--limit", type=click.IntRange(min=1), default=50, metavar="N", help="How many problems; JSON has all."
)
def report(options: Options, limit: int) -> None:
    """Say what is searchable and, by host, what was left out, why, and what would change that."""
    from crawlerd.cli.report import print_in_full, read_report

    with options.client() as client:
        whole = read_report(client)
    print_in_full(whole, limit, options.json)
