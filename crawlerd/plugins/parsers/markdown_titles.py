"""The title and the headings of a Markdown page."""

import re
import tomllib

from crawlerd.plugins.parsers.markdown_headings import headings_of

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


def title_and_headings(text: str) -> tuple[str, list[str]]:
    """The title is that of the front matter, or else the first heading."""
    front_matter, body = _split_front_matter(text)
    declared = _toml_title(front_matter) if text.startswith("+++") else _yaml_title(front_matter)
    headings = headings_of(body)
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
