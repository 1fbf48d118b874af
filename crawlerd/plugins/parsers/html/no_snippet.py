"""The parts of a page that `data-nosnippet` keeps out of snippets. They are still searched."""

from turbohtml import Document

from crawlerd.model.records import Parse
from crawlerd.plugins.parsers.html.text import take_text
from crawlerd.util.words import as_typed

_OUTERMOST = "[data-nosnippet]:not([data-nosnippet] *)"
_MAX_LINES = 200
_MIN_CHARS = 4


def mark_unquotable(tree: Document, parse: Parse) -> None:
    """This changes the tree. A page with very many such lines gets no snippet at all."""
    texts = [as_typed(take_text(element)) for element in tree.select(_OUTERMOST)]
    lines = {line.strip() for text in texts for line in text.splitlines()}
    # A line is blanked wherever it stands, so one as short as "OK" would cut holes in other words.
    lines = {line for line in lines if len(line) >= _MIN_CHARS}
    if len(lines) > _MAX_LINES:
        parse.nosnippet = True
    else:
        # The longest come first, since a line may be part of another.
        parse.unquotable = sorted(lines, key=lambda line: (-len(line), line))
