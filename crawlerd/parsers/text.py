"""Plain text. If it is nothing but URLs, one a line, it is a sitemap."""

from crawlerd.model import Content, Outlink, Parse
from crawlerd.parsers.base import text_of
from crawlerd.plugins import Plugin

_SCHEMES = ("http://", "https://")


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
        text = text_of(content).strip()
        if text.startswith(_SCHEMES):
            lines = [line.strip() for line in text.splitlines() if line.strip()]
            if all(line.startswith(_SCHEMES) and " " not in line for line in lines):
                return Parse(outlinks=[Outlink(line) for line in lines], noindex=True, kind="sitemap")
        return Parse(text=text)
