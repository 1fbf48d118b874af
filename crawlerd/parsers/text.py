"""Plain text. If it is a list of URLs, one a line, it is a sitemap."""

import html
import re
from itertools import pairwise

from w3lib.encoding import html_to_unicode, to_unicode

from crawlerd.model import Content, Outlink, Parse
from crawlerd.plugins import Plugin

_URL_LINE = re.compile(r"^[ \t]*+(https?://\S++)[ \t]*+$", re.M)
_FENCE = re.compile(r" {0,3}(```+|~~~+)")
_HASH_HEADING = re.compile(r"#{1,6}[ \t]+(.*)")
_MARKDOWN_UNDERLINE = re.compile(r"=+|-{2,}")
# YAML stands between lines of dashes, and TOML between lines of plus signs.
_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\n(?=\S)(.*?)\n(?:\1|\.\.\.)[ \t]*(?:\n|$)", re.S)
_FRONT_MATTER_KEY = re.compile(r"^[\w-]+[ \t]*[:=]", re.M)
# The value may go on in indented lines, after a sign such as ">-".
_TITLE_ENTRY = re.compile(r"^title[ \t]*[:=][ \t]*(?:[>|][-+]?[ \t]*$)?(.*(?:\n[ \t].*)*)", re.M | re.I)
_QUOTED_VALUE = re.compile(r"""'((?:[^']|'')*)'|"((?:[^"\\]|\\.)*)\"""")
_IMAGE_TAG_OR_ID = re.compile(
    r"!\[[^\]]*\](?:\([^)]*\)|\[[^\]]*\])|</?(?:a|img|br|span|sup|small)\b[^>]*>|\{#[^}]*\}$"
)
_LINK = re.compile(r"\[([^\]]*)\](?:\([^)]*\)|\[\w*\])")
_CODE_ESCAPE_OR_EMPHASIS = re.compile(
    r"`+([^`]+)`+|\\([^\w\s]|_)|(?<!\w)(\*{1,3}|_)(?=[^\s_*])(.*?[^\s_*])\3(?!\w)"
)
_MAX_TITLE_SOURCE_CHARS = 2000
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
            front_matter, body = _split_front_matter(text)
            parse.headings = _markdown_headings(body.split("\n"))
            parse.title = _declared_title(front_matter) or _without_marks(next(iter(parse.headings), ""))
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


def _split_front_matter(text: str) -> tuple[str, str]:
    """The front matter, which may be empty, and the rest. Text without a key is only text between two rules."""
    found = _FRONT_MATTER.match(text)
    if found and _FRONT_MATTER_KEY.search(found[2]):
        return found[2], text[found.end() :]
    return "", text


def _declared_title(front_matter: str) -> str:
    entry = _TITLE_ENTRY.search(front_matter)
    if entry is None:
        return ""
    value = " ".join(entry[1][:_MAX_TITLE_SOURCE_CHARS].split())
    quoted = _QUOTED_VALUE.match(value)
    if quoted is None:
        return value.partition(" #")[0]  # A comment may follow.
    if value.startswith("'"):
        return quoted[1].replace("''", "'")
    return re.sub(r'\\(["\\])', r"\1", quoted[2])


def _without_marks(heading: str) -> str:
    """A Markdown heading as a reader sees it."""
    text = _IMAGE_TAG_OR_ID.sub("", heading[:_MAX_TITLE_SOURCE_CHARS])
    text = _LINK.sub(r"\1", text)
    text = _CODE_ESCAPE_OR_EMPHASIS.sub(lambda found: found[1] or found[2] or found[4], text)
    return html.unescape(text).strip()


def _markdown_headings(lines: list[str]) -> list[str]:
    headings = []
    fence = ""
    for at, line in enumerate(lines):
        if fence:
            if line.lstrip().startswith(fence):
                fence = ""
        elif opening := _FENCE.match(line):
            fence = opening[1]
        elif heading := _HASH_HEADING.match(line):
            headings.append(heading[1].removesuffix(_closing_hashes(heading[1])).strip())
        elif _MARKDOWN_UNDERLINE.fullmatch(line.rstrip()) and _stands_alone(lines, at - 1):
            headings.append(lines[at - 1].strip())
    return [heading for heading in headings if heading]


def _closing_hashes(heading: str) -> str:
    last_word = heading.rpartition(" ")[2]
    return "" if last_word.strip("#") else last_word


def _stands_alone(lines: list[str], at: int) -> bool:
    return at == 0 or (at > 0 and not lines[at - 1].strip() and not lines[at].startswith("#"))


def _rst_headings(lines: list[str]) -> list[str]:
    return [
        title.strip()
        for title, line in pairwise(lines)
        if _RST_UNDERLINE.fullmatch(line.rstrip()) and 0 < len(title.strip()) <= len(line)
    ]
