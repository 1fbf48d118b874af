"""Segments: append-only files that hold everything fetched.

A part is a run of frames: gzip members of WARC for `content`, zstd frames of JSON Lines for the
others. Only the bytes below the lengths that the crawldb has committed count.
"""

import calendar
import errno
import io
import logging
import os
import shutil
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import zstandard
from isal import isal_zlib
from msgspec import Struct

from crawlerd.model.errors import DamageError
from crawlerd.model.records import Page, Parse, Part, Ref
from crawlerd.plugins.protocols.base import Response
from crawlerd.plugins.protocols.coding import IsalError
from crawlerd.store import warc
from crawlerd.store.directory import CrawlDirectory, make_private_folder, sync_directory

log = logging.getLogger(__name__)
_MAX_OPEN_FILES = 32
_READ_BYTES = 16 * 1024
_GZIP_WBITS = 31
_GZIP_MAGIC = b"\x1f\x8b\x08"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_CODEC_ERRORS = (
    zstandard.ZstdError,
    IsalError,
    msgspec.DecodeError,
    MemoryError,
    ValueError,
    KeyError,
    IndexError,
)


class SegmentInfo(Struct):
    """What the crawldb knows of a segment. `lengths` has the committed bytes of each part."""

    name: str
    opened_at: float
    lengths: dict[Part, int] = {}
    visits: int = 0
    closed: bool = False

    @property
    def size(self) -> int:
        return sum(self.lengths.values())


class ParseText(Struct, omit_defaults=True):
    """The long parts of a `Parse`. They are stored apart, since most readers want only the links."""

    url: str
    text: str
    other_text: str = ""
    headings: list[str] = []
    word_parts: list[str] = []
    other_word_parts: list[str] = []
    comments: str = ""
    markdown: str = ""
    targets: list[tuple[int, str]] = []
    other_unlinked_text: str | None = None
    defined_names: list[str] = []


class _Codecs(threading.local):
    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1, write_checksum=True).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


_codecs = _Codecs()
_encode_lines = msgspec.json.Encoder().encode_lines
_decode_parse = msgspec.json.Decoder(Parse).decode
_decode_text = msgspec.json.Decoder(ParseText).decode


def frame(lines: Iterable[Any]) -> bytes:
    return _codecs.compress(_encode_lines(lines))


def text_of(parse: Parse) -> ParseText:
    return ParseText(*[getattr(parse, name) for name in ParseText.__struct_fields__])


def drop_text(parse: Parse) -> None:
    _set_text(parse, ParseText(parse.url, ""))


def restore_text(parse: Parse, parse_text_frame: bytes) -> None:
    _set_text(parse, _decode_text(_codecs.decompress(parse_text_frame)))


def _set_text(parse: Parse, texts: ParseText) -> None:
    for name in ParseText.__struct_fields__:
        if name != "url":
            setattr(parse, name, getattr(texts, name))


def part_path(root: Path, segment: str, part: Part) -> Path:
    return root / segment / part / ("part-00000.warc.gz" if part is Part.CONTENT else "part-00000.jsonl.zst")


