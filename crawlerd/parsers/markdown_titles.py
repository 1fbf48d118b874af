"""The title and the headings of a Markdown page.

Time is linear: a pattern that finds no closing mark stops at the next opening mark, or reads text of a limited length.
"""

import html
import re
import tomllib

_MAX_TITLE_SOURCE_CHARS = 2000
_MAX_TOML_CHARS = 4000  # The time that tomllib takes is quadratic in the length of a dotted key.

# YAML stands between lines of dashes, and TOML between lines of plus signs.
_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\n(.*?)\n(?:\1|\.\.\.)[ \t]*(?:\n|$)", re.S)
_KEY = re.compile(r"^[\w-]+[ \t]*[:=]", re.M)
# The value may go on in indented lines, after a sign such as ">-".
_TITLE_ENTRY = re.compile(r"^title[ \t]*[:=][ \t]*([>|][-+]?[ \t]*$)?(.*(?:\n[ \t].*)*)", re.M | re.I)
_QUOTED_VALUE = re.compile(r"""'((?:[^']|'')*)'|"((?:[^"\\]|\\.)*)\"""")
_YAML_COMMENT = re.compile(r"(?<!\S)#.*")
_NULL_OR_COLLECTION = re.compile(r"~|null|Null|NULL|\{.*\}|\[.*\]|\n\s*+(?:-|[^:]+:)(?:\s.*)?", re.S)

_CODE_OR_COMMENT = re.compile(
    r"""
    ^[ ]{0,3}(?P<fence>`{3,}+(?![^\n`]*`)|~{3,}+) .*? (?:\n[ \t]*+(?P=fence)[^\n]*|\Z)
    | (?<=\n\n) (?:(?:[ ]{4}|\t)[^\n]*\n)+      # Indented code.
    | ^[ ]{0,3}<!-- .*? (?:-->|\Z)
    | <!-- (?:(?!<!--|\n\n).)*? -->             # A comment that starts within a line ends in its paragraph.
    | (?P<kept>\\[`<\\] | `++(?:[^`\n]++`++)?)  # An escape or a code span opens no comment.
    """,
    re.M | re.S | re.X,
)
_HEADING = re.compile(
    r"""
    ^\#{1,6}[ \t]+(?P<hashed>.*)
    | ^[ \t]*+(?:<[^<>\n]*>[ \t]*+)*? (?is:<h[1-6]\b[^<>]*> (?P<html>(?:(?!<h[1-6]).)*?) </h[1-6]>)
    | (?:\A|^[ \t]*+\n) (?!\#|<[hH][1-6]) (?P<underlined>.++) \n(?:=++|--++)[ \t]*+$
    """,
    re.M | re.X,
)

_CODE_SPAN_OR_ESCAPE = re.compile(r"(?<!`)(`++)(.+?)(?<!`)\1(?!`)|\\([^\w\s]|_)")
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
_LINK_TARGET = r"\((?:[^()]|\([^()]*\))*+\)"
_IMAGE_OR_ID = re.compile(rf"!\[[^\[\]]*\](?:{_LINK_TARGET}|\[[^\[\]]*\])|\{{#[^{{}}]*\}}$")
_LINK = re.compile(rf"\[([^\[\]]*)\](?:{_LINK_TARGET}|\[\w*\])")
_LINE_BREAK = re.compile(r"<br\s*/?>", re.I)
_ANY_TAG = re.compile(r"</?[a-zA-Z][^<>]*>")
# Outside HTML, only known tags are removed, so that "Vec<T>" stays.
_KNOWN_TAG = re.compile(
    r"</?(?:a|abbr|b|big|center|cite|code|del|div|em|font|i|img|ins|kbd|mark|p|picture|s|samp|small|source|span"
    r"|strong|sub|sup|tt|u|var)(?=[\s/>])[^<>]*>"
)
_STARRED = re.compile(r"(?<![\w*])(\*{1,3})(?![\s*])((?:[^*]|(?<=\w)\*|\*(?=\s))+?)(?<![\s*])\1(?!\w)")
_UNDERSCORED = re.compile(r"(?<!\w)_(?!\s)((?:[^_]|(?<=[^\W_])_(?=[^\W_]))++)(?<!\s)_(?!\w)")


