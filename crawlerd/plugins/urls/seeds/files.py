"""Seeds from the command line: URLs, files, folders of files and standard input, in flat memory."""

import codecs
import os
import sys
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import aiofiles
from w3lib.encoding import read_bom

from crawlerd.model.errors import UsageError
from crawlerd.model.records import Seed
from crawlerd.plugins.urls.parts import is_address, public_suffixes
from crawlerd.plugins.urls.seeds.lines import MAX_LINE_CHARS, BadLine, SeedLines, with_scheme

_READ_BYTES = 256 * 1024


@dataclass
class SeedBatch:
    source: str = ""  # Empty for URLs given as arguments.
    seeds: list[Seed] = field(default_factory=list)
    line_numbers: list[int] = field(default_factory=list)
    problems: list[tuple[int, BadLine]] = field(default_factory=list)


async def seed_batches(sources: list[Path | str]) -> AsyncIterator[SeedBatch]:
    for source in sources:
        if isinstance(source, str):
            continue
        lines = None
        number = 0
        async for piece in _read_lines(source):
            batch = SeedBatch(str(source))
            lines = lines or SeedLines(piece)
            for line in piece:
                number += 1
                try:
                    if seed := lines.parse(line):
                        batch.seeds.append(seed)
                        batch.line_numbers.append(number)
                        if doubt := lines.doubt(seed):
                            batch.problems.append((number, doubt))
                except BadLine as problem:
                    batch.problems.append((number, problem))
            yield batch
    urls = [Seed(source.encode(errors="replace").decode()) for source in sources if isinstance(source, str)]
    if urls:
        yield SeedBatch("", urls, list(range(len(urls))))


def find_sources(arguments: Iterable[str]) -> list[Path | str]:
    """Each argument as a URL or as files, so that a mistyped one stops the command before it starts."""
    sources: list[Path | str] = []
    for argument in arguments:
        path = Path(argument)
        if argument and os.path.isdir(path):
            files = (file for file in sorted(path.rglob("*")) if file.is_file())
            sources += [f for f in files if not any(p.startswith(".") for p in f.relative_to(path).parts)]
        elif argument == "-" or (argument and os.path.exists(path)):
            sources.append(path)
        elif (url := with_scheme(argument)) and (url == argument or _is_host(argument)):
            sources.append(url)
        else:
            raise UsageError(f"{argument}: no such file or folder, and not a URL like https://example.org/")
    return sources


def _is_host(text: str) -> bool:
    """Tells "example.org" from a file that is missing, such as "seeds.txt"."""
    host = text.partition("/")[0].lower()
    known = ":" in host or host == "localhost" or is_address(host)
    return known or public_suffixes().privatesuffix(host, accept_unknown=False) is not None


async def _read_lines(path: Path) -> AsyncIterator[list[str]]:
    is_stdin = str(path) == "-"
    try:
        async with aiofiles.open(
            sys.stdin.fileno() if is_stdin else path, "rb", closefd=not is_stdin
        ) as file:
            data = await file.read(_READ_BYTES)
            decoder = codecs.getincrementaldecoder(read_bom(data)[0] or "utf-8")("replace")
            rest = ""
            while data:
                text = rest + decoder.decode(data)
                held = "\r" if text.endswith("\r") else ""  # It may be half of a CRLF.
                *lines, rest = text.removesuffix(held).replace("\r\n", "\n").replace("\r", "\n").split("\n")
                rest = rest[: MAX_LINE_CHARS + 1] + held
                data = await file.read(_READ_BYTES)
                if not data:  # A last line without a line end is judged with the others.
                    lines.append(rest + decoder.decode(b"", final=True))
                yield lines
    except OSError as error:
        raise UsageError(f"cannot read seeds from {path}: {error.strerror}") from None
