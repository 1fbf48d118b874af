"""Plain text, CSV, JSON and scripts. If the text is a list of URLs, one a line, it is a sitemap."""

import csv
import io
import json
import re
from contextlib import suppress
from itertools import pairwise

from w3lib.encoding import html_to_unicode, to_unicode

from crawlerd.model.records import Content, Outlink, Parse
from crawlerd.plugins.loading import Plugin
from crawlerd.plugins.parsers.markdown import fenced
from crawlerd.plugins.parsers.markdown_page import read_markdown
from crawlerd.plugins.parsers.tables import one_line, table_of
from crawlerd.util.words import as_typed

_URL_LINE = re.compile(r"^[ \t]*+(https?://\S++)[ \t]*+$", re.M)
_RST_UNDERLINE = re.compile(r"([-=~^\"'`#*+])\1{2,}+")
_JSON_ESCAPES = re.compile(r"\\\\|(?:\\u(?!00[0-7])[0-9a-fA-F]{4})+")
_MAX_CELLS = 1_000_000  # A larger table would take too much memory, so it stays plain text.
_DELIMITERS = {"text/csv": ",;\t|", "text/tab-separated-values": "\t"}  # Those that a type of table may have.
_CODE_LANGUAGES = {
    "application/json": "json",
    "application/x-ndjson": "json",
    "text/javascript": "javascript",
    "application/javascript": "javascript",
    "application/x-javascript": "javascript",
    "application/x-sh": "sh",
    "application/x-shellscript": "sh",
    "text/x-sh": "sh",
    "text/x-python": "python",
    "application/x-perl": "perl",
    "application/x-ruby": "ruby",
    "application/sql": "sql",
    "application/x-sql": "sql",
    "application/toml": "toml",
    "application/yaml": "yaml",
    "application/x-yaml": "yaml",
    "text/yaml": "yaml",
}


class TextParser(Plugin):
    content_types = (
        "text/plain",
        "text/markdown",
        "text/x-rst",
        "text/prs.fallenstein.rst",
        *_DELIMITERS,
        *_CODE_LANGUAGES,
    )

    def parse(self, content: Content) -> Parse:
        source = _decoded(content).replace("\r\n", "\n").replace("\r", "\n")
        text = source.strip()
        if urls := _listed_urls(text):
            return Parse(outlinks=[Outlink(url) for url in urls], noindex=True, kind="sitemap")
        if content.content_type == "text/markdown":
            return read_markdown(text, content.url)
        parse = Parse(text=text)
        if content.content_type.endswith("rst"):
            parse.headings = _rst_headings(text.split("\n"))
            parse.title = next(iter(parse.headings), "")
        elif content.content_type in _DELIMITERS:
            _read_table(source.lstrip("\n"), _DELIMITERS[content.content_type], parse)
        elif text and content.content_type in _CODE_LANGUAGES:
            language = _CODE_LANGUAGES[content.content_type]
            if language == "json":
                parse.text = _JSON_ESCAPES.sub(_unescaped, text)
            parse.markdown = fenced(as_typed(parse.text), language)
        return parse


def _read_table(source: str, delimiters: str, parse: Parse) -> None:
    """The delimiter is the one that gives the first row most cells. A file with a stray quote stays plain text."""

    def width(delimiter: str) -> int:
        return len(next(csv.reader([source.partition("\n")[0]], delimiter=delimiter)))

    if sum(map(source.count, delimiters + "\n")) > _MAX_CELLS:
        return
    # A quote is an ordinary character where only tabs may separate the cells.
    quote = None if delimiters == "\t" else '"'
    with suppress(csv.Error):
        records = csv.reader(
            io.StringIO(source), delimiter=max(delimiters, key=width), quotechar=quote, strict=True
        )
        rows = [{at: one_line(cell) for at, cell in enumerate(record) if cell.strip()} for record in records]
        parse.text, parse.markdown = table_of(rows)


def _unescaped(escapes: re.Match[str]) -> str:
    """Many programs write all letters outside of ASCII as escapes, which no search would find."""
    characters = json.loads(f'"{escapes[0]}"')
    return str(characters) if characters.isprintable() and not characters.isascii() else escapes[0]


def _listed_urls(text: str) -> list[str]:
    """Empty unless the text is a sitemap. One of its lines may be bad, or one in ten, but most must be URLs."""
    urls = _URL_LINE.findall(text) if "://" in text else []
    if not urls:
        return []
    bad_lines = len([line for line in text.split("\n") if line.strip()]) - len(urls)
    return urls if bad_lines < len(urls) and bad_lines <= max(1, len(urls) // 9) else []


def _decoded(content: Content) -> str:
    """By the byte order mark, the header or the bytes. Tags are hidden from the choice: text only quotes them."""
    without_tags = content.body.replace(b"<", b"=")
    encoding, _ = html_to_unicode(content.headers.get("content-type"), without_tags, url=content.url)
    return to_unicode(content.body, encoding).removeprefix("\ufeff")


def _rst_headings(lines: list[str]) -> list[str]:
    return [
        title.strip()
        for title, line in pairwise(lines)
        if _RST_UNDERLINE.fullmatch(line.rstrip()) and 0 < len(title.strip()) <= len(line)
    ]