class SegmentReader:
    """Reads frames, and owns the files that it has opened. Each thread needs a reader of its own.

    Whatever cannot be read back whole raises DamageError.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self._files: OrderedDict[tuple[str, Part], int] = OrderedDict()

    def raw(self, part: Part, ref: Ref) -> bytes:
        key = ref.segment, part
        try:
            if key not in self._files:
                self._files[key] = os.open(part_path(self.root, *key), os.O_RDONLY)
                if len(self._files) > _MAX_OPEN_FILES:
                    os.close(self._files.popitem(last=False)[1])
            return os.pread(self._files[key], ref.length, ref.offset)
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.EIO):
                raise
            raise _damage(part, ref, error.strerror) from None

    def parse_data(self, page: Page) -> Parse:
        try:
            return _decode_parse(_codecs.decompress(self.raw(Part.PARSE_DATA, page.parse_data)))
        except _CODEC_ERRORS as error:
            raise _damage(Part.PARSE_DATA, page.parse_data, error) from None

    def parse(self, page: Page) -> Parse:
        """The whole parse, with its texts."""
        parse = self.parse_data(page)
        try:
            restore_text(parse, self.raw(Part.PARSE_TEXT, page.parse_text))
            return parse
        except _CODEC_ERRORS as error:
            raise _damage(Part.PARSE_TEXT, page.parse_text, error) from None

    def record(self, ref: Ref) -> tuple[dict[str, str], Response | None]:
        try:
            return warc.read_record(self.raw(Part.CONTENT, ref))
        except _CODEC_ERRORS as error:
            raise _damage(Part.CONTENT, ref, error) from None

    def response(self, ref: Ref) -> Response:
        _, response = self.record(ref)
        if response is None:
            raise _damage(Part.CONTENT, ref, "not a response")
        return response

    def checked(self, part: Part, ref: Ref) -> bytes:
        """A frame as it is stored, once it has passed its checksum."""
        data = self.raw(part, ref)
        try:
            if part is Part.CONTENT:
                warc.inflated(data)
            else:
                _codecs.decompress(data)
        except _CODEC_ERRORS as error:
            raise _damage(part, ref, error) from None
        return data

    def forget(self, segment: str) -> None:
        for key in [key for key in self._files if key[0] == segment]:
            os.close(self._files.pop(key))

    def lines(self, part: Part, ref: Ref, kind: Any = Any) -> list[Any]:
        try:
            return msgspec.json.Decoder(kind).decode_lines(_codecs.decompress(self.raw(part, ref)))
        except _CODEC_ERRORS as error:
            raise _damage(part, ref, error) from None

    def frames(
        self,
        segment: SegmentInfo,
        part: Part,
        start: int = 0,
        on_damage: Callable[[DamageError], None] | None = None,
    ) -> Iterator[Ref]:
        """Where each committed frame of a part lies. Each has passed its checksum.

        Damage raises, unless `on_damage` is given. That is called once for each damaged stretch, and the
        frames beyond the stretch are still yielded.
        """
        end = segment.lengths.get(part, 0)
        in_damage = False
        while start < end:
            try:
                ref = self._frame_at(part, Ref(segment.name, start, end - start))
            except DamageError as error:
                if on_damage is None:
                    raise
                if not in_damage:
                    on_damage(error)
                in_damage = True
                start = self._next_magic(part, Ref(segment.name, start + 1, end - start - 1))
            else:
                yield ref
                in_damage = False
                start += ref.length

    def _frame_at(self, part: Part, rest: Ref) -> Ref:
        stream: Any = (
            isal_zlib.decompressobj(_GZIP_WBITS)
            if part is Part.CONTENT
            else zstandard.ZstdDecompressor().decompressobj()
        )
        read = 0
        try:
            while not stream.eof:
                data = self.raw(
                    part, Ref(rest.segment, rest.offset + read, min(_READ_BYTES, rest.length - read))
                )
                if not data:
                    raise ValueError("it ends in the middle of a frame")
                stream.decompress(data)
                read += len(data)
        except _CODEC_ERRORS as error:
            raise _damage(part, rest, error) from None
        return Ref(rest.segment, rest.offset, read - len(stream.unused_data))

    def _next_magic(self, part: Part, rest: Ref) -> int:
        """The first offset in `rest` where a frame may begin, or else the end of `rest`."""
        magic = _GZIP_MAGIC if part is Part.CONTENT else _ZSTD_MAGIC
        end = rest.offset + rest.length
        with suppress(DamageError):
            for at in range(rest.offset, end, _READ_BYTES):
                if (found := self.raw(part, Ref(rest.segment, at, _READ_BYTES + 3)).find(magic)) >= 0:
                    return at + found
        return end

    def close(self) -> None:
        while self._files:
            os.close(self._files.popitem()[1])


def _damage(part: Part, ref: Ref, problem: object) -> DamageError:
    return DamageError(
        f"segment {ref.segment} is damaged in {part} at byte {ref.offset}: {problem}", ref.segment
    )


class SegmentWriter:
    """Appends to one segment, and owns its files. Only the update thread may call it.

    Nothing is durable before `sync`.
    """

    def __init__(self, root: Path, info: SegmentInfo) -> None:
        self.info = info
        self._root = root
        self._files: dict[Part, io.FileIO] = {}
        self._pending: dict[Part, list[bytes]] = {part: [] for part in Part}
        self._unsynced: set[Part] = set()
        if not info.lengths:
            info.lengths = dict.fromkeys(Part, 0)
            self.append(
                Part.CONTENT, warc.info_record(info.opened_at, part_path(root, "", Part.CONTENT).name)
            )
            for part in list(Part)[1:]:  # zstd's tools take an empty file for a damaged one.
                self.append(part, frame([]))

    def append(self, part: Part, data: bytes) -> Ref:
        ref = Ref(self.info.name, self.info.lengths[part], len(data))
        self.info.lengths[part] += len(data)
        self._pending[part].append(data)
        return ref

    def has_pending(self) -> bool:
        return any(self._pending.values())

    def is_pending(self, ref: Ref) -> bool:
        """Whether a frame of `parse_data` is still only in memory."""
        written = self.info.lengths[Part.PARSE_DATA] - sum(map(len, self._pending[Part.PARSE_DATA]))
        return ref.segment == self.info.name and ref.offset >= written

    def flush(self) -> None:
        if not self._files:
            self._open()
        for part, pieces in self._pending.items():
            data = memoryview(b"".join(pieces))
            pieces.clear()
            while data:
                self._unsynced.add(part)
                data = data[self._files[part].write(data) :]

    def sync(self) -> None:
        self.flush()
        while self._unsynced:
            os.fdatasync(self._files[self._unsynced.pop()].fileno())

    def _open(self) -> None:
        make_private_folder(self._root)
        for part in Part:
            path = part_path(self._root, self.info.name, part)
            path.parent.mkdir(parents=True, exist_ok=True)
            self._files[part] = io.FileIO(path, "a")
            sync_directory(path.parent)
        for folder in (self._root / self.info.name, self._root, self._root.parent):
            sync_directory(folder)

    def close(self) -> None:
        while self._files:
            self._files.popitem()[1].close()


def new_name(now: float, taken: Iterable[str]) -> str:
    """A UTC timestamp, later than every other segment's even if the clock has gone back."""
    name = time.strftime("%Y%m%d%H%M%S", time.gmtime(now))
    latest = max(taken, default="")[:14]
    if name > latest:
        return name
    return new_name(calendar.timegm(time.strptime(latest, "%Y%m%d%H%M%S")) + 1, ())


