"""The linkdb: who links to a URL, and with what words. It can always be made again from the rest.

o SOURCE                              Edges: what the keys below hold for this page
i TARGET 00 01 CRC(4) ANCHOR 00 SOURCE    an inlink; the CRC makes the first few anchors a fair sample
i TARGET 00 00 SOURCE                 an alias: SOURCE redirects to TARGET or duplicates it, so its anchors count there
r ...                                 LinkRank: see ranks.py
m                                     Progress, written in the same batch as the edges

A shard has the inlinks of its own URLs alone, and so has `o` keys for other shards' pages that link to them.
"""

import zlib
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import msgspec
from msgspec import Struct

from crawlerd.model.records import Inlink, Outlink
from crawlerd.plugins.urls.parts import host_of, origin_of
from crawlerd.store.level import Level, rows_from
from crawlerd.util.anchors import describes_target

MAX_ANCHORS = 48
_MAX_ALIASES = 32


class Edges(Struct, array_like=True, omit_defaults=True, gc=False):
    """What one page contributes to the linkdb."""

    version: str = ""  # The page's parse digest.
    outlinks: list[Outlink] = []
    merged_into: str = ""  # The URL that this one is an alias of.
    anchors: list[Inlink] = []  # Only for an alias on another shard: the anchors of the links to that alias.


class Progress(Struct):
    crawl_id: str = ""
    seq: int = 0  # The feed is applied up to here.
    # While the linkdb is refilled from the crawldb, the last URL done; else None.
    walk_after: str | None = None


_encode = msgspec.msgpack.Encoder().encode
decode_edges = msgspec.msgpack.Decoder(Edges).decode


def anchor_prefix(link: Outlink) -> bytes:
    anchor = link.anchor.encode()
    return b"i%s\0\1%s%s\0" % (link.url.encode(), zlib.crc32(anchor).to_bytes(4), anchor)


def inlink_key(target: str, inlink: Inlink) -> bytes:
    return anchor_prefix(Outlink(target, inlink.anchor)) + inlink.source.encode()


def _alias_key(target: str, source: str) -> bytes:
    return b"i%s\0\0%s" % (target.encode(), source.encode())


def _inlink(rest: bytes) -> Inlink:
    """Decode the part of an inlink's key that follows `TARGET 00`."""
    anchor, _, source = rest[5:].partition(b"\0")
    return Inlink(source.decode(), anchor.decode())


