"""Reading a crawl's report, and printing it in full or in the short form with which `crawl` ends."""

from msgspec.structs import replace

from crawlerd.api.client import Client
from crawlerd.cli.output import counted, fields_of, print_json, say
from crawlerd.model.results import Lack, Report
from crawlerd.operations.explain.figures import command_line
from crawlerd.operations.health import step_for
from crawlerd.operations.report import added_up
from crawlerd.operations.table import GetReport

_SHOWN_BRIEFLY = 5
# Such a page may hide the links to a whole site. These kinds are shown first.
_DEAD_ENDS = ("login", "needs_javascript", "not_rendered", "nofollow")


def read_report(client: Client) -> Report:
    """The advice for a failing or paused host ends with the command for that host."""

    def with_command(lack: Lack) -> Lack:
        step = step_for(lack.kind, lack.host)
        if not step.arguments:
            return lack
        command = command_line(step, client.directory.path.absolute())
        return replace(lack, advice=f"{lack.advice} {step.text} {command}")

    whole = added_up(list(client.slices(GetReport())))
    return replace(whole, problems=list(map(with_command, whole.problems)))


def print_briefly(whole: Report) -> None:
    say(f"Searchable: {counted(whole.searchable, 'page')}.")
    problems = [lack for lack in whole.problems if lack.kind in _DEAD_ENDS]
    problems += [lack for lack in whole.problems if lack.kind not in _DEAD_ENDS]
    for lack in problems[:_SHOWN_BRIEFLY]:
        say(f"  {lack.count:>5,} {lack.kind} on {lack.host}: {lack.advice}")
    if problems:
        say("`crawlerd report` has the whole list, with examples.")


def print_in_full(whole: Report, limit: int, as_json: bool) -> None:
    if as_json:
        problems = [fields_of(lack) for lack in whole.problems]
        print_json([{"urls": whole.urls, "searchable": whole.searchable, "problems": problems}])
        return
    say(f"Searchable: {counted(whole.searchable, 'page')}, of {counted(whole.urls, 'URL')}.")
    by_host: dict[str, list[Lack]] = {}
    for lack in whole.problems[:limit]:
        by_host.setdefault(lack.host, []).append(lack)
    for host, lacks in by_host.items():
        say()
        say(host)
        for lack in lacks:
            say(f"  {lack.count:>6,} {lack.kind}: {lack.advice}")
            for page in lack.pages:
                say(f"         {page.url}  ({counted(page.unknown_urls, 'URL')}, such as {page.example})")
            if not lack.pages:
                say(f"         {lack.example}" + (f"  ({lack.reason})" if lack.reason else ""))
    if len(whole.problems) > limit:
        say()
        say(f"And {len(whole.problems) - limit:,} smaller problems; --limit shows more.")
