"""Plain text. If it is a list of URLs, one a line, it is a sitemap."""

import re
from itertools import pairwise

from w3lib.encoding import html_to_unicode, to_unicode

from crawlerd.model.records import Content, Outlink, Parse
from crawlerd.plugins.loading import Plugin
from crawlerd.plugins.parsers.markdown_titles import title_and_headings

_URL_LINE = re.compile(r"^[ \t]*+(https?://\S++)[ \t]*+$", re.M)
_RST_UNDERLINE = re.compile(r"([-=~^\"'`#*+])\1{2,}+")


class TextParser(Plugin):
    content_types = (
        "text/plain",
        "text/markdown",
        "text/csv",
        "text/tab-separated-values",
        "text/x-rst",
        "text/prs.fallenstein.rst",
    )

    def parse(self, content: Content) -> Parse:
        text = _decoded(content).replace("\r\n", "\n").replace("\r", "\n").strip()
        if urls := _listed_urls(text):
            return Parse(outlinks=[Outlink(url) for url in urls], noindex=True, kind="sitemap")
        parse = Parse(text=text)
        if content.content_type == "text/markdown":
            parse.title, parse.headings = title_and_headings(text)
        elif content.content_type.endswith("rst"):
            parse.headings = _rst_headings(text.split("\n"))
            parse.title = next(iter(parse.headings), "")
        return parse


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