def title_and_headings(text: str) -> tuple[str, list[str]]:
    """The title is that of the front matter, or else the first heading."""
    front_matter, body = _split_front_matter(text)
    declared = _toml_title(front_matter) if text.startswith("+++") else _yaml_title(front_matter)
    prose = _CODE_OR_COMMENT.sub(lambda found: found["kept"] or "", body)
    headings = [heading for heading in map(_heading_text, _HEADING.finditer(prose)) if heading]
    return " ".join(declared.split()) or next(iter(headings), ""), headings


def _split_front_matter(text: str) -> tuple[str, str]:
    """The front matter, which may be empty, and the rest. Text without a key is only text between two rules."""
    found = _FRONT_MATTER.match(text)
    if found is None:
        return "", text
    inside = found[2]
    if inside[:1].isspace():
        # An empty line usually follows a rule, so a "Note:" further down is not enough.
        has_keys = _KEY.match(inside.lstrip()) or _TITLE_ENTRY.search(inside)
    else:
        has_keys = _KEY.search(inside)
    return (inside, text[found.end() :]) if has_keys else ("", text)


def _toml_title(front_matter: str) -> str:
    if len(front_matter) > _MAX_TOML_CHARS and (entry := _TITLE_ENTRY.search(front_matter)):
        front_matter = front_matter[: entry.end()]
    try:
        table = tomllib.loads(front_matter[:_MAX_TOML_CHARS])
    except (ValueError, RecursionError):
        return ""
    title = {key.lower(): value for key, value in table.items()}.get("title", "")
    return title if isinstance(title, str) else ""


def _yaml_title(front_matter: str) -> str:
    entry = _TITLE_ENTRY.search(front_matter)
    if entry is None:
        return ""
    value = entry[2][:_MAX_TITLE_SOURCE_CHARS]
    if entry[1]:
        return value  # A block scalar has no quotes and no comments.
    if quoted := _QUOTED_VALUE.match(value.lstrip()):
        if quoted[1] is not None:
            return quoted[1].replace("''", "'")
        return re.sub(r'\\(["\\])', r"\1", quoted[2])
    value = _YAML_COMMENT.sub("", value).rstrip()
    return "" if _NULL_OR_COLLECTION.fullmatch(value) else value


def _heading_text(found: re.Match[str]) -> str:
    """A heading as a reader sees it."""
    if found["html"] is not None:
        text = _ANY_TAG.sub("", _LINE_BREAK.sub(" ", found["html"]))[:_MAX_TITLE_SOURCE_CHARS]
    else:
        source = found["underlined"] or _without_closing_hashes(found["hashed"].strip())
        text = _without_marks(source.strip()[:_MAX_TITLE_SOURCE_CHARS])
    return " ".join(html.unescape(text).split())


def _without_closing_hashes(heading: str) -> str:
    rest, _, last_word = heading.rpartition(" ")
    return heading if last_word.strip("#") else rest


def _without_marks(heading: str) -> str:
    text = _CODE_SPAN_OR_ESCAPE.sub(_protected, heading)
    text = _KNOWN_TAG.sub("", _LINE_BREAK.sub(" ", text))
    text = _LINK.sub(r"\1", _IMAGE_OR_ID.sub("", text))
    for _ in range(2):  # One emphasis may hold another.
        text = _UNDERSCORED.sub(r"\1", _STARRED.sub(r"\2", text))
    return text


def _protected(found: re.Match[str]) -> str:
    """The text of a code span or an escape. Its punctuation becomes character references, which are not marks."""
    literal = found[3] or found[2].strip()
    return _PUNCTUATION.sub(lambda mark: f"&#{ord(mark[0])};", literal)
