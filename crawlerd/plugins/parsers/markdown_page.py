"""A page that is written in Markdown. It may hold any HTML, so it is rendered and converted as an HTML page is."""

import html
import re
import tomllib
from functools import cache
from typing import TYPE_CHECKING, Any

from crawlerd.model.records import Content, Parse
from crawlerd.plugins.parsers.html.tags import BLOCKS
from crawlerd.plugins.parsers.markdown import from_text
from crawlerd.plugins.parsers.sections import headings_of

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock
    from markdown_it.rules_inline import StateInline
    from markdown_it.token import Token

_MAX_RENDERED_CHARS = (
    1_000_000  # markdown-it is pure Python, so the rest of a longer page counts as plain text.
)
_MAX_TITLE_SOURCE_CHARS = 2000
_MAX_TOML_CHARS = 4000  # The time that tomllib takes is quadratic in the length of a dotted key.

_TEX = re.compile(r"\$\$[^$`]+\$\$|\$[^\s$`][^$`\n]*(?<!\s)\$(?!\w)")
_HEADING_ID = re.compile(r"\s*\{#[^{}]*\}(?=</h[1-6]>)")
_TAG = re.compile(r"</?([a-z][a-z0-9-]*+)[^<>]*+>?", re.I)
_END_TAG = re.compile(r"</([a-z][a-z0-9-]*+)", re.I)
_NEEDS_NO_END = frozenset({"br", "hr", "img", "li", "wbr"})
_FORMATTING = (
    BLOCKS
    | _NEEDS_NO_END
    | frozenset(
        """a abbr b big cite code del em font i input ins kbd link mark meta picture q rp rt ruby s samp small source
    span strike strong sub sup td th tt u var video""".split()  # noqa: SIM905
    )
)
# A heading that lacks its end tag, as in "<h1>Name<h1>", would take in the rest of the page.
_OPEN_HEADING = re.compile(r"<h[1-6]\b(?:(?!</?h[1-6]).)*+(?!</h[1-6])", re.I | re.S)

# YAML stands between lines of dashes, and TOML between lines of plus signs.
_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\n(.*?)\n(?:\1|\.\.\.)[ \t]*(?:\n|$)", re.S)
_KEY = re.compile(r"^[\w-]+[ \t]*[:=]", re.M)
# The value may go on in indented lines, after a sign such as ">-".
_TITLE_ENTRY = re.compile(r"^title[ \t]*[:=][ \t]*([>|][-+]?[ \t]*$)?(.*(?:\n[ \t].*)*)", re.M | re.I)
_QUOTED_VALUE = re.compile(r"""'((?:[^']|'')*)'|"((?:[^"\\]|\\.)*)\"""")
_YAML_COMMENT = re.compile(r"(?<!\S)#.*")
_NULL_OR_COLLECTION = re.compile(r"~|null|Null|NULL|\{.*\}|\[.*\]|\n\s*+(?:-|[^:]+:)(?:\s.*)?", re.S)


def read_markdown(text: str, url: str) -> Parse:
    """The title is that of the front matter, or else the first heading."""
    # Only a worker should load turbohtml.
    from crawlerd.plugins.parsers.html.markdown.convert import append_markdown
    from crawlerd.plugins.parsers.html.tree import body_of, parse_tree

    front_matter, body = _split_front_matter(text)
    end = len(body) if len(body) <= _MAX_RENDERED_CHARS else body.rfind("\n", 0, _MAX_RENDERED_CHARS) + 1
    closed = {name.lower() for name in _END_TAG.findall(body)}
    markup = "<body>" + _HEADING_ID.sub("", _renderer().render(body[:end], {"closed": closed}))
    markup = _OPEN_HEADING.sub(lambda found: found[0].replace("\n", "</h1>\n", 1), markup)
    tree = parse_tree(
        Content(url, markup.encode(), "text/html", {"content-type": "text/html; charset=utf-8"})
    )
    parse = Parse(text=text)
    append_markdown(parse, url, [body_of(tree)])
    parse.targets = []  # A browser shows the page as plain text.
    parse.headings = headings_of(parse.markdown)
    parse.markdown = f"{parse.markdown}\n\n{from_text(body[end:])}".strip()
    declared = _toml_title(front_matter) if text.startswith("+++") else _yaml_title(front_matter)
    parse.title = " ".join(declared.split()) or next(iter(parse.headings), "")
    return parse


@cache
def _renderer() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    renderer = MarkdownIt().enable(["table", "strikethrough"])
    renderer.inline.ruler.before("escape", "tex", _read_tex)
    renderer.block.ruler.at("reference", _read_reference)
    renderer.block.ruler.at("html_block", _read_html_block, {"alt": ["paragraph", "reference", "blockquote"]})
    renderer.add_render_rule("html_inline", _inline_html)
    renderer.add_render_rule("html_block", _block_html)
    for kind in ("strong_open", "strong_close"):
        renderer.add_render_rule(kind, _name_or_markup)
    return renderer


def _read_tex(state: "StateInline", silent: bool) -> bool:
    """Passes TeX on as text, so that its backslashes and underscores are not taken for marks."""
    found = _TEX.match(state.src, state.pos, state.posMax)
    if found is None:
        return False
    if not silent:
        state.pending += found[0]
    state.pos = found.end()
    return True


def _read_reference(state: "StateBlock", line: int, end: int, silent: bool) -> bool:
    """A footnote, such as `[^1]: word`, defines no link."""
    from markdown_it.rules_block import reference

    is_footnote = state.src.startswith("[^", state.bMarks[line] + state.tShift[line])
    return not is_footnote and reference(state, line, end, silent)


def _read_html_block(state: "StateBlock", line: int, end: int, silent: bool) -> bool:
    """A line that starts with a quoted tag is prose."""
    from markdown_it.rules_block import html_block

    tag = _TAG.match(state.src, state.bMarks[line] + state.tShift[line], state.eMarks[line])
    return not (tag and _is_quoted(tag, state.env["closed"])) and html_block(state, line, end, silent)


def _is_quoted(tag: re.Match[str], closed: set[str]) -> bool:
    """Whether a tag in a block of HTML is text. An open `<script>` would take in the rest of the page."""
    name = tag[1].lower()
    return name not in _FORMATTING and name not in closed and not tag[0].endswith("/>")


def _block_html(_: Any, tokens: "list[Token]", at: int, options: Any, env: dict[str, set[str]]) -> str:
    return _TAG.sub(
        lambda tag: "&lt;" + tag[0][1:] if _is_quoted(tag, env["closed"]) else tag[0], tokens[at].content
    )


def _inline_html(_: Any, tokens: "list[Token]", at: int, options: Any, env: dict[str, set[str]]) -> str:
    """Within a line, only a formatting tag that is in use is markup. `Vec<T>` and `<filename>` are text."""
    source = tokens[at].content
    tag = _TAG.match(source)
    if tag is None:  # It is a comment or a declaration.
        return source
    name = tag[1].lower()
    is_in_use = name in _NEEDS_NO_END or name in env["closed"] or "=" in source
    return source if name in _FORMATTING and is_in_use else html.escape(source)


def _name_or_markup(_: Any, tokens: "list[Token]", at: int, *unused: Any) -> str:
    """Takes `__init__` for the name that it usually is."""
    token = tokens[at]
    inside = tokens[at + token.nesting]
    is_name = token.markup == "__" and inside.content.isidentifier() and inside.content.islower()
    if is_name and tokens[at + 2 * token.nesting].markup == "__":
        return "__"
    return "<b>" if token.nesting > 0 else "</b>"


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
