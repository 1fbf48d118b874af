"""Whether a page is a shell: one that has no content of its own, and a place for scripts to put some."""

import re

from turbohtml import Element

from crawlerd.model.records import Content, Parse
from crawlerd.plugins.parsers.html.tree import body_of, parse_tree

_MAX_SHELL_CHARS = 500  # A shell's main content may be a request to enable scripts.
_MAX_MENU_CHARS = 3000  # If a page has nothing but menus, those count as its main content.
_MAX_OWN_CHARS = 100
_MAX_PLACEHOLDER_CHARS = 60
_SCRIPT = re.compile(rb"<script", re.IGNORECASE)
_NOT_CONTENT = "script, style, noscript, svg, nav, header, footer, aside, dialog, [hidden]"
_EMBEDDED = "img, video, audio, iframe, embed, object, canvas, input, textarea"
_CONTAINERS = frozenset({"div", "main", "section", "article", "ul", "ol", "table", "tbody", "pre"})
_APP_NAME = re.compile(r"(?:^|[\W_])(?:app|application|root|mount)(?:$|[\W_])|^__", re.I)
# Unlike "modal-root", these are the names of the place for a whole page.
_WHOLE_APP_NAME = re.compile(r"app|application|root|app-root|__[a-z]+", re.I)
_PROGRAM_TYPE = re.compile(r"|module|.*(?:script|babel|jsx).*", re.I)
_WRITES_PAGE = re.compile(
    r"innerHTML|document\.write|location(?:\.href)?\s*=[^=]|location\.(?:replace|assign)"
)
_ASKS_FOR_SCRIPTS = re.compile(r"\b(?:enable|needs?|requires?|turn on) javascript\b", re.I)
_WAITING = re.compile(r"\.\.\.|…|\b(?:loading|please wait|javascript)\b", re.I)


def is_shell(content: Content, parse: Parse) -> bool:
    """A script alone is no sign, since most pages have one. Only pages with hardly any text are looked at closely."""
    max_chars = _MAX_SHELL_CHARS if parse.other_text else _MAX_MENU_CHARS
    if len(parse.text) > max_chars or not _SCRIPT.search(content.body):
        return False
    tree = parse_tree(content, scripting=True)
    programs = [
        script
        for script in tree.iter_elements("script")
        if _PROGRAM_TYPE.fullmatch((script.attr("type") or "").strip())
    ]
    if not programs:
        return False
    writes_page = any(_WRITES_PAGE.search(script.text) for script in programs)
    body = body_of(tree)
    for element in body.select(_NOT_CONTENT):
        element.extract()
    text = _text(body)
    if len(text) > _MAX_OWN_CHARS:  # The text may be only a banner about cookies, or a plea for scripts.
        return any(_awaits_whole_app(element) for element in body.select("[id], app-root"))
    is_waiting = bool(_WAITING.search(text))
    is_blank = not text and body.select_one(_EMBEDDED) is None
    # A module is mostly a site's own program, whereas counters and advertisements come as classic scripts.
    has_module = any(script.attr("type") == "module" for script in programs)
    is_dead_end = len(text) <= _MAX_PLACEHOLDER_CHARS and body.select_one("a[href]") is None
    if is_blank or (has_module and is_dead_end) or writes_page or "{{" in text:
        return True
    return any(_is_mount_point(element, is_waiting) for element in body.select("*"))


def _awaits_whole_app(element: Element) -> bool:
    if not _WHOLE_APP_NAME.fullmatch(element.attr("id") or element.tag):
        return False
    text = _text(element)
    return bool(_ASKS_FOR_SCRIPTS.search(text)) if text else element.select_one(_EMBEDDED) is None


def _is_mount_point(element: Element, is_waiting: bool) -> bool:
    """`is_waiting` says that the page has a text such as "Loading…"."""
    name = element.attr("id") or ""
    is_component = "-" in element.tag
    if not (is_component or element.tag == "main" or (name and element.tag in _CONTAINERS)):
        return False
    text = _text(element)
    if is_waiting or _APP_NAME.search(f"{element.tag} {name}") or name.startswith("__"):
        return len(text) <= _MAX_PLACEHOLDER_CHARS
    return not text and element.select_one(_EMBEDDED) is None


def _text(element: Element) -> str:
    return " ".join(element.text.split())
