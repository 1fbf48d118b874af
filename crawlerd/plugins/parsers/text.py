"""Plain text, CSV, JSON and scripts. If the text is a list of URLs, one a line, it is a sitemap."""

import csv
import io
import json
import re
from collections import Counter
from contextlib import suppress
from functools import partial
from itertools import pairwise

from w3lib.encoding import html_to_unicode, to_unicode

from crawlerd.model.records import Content, Outlink, Parse
from crawlerd.plugins.loading import Plugin
from crawlerd.plugins.parsers.markdown import as_line, fenced
from crawlerd.plugins.parsers.markdown_page import read_markdown
from crawlerd.plugins.parsers.properties import file_name
from crawlerd.plugins.parsers.tables import one_line, table_of
from crawlerd.util.words import as_typed

_URL_LINE = re.compile(r"^[ \t]*+(https?://\S++)[ \t]*+$", re.M)
_RST_UNDERLINE = re.compile(r"([-=~^\"'`#*+])\1{2,}+")
_JSON_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])++')
_NO_TEXT = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_DECLARED_DELIMITER = re.compile(r'"?sep=([^\w\n" ])"?[,;\t]*\n', re.I)  # Excel reads such a first line.
_SAMPLE_CHARS = 50_000
_MAX_CELLS = 1_000_000  # A larger table would take too much memory, so it stays plain text.
# Those that a type of table may have. Of two that fit as well the first wins, since cells often have commas.
_DELIMITERS = {"text/csv": "\t;,|", "text/tab-separated-values": "\t"}
_TABLE_NAME = re.compile(r"\.[ct]sv(?:\.gz)?$", re.I)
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
        elif content.content_type == "text/plain" and _TABLE_NAME.search(file_name(content)):
            _read_table(source.lstrip("\n"), _DELIMITERS["text/csv"], parse)
        elif text and content.content_type in _CODE_LANGUAGES:
            language = _CODE_LANGUAGES[content.content_type]
            if language in ("json", "javascript"):
                parse.text = _JSON_ESCAPES.sub(_unescaped, text)
            parse.markdown = fenced(as_typed(text), language)
        return parse


def _read_table(source: str, delimiters: str, parse: Parse) -> None:
    """Lines of one cell above the table are its caption. A file with a stray quote stays plain text."""
    # A quote is an ordinary character where only tabs may separate the cells.
    quote = None if delimiters == "\t" else '"'
    if declared := _DECLARED_DELIMITER.match(source):
        delimiters = declared[1]
        source = source[declared.end() :]
    if sum(map(source.count, delimiters + "\n")) > _MAX_CELLS:
        return
    reader = partial(csv.reader, quotechar=quote, skipinitialspace=True)

    def rows_of_one_width(delimiter: str) -> int:
        sample = reader(io.StringIO(source[:_SAMPLE_CHARS]), delimiter=delimiter)
        return max(Counter(len(record) for record in sample if len(record) > 1).values(), default=0)

    with suppress(csv.Error):
        records = reader(io.StringIO(source), delimiter=max(delimiters, key=rows_of_one_width), strict=True)
        rows = [{at: one_line(cell) for at, cell in enumerate(record) if cell.strip()} for record in records]
        header_at = next((at for at, row in enumerate(rows) if row.keys() - {0}), 0)
        caption = [row[0] for row in rows[:header_at] if row]
        table = table_of(rows[header_at:])
        parse.text = "\n".join([*(line.text for line in caption), table.text])
        parse.markdown = "\n\n".join([*(as_line(line.markdown) for line in caption), table.markdown])


def _unescaped(escapes: re.Match[str]) -> str:
    """No search would find a word that has an escape in it or before it."""
    return _NO_TEXT.sub(" ", json.loads(f'"{escapes[0]}"'))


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
