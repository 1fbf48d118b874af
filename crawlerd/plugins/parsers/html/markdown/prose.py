"""The clean-up of text: invisible characters, and the TeX and URLs that escaping would break."""

import re

from turbohtml import Element, Node, Text

from crawlerd.plugins.parsers.html.formulas import FORMULA, formula
from crawlerd.plugins.parsers.html.markdown.targets import MARK
from crawlerd.util.words import as_typed, has_marks

QUOTED = "\ufdd1"  # Like `MARK`, it is kept for a program's own use. It flags a tag that the page quotes.
_TEX = r"""
    \$\$ (?P<display>[^$]+) \$\$
  | \\\[ (?P<brackets>(?:(?!\\[\[\]]).|(?<=\\)\\\[)+) \\\]
  | \\\( (?P<parentheses>(?:(?!\\[()]).)+) \\\)
  | \$(?<![\w$\\]\$) (?P<inline>[^\s${(`][^$`\n]*) (?<!\s)\$(?![\w{(])  # So "$5 or $6" is no formula.
  | (?P<environment>\\begin\{(?P<name>[a-z*]+)\} (?:(?!\\begin\{(?P=name)\}).)*? \\end\{(?P=name)\})
"""
_URL = r"""(?P<url>(?:https?://|www\.)[^\s<>"]*[^\s<>"?!.,:;*_~')\]])"""
_TEX_OR_URL = re.compile(f"{_TEX}|{_URL}", re.S | re.X)
# For each way in which TeX or a bare URL starts, how it looks once the escaping has touched it.
_BROKEN = {
    "$": re.compile(r"\$[^$\\\n]*+\\[^$\n]*+\$"),
    "\\": re.compile(r"\\\\(?:\(|\\\[|begin)"),
    "://": re.compile(r"://[^\s\\)]*+\\[^\]]"),
    "www.": re.compile(r"www\.[^\s\\)]*+\\[^\]]"),
}
_STARTS = re.compile("|".join(map(re.escape, _BROKEN)))
_PROSE = f"a, code, kbd, samp, pre, {FORMULA}"
_TEX_SYNTAX = re.compile(r"[\\_^{=<*\[]")
_ESCAPED_IN_URL = re.compile(r"[~_*\[\]`\\|]")
# TeX ignores a space at these places, and with one a reader of Markdown sees no tag and no link.
_MARKUP_IN_TEX = re.compile(r"(?<=<)(?=\S)|(?<=\])(?=\()")

_RAISED = {
    "sup": str.maketrans("0123456789+-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻"),
    "sub": str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉"),
}
_NUMBER = re.compile(r"[-+−]?[0-9]{1,9}")
_EXPONENT = re.compile(r"(?!(?:st|nd|rd|th|er?|re|TM)$)[A-Za-z0-9][A-Za-z0-9+−-]{0,9}")


def clean_characters(root: Element) -> str:
    """Returns the element's text. Invisible marks go before the escaping, since a "<" before one is not escaped."""
    text = root.text
    for old, new in (("\xa0", " "), ("\r", "\n"), (MARK, ""), (QUOTED, "")):
        if old in text:
            replace_in_texts(root, old, new)
    if has_marks(text):
        for each in root.descendants:
            if isinstance(each, Text):
                each.data = as_typed(each.data)
        return root.text
    return text


def may_have_broken_prose(text: str, markdown: str) -> bool:
    """Whether the escaping may have touched TeX or a bare URL. Looking for those in the tree is slower."""
    if "\\" not in markdown:
        return False
    return any(start in text and pattern.search(markdown) for start, pattern in _BROKEN.items())


def mark_up_prose(root: Element) -> bool:
    """Makes an element of each formula in TeX, and of each bare URL with a mark. Returns whether it found any."""
    has_found = False
    for node in [node for node in root.descendants if type(node) is Text and _STARTS.search(node.data)]:
        if not isinstance(parent := node.parent, Element) or parent.closest(_PROSE):
            continue
        data = node.data
        pieces: list[Node] = []
        end = 0
        for found in _TEX_OR_URL.finditer(data):
            if element := _element_for(found, is_alone=found[0] == data.strip()):
                pieces += [Text(data[end : found.start()]), element]
                end = found.end()
        if pieces:
            node.replace_with(*pieces, Text(data[end:]))
            has_found = True
    return has_found


def replace_in_texts(root: Element, old: str, new: str) -> None:
    for node in root.descendants:
        if type(node) is Text and old in node.data:
            node.data = node.data.replace(old, new)


def _element_for(found: re.Match[str], is_alone: bool) -> Element | None:
    if url := found["url"]:
        href = url if url.startswith("http") else f"http://{url}"
        return Element("a", {"href": href}, [Text(url)]) if _ESCAPED_IN_URL.search(url) else None
    inline = found["parentheses"] or found["inline"]
    tex = inline or found["display"] or found["brackets"] or found["environment"]
    is_tex = (
        (is_alone and not found["inline"]) or (len(tex) == 1 and tex.isalpha()) or _TEX_SYNTAX.search(tex)
    )
    return formula(tex, is_displayed=not inline) if is_tex else None


def formula_markdown(element: Element, _: str) -> str:
    """TeX is not escaped, so it is made harmless in ways that keep its meaning."""
    text = " ".join(element.text.split())
    dollars = "$$" if text.startswith("$$") else "$"
    tex = _MARKUP_IN_TEX.sub(" ", text.removeprefix(dollars).removesuffix(dollars)).replace("`", "'")
    return dollars + tex + dollars if tex else ""


def raised(tag: str, text: str) -> str:
    """Without a sign of the raising, 10 to the power of 3 would read as 103."""
    if _NUMBER.fullmatch(text):
        return text.translate(_RAISED[tag])
    if _EXPONENT.fullmatch(text):
        return ("^" if tag == "sup" else "_") + (text if text.isalnum() else f"({text})")
    return text
