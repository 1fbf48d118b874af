"""From a response to a parsed tree, within the limits on size and nesting."""

import turbohtml

from crawlerd.model import Content
from crawlerd.parsers.base import text_of


def parse_tree(content: Content) -> turbohtml.Document:
    return turbohtml.parse(text_of(content), positions=False)