def is_whole(root: Path, info: SegmentInfo) -> bool:
    paths = {part: part_path(root, info.name, part) for part in Part}
    return all(path.exists() and path.stat().st_size == info.lengths[part] for part, path in paths.items())


def set_aside_uncommitted(directory: CrawlDirectory, committed: dict[str, SegmentInfo]) -> None:
    """Move the bytes that a crash left past the committed lengths, and unknown segments, to `set-aside/`."""
    aside = directory.set_aside / f"{time.strftime('%Y%m%d%H%M%S', time.gmtime())}-{os.urandom(3).hex()}"
    moved = 0
    for folder in sorted(directory.segments.glob("*")):
        info = committed.get(folder.name)
        if folder.name.endswith(".discarded"):
            shutil.rmtree(folder)
            continue
        if info is None:
            make_private_folder(directory.set_aside)
            aside.mkdir(exist_ok=True)
            moved += sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
            folder.rename(aside / folder.name)
            continue
        for part, length in info.lengths.items():
            path = part_path(directory.segments, info.name, part)
            if path.exists() and (extra := path.stat().st_size - length) > 0:
                make_private_folder(directory.set_aside)
                _move_tail(path, length, part_path(aside, info.name, part))
                moved += extra
    if moved:
        log.info("moved %d uncommitted bytes of segments to %s", moved, aside)


def _move_tail(path: Path, length: int, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with path.open("r+b") as source, target.open("wb") as copy:
        source.seek(length)
        shutil.copyfileobj(source, copy)
        copy.flush()
        os.fsync(copy.fileno())
        for folder in target.parents[:5]:
            sync_directory(folder)
        source.truncate(length)
        os.fsync(source.fileno())
