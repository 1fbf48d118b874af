"""What a command's job costs with the libraries alone. Arguments: a function's name, a crawl directory, and a word.

Each function imports its own libraries, because start-up is part of the cost.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def start(directory: Path) -> None:
    """Only the interpreter and the library that reads a command line."""
    import click  # noqa: F401


def fetch(directory: Path, url: str) -> None:
    import asyncio

    import aiohttp

    async def get() -> bytes:
        async with aiohttp.request("GET", url) as response:
            return await response.read()

    html_markdown(asyncio.run(get()))


def serve_mcp(directory: Path) -> None:
    """A server whose one tool does nothing."""
    from mcp.server import MCPServer

    def echo(text: str) -> str:
        return text

    server = MCPServer("bare")
    server.add_tool(echo)
    server.run()


def searcher(directory: Path) -> Any:
    """A function that gives the ten best hits for a query, with no snippets."""
    import tantivy

    index = tantivy.Index.open(str(directory / "indexes"))
    words = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple()).filter(tantivy.Filter.lowercase())
    index.register_tokenizer("words", words.build())
    reader = index.searcher()

    def hits(query: str) -> list[Any]:
        found = reader.search(index.parse_query(query, ["title", "content"]), 10)
        return [reader.doc(address) for _, address in found.hits]

    return hits


def search(directory: Path, query: str) -> None:
    searcher(directory)(query)


def rows(directory: Path, part: str) -> Iterator[dict[str, Any]]:
    import io

    import msgspec
    import zstandard

    for path in directory.glob(f"segments/*/{part}/*.zst"):
        with zstandard.open(path) as file:
            yield from map(msgspec.json.decode, io.BufferedReader(file))


def export(directory: Path, part: str) -> None:
    import msgspec

    sys.stdout.buffer.writelines(map(msgspec.json.encode, rows(directory, part)))


def bodies(directory: Path) -> Iterator[bytes]:
    from warcio import ArchiveIterator

    for path in directory.glob("segments/*/content/*.gz"):
        with path.open("rb") as file:
            for record in ArchiveIterator(file):
                yield record.content_stream().read()


def unpack(directory: Path) -> None:
    for _ in bodies(directory):
        pass


def read(directory: Path) -> None:
    """Every part of every segment."""
    unpack(directory)
    for _ in rows(directory, "*"):
        pass


def html_markdown(body: bytes) -> str:
    import turbohtml

    return turbohtml.parse(body.decode(errors="replace"), positions=False).to_markdown()


def index(directory: Path, source: str) -> None:
    """Index the stored texts; or, if `source` is "content", the stored bodies' Markdown."""
    import tempfile

    import tantivy

    if source == "content":
        texts = map(html_markdown, bodies(directory))
    else:
        texts = (row["text"] for row in rows(directory, source))
    schema = tantivy.SchemaBuilder().add_text_field("text").build()
    with tempfile.TemporaryDirectory() as folder:
        writer = tantivy.Index(schema, folder).writer(num_threads=1)
        for text in texts:
            writer.add_document(tantivy.Document(text=text))
        writer.commit()
        writer.wait_merging_threads()


def inject(directory: Path, file_name: str) -> None:
    import tempfile

    import ada_url

    try:
        import plyvel
    except ImportError:
        import plyvel_next as plyvel

    with tempfile.TemporaryDirectory() as folder, plyvel.DB(folder, create_if_missing=True) as database:
        batch = database.write_batch(sync=True)
        for url in Path(file_name).read_text().split():
            key = ada_url.normalize_url(url).encode()
            if database.get(key) is None:
                batch.put(key, b"")
        batch.write()


def copy(directory: Path) -> None:
    import os
    import shutil
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(directory, folder, dirs_exist_ok=True)
        os.sync()


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
