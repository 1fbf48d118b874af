"""All that a crawl has stored, as one WARC file that replay tools can show. It works on a running crawl too.

The records are those of the segments, with two changes. Replay tools pick a capture by its time alone, so the answers
that stand for no content are left out. And they would hand a revisit's 304 to the browser, so its headers are dropped.
"""

import time
from collections.abc import Generator
from contextlib import ExitStack, closing, suppress
from typing import TypeVar

from crawlerd.api.client import Client
from crawlerd.daemon.shards.table import OnShard
from crawlerd.model.errors import CrawlerdError, DamageError
from crawlerd.model.records import Part, Result
from crawlerd.operations.base import Operation
from crawlerd.operations.table import CloseView, FreezeView, OpenView, TouchView
from crawlerd.plugins.protocols.responses import result_of
from crawlerd.store import warc
from crawlerd.store.directory import CrawlDirectory
from crawlerd.store.segments import SegmentInfo, SegmentReader

R = TypeVar("R")
_TOUCH_GAP_S = 10.0
_NO_CONTENT = (Result.RETRY, Result.NOTMODIFIED)


class _View:
    """Keeps compaction from deleting the segments of the crawl, or of one shard, until it is closed."""

    def __init__(self, client: Client, shard: int | None) -> None:
        self._client = client
        self._shard = shard
        self._id = self._call(OpenView())
        self._touched_at = time.monotonic()

    def _call(self, operation: Operation[R]) -> R:
        return self._client.call(operation if self._shard is None else OnShard(self._shard, operation))

    def segments(self) -> list[SegmentInfo]:
        """Of a segment that is being rewritten, only the original counts."""
        originals: dict[str, SegmentInfo] = {}
        for each in sorted(self._call(FreezeView(self._id)), key=lambda each: (len(each.name), each.name)):
            originals.setdefault(each.name.partition("-")[0], SegmentInfo(each.name, 0.0, each.parts))
        return [originals[stamp] for stamp in sorted(originals)]

    def keep_alive(self) -> None:
        if time.monotonic() - self._touched_at > _TOUCH_GAP_S:
            self._touched_at = time.monotonic()
            self._call(TouchView(self._id))

    def close(self) -> None:
        with suppress(CrawlerdError):
            self._call(CloseView(self._id))


def warc_records(client: Client) -> Generator[bytes, None, None]:
    """Each is one gzip member."""
    is_sharded = client.layout() is not None
    for index, folder in enumerate(client.folders()):
        with ExitStack() as opened:
            view = opened.enter_context(closing(_View(client, index if is_sharded else None)))
            reader = opened.enter_context(closing(SegmentReader(CrawlDirectory(folder).segments)))
            try:
                for segment in view.segments():
                    for ref in reader.frames(segment, Part.CONTENT):
                        view.keep_alive()
                        yield _for_replay(reader.raw(Part.CONTENT, ref))
            except DamageError as error:
                raise DamageError(f"{error}; run `crawlerd verify`") from None


def _for_replay(member: bytes) -> bytes:
    """Empty for a record that is left out."""
    fields, response = warc.read_record(member)
    if response is None:
        return member
    if fields["WARC-Type"] == "revisit":
        return warc.without_block(fields) if response.status == 304 else member
    return b"" if response.cut or result_of(response.status) in _NO_CONTENT else member
