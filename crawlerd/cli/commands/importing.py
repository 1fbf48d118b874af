"""Commands that feed the crawl without fetching: import and reparse."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crawlerd.cli.app import Options, command
from crawlerd.cli.output import print_fields, remark
from crawlerd.errors import CrawlerdError, DamageError, UsageError

if TYPE_CHECKING:
    from crawlerd.admin.archives import Capture

_BATCH_BYTES = 4 << 20
_BATCH_RECORDS = 500
_MAX_BODY_BYTES = 18 << 20  # With the rest of its batch, in base64, it must fit in a request.


@command("crawlerd import old-crawl.warc.gz", name="import")
def import_archives(
    options: Options,
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="WARC or ARC, plain or gzipped.")],
) -> None:
    """Take in the pages of web archives. It makes no request."""
    import asyncio

    import msgspec

    from crawlerd.cli.jobs import Perform, Progress, run_job

    if missing := next((name for name in files if not Path(name).exists() or Path(name).is_dir()), None):
        raise UsageError(f"{missing}: no such file")
    counts = Counter(dict.fromkeys(("imported", "not_newer", "no_page", "refused", "damaged_files"), 0))

    async def job(perform: Perform) -> None:
        limit, progress = min((await perform("settings", {}))["fetch.max_bytes"], _MAX_BODY_BYTES), Progress()
        for name in files:
            batches = _batches(Path(name), limit, counts)
            while batch := await asyncio.to_thread(next, batches, None):
                counts.update(await perform("ingest", {"captures": msgspec.to_builtins(batch)}))
                progress.show(f"{name}: {counts['imported']:,} imported so far")

    run_job(options, job, may_create=True)
    print_fields(counts, options.json)
    if counts["damaged_files"]:
        raise CrawlerdError("not everything could be read; all good records before the damage are in")


def _batches(path: Path, max_bytes: int, counts: Counter[str]) -> Iterator[list["Capture"]]:
    from crawlerd.admin.archives import read_archive

    batch, size = [], 0
    try:
        for capture in read_archive(path, max_bytes):
            batch.append(capture)
            size += len(capture.response.body) + 2 * len(capture.response.head)
            if size >= _BATCH_BYTES or len(batch) >= _BATCH_RECORDS:
                yield batch
                batch, size = [], 0
    except DamageError as error:
        counts["damaged_files"] += 1
        remark(str(error))
    if batch:
        yield batch


@command("crawlerd reparse")
def reparse(options: Options) -> None:
    """Parse each page's stored content again, after a change of parsers or filters."""
    from crawlerd.cli.jobs import Perform, Progress, run_job

    counts = Counter(dict.fromkeys(("changed", "unchanged", "failed"), 0))

    async def job(perform: Perform) -> None:
        after, progress = "", Progress()
        while after is not None:
            answer = await perform("reparse", {"after": after})
            counts.update(answer["counts"])
            after = answer["after"]
            progress.show(f"{counts.total():,} pages so far")

    run_job(options, job)
    print_fields(counts, options.json)
