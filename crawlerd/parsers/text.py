"""Plain text."""

from crawlerd.model import Content, Parse
from crawlerd.parsers.base import text_of
from crawlerd.plugins import Plugin


class TextParser(Plugin):
    content_types = ("text/plain", "text/markdown")

    def parse(self, content: Content) -> Parse:
        return Parse(text=text_of(content).strip())
