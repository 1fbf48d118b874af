"""All that a crawl has stored, as one WARC file that replay tools can show. It works on a running crawl too.

The records are those of the segments, with two changes. Replay tools pick a capture by its time alone, so the answers
that stand for no content are left out. And they would hand a revisit's 304 to the browser, so its headers are dropped.
"""

from collections.abc import Generator
from contextlib import closing

from crawlerd.api.client import Client
from crawlerd.api.views import open_views
from crawlerd.model.errors import DamageError
from crawlerd.model.records import Part, Result
from crawlerd.model.results import SegmentSummary
from crawlerd.operations.table import FreezeView
from crawlerd.plugins.protocols.responses import result_of
from crawlerd.store import warc
from crawlerd.store.segments import SegmentInfo, SegmentReader

_NO_CONTENT = (Result.RETRY, Result.NOTMODIFIED)


def warc_records(client: Client) -> Generator[bytes, None, None]:
    """Each is one gzip member."""
    for view in open_views(client):
        with closing(view), closing(SegmentReader(view.directory.segments)) as reader:
            try:
                for segment in _originals(view.call(FreezeView(view.id))):
                    for ref in reader.frames(segment, Part.CONTENT):
                        view.keep_alive()
                        yield _for_replay(reader.raw(Part.CONTENT, ref))
            except DamageError as error:
                raise DamageError(f"{error}; run `crawlerd verify`") from None


def _originals(segments: list[SegmentSummary]) -> list[SegmentInfo]:
    """Of a segment that is being rewritten, only the original counts."""
    originals: dict[str, SegmentInfo] = {}
    for each in sorted(segments, key=lambda each: (len(each.name), each.name)):
        originals.setdefault(each.name.partition("-")[0], SegmentInfo(each.name, 0.0, each.parts))
    return [originals[stamp] for stamp in sorted(originals)]


def _for_replay(member: bytes) -> bytes:
    """Empty for a record that is left out."""
    fields, response = warc.read_record(member)
    if response is None:
        return member
    if fields["WARC-Type"] == "revisit":
        return warc.without_block(fields) if response.status == 304 else member
    return b"" if response.cut or result_of(response.status) in _NO_CONTENT else member
