"""Commands that feed the crawl without fetching: import and reparse."""

from pathlib import Path

import click

from crawlerd.cli.app import PATH, Options, command
from crawlerd.cli.jobs import Progress, run_job
from crawlerd.cli.output import print_fields, remark
from crawlerd.model.errors import CrawlerdError, UsageError
from crawlerd.operations import procedures


@command("crawlerd import old-crawl.warc.gz", name="import", changes_crawl=True)
@click.argument(
    "files",
    type=PATH,
    nargs=-1,
    required=True,
    metavar="FILE...",
    help="WARC or ARC files, plain or gzipped, or folders.",
)
def import_archives(options: Options, files: tuple[str, ...]) -> None:
    """Take in the pages of web archives. It makes no request."""
    from crawlerd.operations.archive_import import import_files

    if missing := next((name for name in files if not Path(name).exists()), None):
        raise UsageError(f"{missing}: no such file")
    paths = [path for name in files for path in _archives_in(Path(name))]
    counts = run_job(
        options, lambda call: import_files(call, paths, Progress().show, remark), may_create=True, embeds=True
    )
    print_fields(counts, options.json)
    if counts["damaged_files"]:
        raise CrawlerdError("not everything could be read; all good records before the damage are in")
    if not (counts["imported"] or counts["not_newer"]):
        raise CrawlerdError("the crawl has none of these pages")


def _archives_in(path: Path) -> list[Path]:
    """`bin/nutch warc` writes a folder, which also has Hadoop's `_SUCCESS` and hidden checksums."""
    if not path.is_dir():
        return [path]
    found = sorted(
        file for file in path.rglob("[!._]*") if {".warc", ".arc"} & {*file.suffixes} and file.is_file()
    )
    if not found:
        raise UsageError(f"{path}: the folder has no .warc or .arc file")
    return found


@command("crawlerd reparse", changes_crawl=True)
def reparse(options: Options) -> None:
    """Parse each page's stored content again, after a change of parsers or filters."""
    print_fields(
        run_job(options, lambda call: procedures.reparse(call, Progress().show), embeds=True), options.json
    )
