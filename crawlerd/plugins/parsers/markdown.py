"""The pieces of Markdown (CommonMark, with GitHub's tables) that any parser needs. Crawled text stays text."""

import re
from collections.abc import Sequence

from crawlerd.model.records import Parse

# An underscore within a word is no mark, and neither is an ampersand that starts no character reference.
# The pattern starts with the character, and only then looks around, so that the search for it is quick.
_INLINE_MARK = re.compile(
    r"[\\`*\[\]<~_&](?:(?<![_&])|(?<=_)(?:(?<![^\W_]_)|(?![^\W_]))|(?<=&)(?=#?\w{1,32};))"
)
# The place for the backslash in a line that would be a heading, a quote, a list item, a rule or a table's rule.
_BLOCK_MARK = re.compile(r"^(?:(?=#{1,6}(?:\s|$)|>|[-+](?:\s|$)|[-=:|][-=:|\s]*$)|\d{1,9}(?=[.)](?:\s|$)))")
_CLOSING_HASHES = re.compile(r"(?<!\S)(?=#+$)")
_BACKTICKS = re.compile("`+")
_UNSAFE_IN_URL = re.compile(r"[\x00-\x20\x7f<>\\`|]")
_URL_MARK = re.compile(r"[()]|&(?=#?\w{1,32};)")


def escape(text: str) -> str:
    """Text for use within a line."""
    return _INLINE_MARK.sub(lambda mark: "\\" + mark[0], text)  # A function is quicker than a template.


def as_line(markdown: str) -> str:
    """Inline Markdown that is to stand at the start of a line, where more characters are marks."""
    return _BLOCK_MARK.sub(lambda mark: mark[0] + "\\", markdown.strip())


def from_text(text: str) -> str:
    """Plain text as Markdown, with its lines and paragraphs."""
    return "\n".join(as_line(escape(line)) for line in text.splitlines()).strip()


def markdown_of(parse: Parse) -> str:
    return parse.markdown or from_text(f"{parse.text}\n\n{parse.comments}")


def heading(level: int, markdown: str) -> str:
    return "#" * level + " " + _CLOSING_HASHES.sub(r"\\", markdown)


def fenced(code: str, language: str = "") -> str:
    fence = "`" * max(3, _most_backticks(code) + 1)
    return f"{fence}{language}\n{code}\n{fence}"


def link(markdown: str, url: str) -> str:
    """The caller has made sure of the URL's scheme."""
    url = _UNSAFE_IN_URL.sub(lambda unsafe: f"%{ord(unsafe[0]):02X}", url)
    url = _URL_MARK.sub(r"\\\g<0>", url)
    return f"[{markdown}]({url})"


def table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the header. Each cell is one line of inline Markdown."""
    width = max(map(len, rows))
    lines = []
    for row in (rows[0], ["---"] * width, *rows[1:]):
        cells = [cell.replace("|", "\\|") for cell in row] + [""] * (width - len(row))
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def _most_backticks(code: str) -> int:
    return max(map(len, _BACKTICKS.findall(code)), default=0)