class LinkDb:
    """The linkdb as last written. Any thread may read it; only a `LinkBatch` or a `RankGraph` writes it."""

    def __init__(self, level: Level) -> None:
        self.level = level

    def progress(self) -> Progress:
        value = self.level.get(b"m", verify_checksums=True)
        return Progress() if value is None else msgspec.msgpack.decode(value, type=Progress)

    def edges(self, source: str) -> Edges:
        value = self.level.get(b"o" + source.encode(), verify_checksums=True)
        return Edges() if value is None else decode_edges(value)

    def has_edges(self, source: str, rows: Any) -> bool:
        """`rows` is from `keys()`. A `get` that finds nothing would set off compactions: see `level.seek_value`."""
        key = b"o" + source.encode()
        rows.seek(key)
        return bool(next(rows, b"") == key)

    def inlinks(self, url: str, after: Inlink | None = None) -> Iterator[Inlink]:
        prefix = b"i%s\0\1" % url.encode()
        start = anchor_prefix(Outlink(url, after.anchor)) + after.source.encode() + b"\0" if after else prefix
        return (_inlink(key[len(prefix) - 1 :]) for key, _ in rows_from(self.level, start, prefix))

    def targets_from(self, start: str) -> Iterator[str]:
        """In order, the URLs that any page links to, whether they are in the crawl or not."""
        with self.level.raw_iterator(verify_checksums=True) as rows:
            rows.seek(b"i" + start.encode().replace(b"\0", b"\1"))  # A URL's own keys go on with 00.
            while rows.valid() and (key := rows.key()).startswith(b"i"):
                target = key[1 : key.index(0)]
                yield target.decode()
                rows.seek(b"i%s\1" % target)

    def sources(self, after: str, limit: int) -> list[str]:
        """The next pages that have edges."""
        with self.keys(start=b"o%s\0" % after.encode(), stop=b"p") as rows:
            return [key[1:].decode() for key in islice(rows, limit)]

    def targets(self, after: str, wants_host: Callable[[str], bool]) -> Iterator[str]:
        """The URLs after this one that have inlinks, in order. An unwanted origin costs one seek."""
        with self.keys(stop=b"j") as rows:
            rows.seek(b"i%s\1" % after.encode())
            while key := next(rows, b""):
                url = key[1 : key.index(0)].decode()
                if wants_host(host_of(url)):
                    yield url
                    rows.seek(b"i%s\1" % url.encode())
                else:
                    rows.seek(max(b"i%s/\xff" % origin_of(url).encode(), b"i%s\1" % url.encode()))

    def keys(self, **bounds: bytes) -> Any:
        return self.level.iterator(include_value=False, verify_checksums=True, **bounds)

    def anchors(
        self, url: str, rows: Any, is_hidden: Callable[[str], bool] = lambda url: False
    ) -> list[Inlink]:
        """One inlink for each distinct anchor that describes a URL or one of its aliases, up to `MAX_ANCHORS`.

        It seeks past an anchor that repeats, so a million links with the same words cost no more than two.
        `rows` is from `keys()`, and can serve many calls. Sources and aliases that are hidden do not count.
        """
        found: dict[str, Inlink] = {}
        names = [url]
        for name in names:
            prefix = b"i%s\0" % name.encode()
            rows.seek(prefix)
            last_anchor = None
            while len(found) < MAX_ANCHORS and (key := next(rows, b"")).startswith(prefix):
                rest = key[len(prefix) :]
                if rest[0] == 0:
                    if len(names) > _MAX_ALIASES:
                        rows.seek(prefix + b"\1")
                    elif (alias := rest[1:].decode()) not in names and not is_hidden(alias):
                        names.append(alias)
                    continue
                inlink = _inlink(rest)
                if is_hidden(inlink.source):
                    continue
                if inlink.anchor == last_anchor:
                    rows.seek(key[: key.rindex(0)] + b"\1")
                elif describes_target(inlink.anchor):
                    found.setdefault(inlink.anchor, inlink)
                last_anchor = inlink.anchor
        return list(found.values())


class LinkBatch:
    """Changes to the linkdb that are written together, and synced. Only the update thread may make one."""

    def __init__(self, linkdb: LinkDb, holds: Callable[[str], bool] = lambda url: True) -> None:
        self._holds = holds
        self.batch = linkdb.level.write_batch(transaction=True, sync=True)

    def replace(self, source: str, old: Edges, new: Edges) -> tuple[list[Outlink], list[Outlink]]:
        """Returns the links that were added, and those removed."""
        batch = self.batch
        name = source.encode()
        added = new.outlinks
        removed: list[Outlink] = []
        if old.outlinks:
            before, after = set(old.outlinks), set(new.outlinks)
            added = [link for link in new.outlinks if link not in before]
            removed = [link for link in old.outlinks if link not in after]
        added = [link for link in added if self._holds(link.url)]
        removed = [link for link in removed if self._holds(link.url)]
        for inlink in old.anchors:
            batch.delete(inlink_key(source, inlink))
        for inlink in new.anchors:
            batch.put(inlink_key(source, inlink), b"")
        for link in removed:
            batch.delete(anchor_prefix(link) + name)
        for link in added:
            batch.put(anchor_prefix(link) + name, b"")
        if old.merged_into:
            batch.delete(_alias_key(old.merged_into, source))
        if new.merged_into and self._holds(new.merged_into):
            batch.put(_alias_key(new.merged_into, source), b"")
        if new == Edges():
            batch.delete(b"o" + name)
        else:
            batch.put(b"o" + name, _encode(new))
        return added, removed

    def write(self, progress: Progress) -> None:
        self.batch.put(b"m", _encode(progress))
        self.batch.write()
