"""The least that storing and indexing pages can cost with crawlerd's libraries. Not a crawler.

Arguments: a file of URLs, and a folder for the output. One process for each core fetches, parses,
compresses and indexes its share, into files of its own. There is no frontier, crawldb, linkdb,
scoring, robots.txt or search for the main content, and nothing is committed until the end.
"""

import asyncio
import multiprocessing
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import aiohttp
import tantivy
import turbohtml
import uvloop
from isal import igzip

_CONNECTIONS = 8
_HEAP_BYTES = 48_000_000


class Sink:
    def __init__(self, folder: Path, archive: BinaryIO) -> None:
        schema = tantivy.SchemaBuilder()
        schema.add_text_field("url", stored=True, tokenizer_name="raw")
        schema.add_text_field("title")
        schema.add_text_field("text")
        self._writer = tantivy.Index(schema.build(), str(folder)).writer(_HEAP_BYTES, num_threads=1)
        self._archive = archive

    def add(self, url: str, body: bytes) -> None:
        self._archive.write(igzip.compress(body, compresslevel=1))
        tree = turbohtml.parse(body.decode(errors="replace"), positions=False)
        for link in tree.iter_elements("a"):
            link.attr("href")  # A crawler has to read the links, though here they lead nowhere.
        title = next((element.text for element in tree.iter_elements("title")), "")
        for element in list(tree.iter_elements(("script", "style"))):
            element.extract()
        self._writer.add_document(tantivy.Document(url=url, title=title, text=tree.text))

    def commit(self) -> None:
        self._writer.commit()
        self._archive.flush()
        os.fsync(self._archive.fileno())


async def fetch(session: aiohttp.ClientSession, urls: Iterator[str], sink: Sink) -> None:
    for url in urls:
        async with session.get(url, allow_redirects=False, raise_for_status=True) as response:
            sink.add(url, await response.read())


async def fetch_all(urls: Iterator[str], sink: Sink) -> None:
    async with (
        aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as session,
        asyncio.TaskGroup() as tasks,
    ):
        for _ in range(_CONNECTIONS):
            tasks.create_task(fetch(session, urls, sink))


def work(urls: list[str], folder: Path) -> None:
    folder.mkdir(parents=True)
    with (folder / "pages.gz").open("wb") as archive:
        sink = Sink(folder, archive)
        uvloop.run(fetch_all(iter(urls), sink))
        sink.commit()


def main(url_file: Path, folder: Path) -> int:
    urls, cores = url_file.read_text().split(), len(os.sched_getaffinity(0))
    fork = multiprocessing.get_context("fork")
    others = [fork.Process(target=work, args=(urls[n::cores], folder / str(n))) for n in range(1, cores)]
    for process in others:
        process.start()
    work(urls[::cores], folder / "0")
    for process in others:
        process.join()
    return int(any(process.exitcode for process in others))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
