"""Sending the responses in web archives to a crawl, a batch at a time."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from crawlerd.maintenance.archives import Capture, read_archive
from crawlerd.model.errors import DamageError
from crawlerd.operations.base import Call
from crawlerd.operations.table import GetSettings, Ingest

_BATCH_BYTES = 4 << 20
_BATCH_RECORDS = 500
_MAX_BODY_BYTES = 18 << 20  # A body must fit in one request, in base64, with the rest of its batch.
_SKIPPED_AS = {
    "not_newer": "are no newer than what the crawl has",
    "no_page": "are errors, revisits or empty, or have an impossible date",
    "refused": "have URLs that are refused (`crawlerd explain URL` says why)",
}


async def import_files(
    call: Call, paths: list[Path], show: Callable[[str], None], report: Callable[[str], None]
) -> Counter[str]:
    """Returns the counts. A damaged file is reported, and the records before the damage are imported.

    An import that takes nothing reports why.
    """
    counts = Counter(imported=0, not_newer=0, no_page=0, refused=0, damaged_files=0)
    skipped = Counter[str]()
    max_bytes = min((await call(GetSettings()))["fetch.max_bytes"], _MAX_BODY_BYTES)

    def good_captures(path: Path) -> Iterator[Capture]:
        try:
            yield from read_archive(path, max_bytes, skipped)
        except DamageError as error:
            counts["damaged_files"] += 1
            report(str(error))

    for path in paths:
        captures = good_captures(path)
        while batch := await asyncio.to_thread(_next_batch, captures):
            counts.update(await call(Ingest([(each.url, each.at, each.response) for each in batch])))
            show(f"{path}: {counts['imported']:,} imported so far")
    if not counts["imported"]:
        report(f"Nothing was imported: {_why_nothing(counts, skipped)}.")
    return counts


def _why_nothing(counts: Counter[str], skipped: Counter[str]) -> str:
    reasons = [f"{counts[name]:,} {words}" for name, words in _SKIPPED_AS.items() if counts[name]]
    if reasons:
        return f"of the records, {'; '.join(reasons)}"
    if skipped:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in skipped.most_common(10))
        return f"no record is the response or resource of a web page (found: {kinds})"
    return "no record was found"


def _next_batch(captures: Iterator[Capture]) -> list[Capture]:
    batch = []
    size = 0
    for capture in captures:
        batch.append(capture)
        size += capture.response.memory_bytes
        if size >= _BATCH_BYTES or len(batch) >= _BATCH_RECORDS:
            break
    return batch
