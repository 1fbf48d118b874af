"""Reading a crawl from Python."""

import os
from collections.abc import ItemsView, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from crawlerd.model import Inlink, Part, Status
from crawlerd.operations.client import Client
from crawlerd.protocols.coding import MAX_DECODED_BYTES, CodingError, decode
from crawlerd.settings_file import SettingsSource
from crawlerd.store.directory import CrawlDirectory
from crawlerd.store.segments import SegmentInfo, SegmentReader


class _Row(Struct, frozen=True):
    def __getitem__(self, name: str) -> Any:
        """`row["url"]` is `row.url`, as in the JSON of the commands."""
        if name not in self.__struct_fields__:
            raise KeyError(name)
        return getattr(self, name)


class Record(_Row, frozen=True):
    url: str
    status: Status
    score: float
    depth: int
    http_status: int | None
    reason: str | None
    retries: int
    fetched_at: str | None
    due_at: str | None
    interval_s: float | None
    signature: str | None
    metadata: dict[str, str]
    rank: float | None = None


class Hit(_Row, frozen=True):
    url: str
    title: str
    snippet: str
    score: float


class StoredResponse(_Row, frozen=True):
    http_status: int
    headers: dict[str, str]
    body: bytes  # Without content coding, unless that is damaged. Empty for a revisit.
    revisit: bool


class CrawlDbView(Mapping[str, Record]):
    def __init__(self, client: Client) -> None:
        self._client = client

    def __getitem__(self, url: str) -> Record:
        row = self._client.call("record", url=url) if isinstance(url, str) else None
        if row is None:
            raise KeyError(url)
        return msgspec.convert(row, Record)

    def __len__(self) -> int:
        return int(self._client.call("status")["urls"])

    def __iter__(self) -> Iterator[str]:
        return (row["url"] for row in self._client.pages("records"))

    def items(self) -> ItemsView[str, Record]:
        client = self._client

        class Paged(ItemsView[str, Record]):
            def __iter__(self) -> Iterator[tuple[str, Record]]:
                return ((row["url"], msgspec.convert(row, Record)) for row in client.pages("records"))

        return Paged(self)


class LinkDbView:
    def __init__(self, client: Client) -> None:
        self._client = client

    def inlinks(self, url: str) -> list[Inlink]:
        return msgspec.convert(list(self._client.pages("inlinks", url=url)), list[Inlink])


class Segment:
    """Each part is an iterator of (URL, value), over what was committed when it was listed."""

    def __init__(self, root: Path, info: SegmentInfo) -> None:
        self.name = info.name
        self._root, self._info = root, info

    def __repr__(self) -> str:
        return f"Segment({self.name!r})"

    @property
    def content(self) -> Iterator[tuple[str, StoredResponse]]:
        with closing(SegmentReader(self._root)) as reader:
            for ref in reader.frames(self._info, Part.CONTENT):
                fields, response = reader.record(ref)
                if response is not None:
                    try:
                        body = decode(
                            response.body,
                            response.headers.get("content-encoding", ""),
                            MAX_DECODED_BYTES,
                            False,
                        )
                    except CodingError:
                        body = response.body
                    revisit = fields["WARC-Type"] == "revisit"
                    yield (
                        fields["WARC-Target-URI"],
                        StoredResponse(response.status, response.headers, body, revisit),
                    )

    @property
    def crawl_generate(self) -> Iterator[tuple[str, dict[str, Any]]]:
        return self._lines(Part.CRAWL_GENERATE)

    @property
    def crawl_fetch(self) -> Iterator[tuple[str, dict[str, Any]]]:
        return self._lines(Part.CRAWL_FETCH)

    @property
    def crawl_parse(self) -> Iterator[tuple[str, dict[str, Any]]]:
        return self._lines(Part.CRAWL_PARSE)

    @property
    def parse_data(self) -> Iterator[tuple[str, dict[str, Any]]]:
        return self._lines(Part.PARSE_DATA)

    @property
    def parse_text(self) -> Iterator[tuple[str, str]]:
        return ((url, line["text"]) for url, line in self._lines(Part.PARSE_TEXT))

    def _lines(self, part: Part) -> Iterator[tuple[str, dict[str, Any]]]:
        with closing(SegmentReader(self._root)) as reader:
            for ref in reader.frames(self._info, part):
                for line in reader.lines(part, ref):
                    yield line["url"], line


class Crawl:
    def __init__(self, client: Client) -> None:
        self._client = client
        self.crawldb = CrawlDbView(client)
        self.linkdb = LinkDbView(client)

    @property
    def segments(self) -> list[Segment]:
        rows, folders = self._client.call("segments"), self._client.folders()
        return [
            Segment(
                CrawlDirectory(folders[row.get("shard", 0)]).segments,
                SegmentInfo(row["name"], 0.0, row["parts"]),
            )
            for row in rows
        ]

    def search(self, query: str, limit: int = 10) -> list[Hit]:
        return msgspec.convert(self._client.call("search", query=query, limit=limit)["hits"], list[Hit])

    def status(self) -> dict[str, Any]:
        return dict(self._client.call("status"))

    def close(self) -> None:
        self._client.close()

    def __enter__(self) -> "Crawl":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def open_crawl(path: str | os.PathLike[str] = "crawl") -> Crawl:
    """Open a crawl directory for reading, beside its daemon if it has one.

    If it has none, the directory stays locked until the crawl is closed.
    """
    crawl = Crawl(Client(SettingsSource(Path(path).absolute())))
    crawl.status()
    return crawl
