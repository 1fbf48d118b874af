"""The assets that a style sheet, a script or a manifest names. No I/O.

A style sheet says exactly what it needs, and so do a module's imports. Whatever else a script loads is known only when
it runs, so each of its strings that looks like the path of a static file is a *guess*.
"""

import codecs
import re
from collections.abc import Iterator
from itertools import islice

import msgspec

MAX_GUESSES = 100  # From one script or page.

_ESCAPE = r"\\(?:[0-9a-f]{1,6}\s?|.)"
_STRING = r""""(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?"""
# The tokens that matter here, after CSS Syntax Level 3, section 4.
_CSS_TOKEN = re.compile(
    rf"""/\*.*?(?:\*/|\Z)
    | @namespace[^;]*+
    | (?P<string>{_STRING})
    | (?<![\w-])url\(\s*+(?!["'])(?P<bare>(?:[^)\\]++|\\.)*+)\)?
    | (?P<imports>@import)
    | (?P<opens>(?:(?<![\w-])(?:url|src|(?:-webkit-)?image-set))?\()
    | (?P<ends>[);{{}}])
    | \\.""",
    re.I | re.S | re.X,
)
_CSS_ESCAPE = re.compile(_ESCAPE, re.I | re.S)
_IMPORT = re.compile(r"""(?<![\w$.])(?:from|import)\s*+(["'])((?:\.{0,2}/|https?://)[^"'\s]{1,2000}+)\1""")
_STATIC_FILE = re.compile(
    r"""["'`]([\w./@~-]{1,200}\.(?:m?js|css|json|wasm|png|jpe?g|gif|webp|avif|svg|ico|woff2?|[ot]tf)"""
    r"""(?:\?[\w=.&-]{0,100})?)(?=["'`])""",
    re.I | re.A,
)
_VAGUE_TYPES = ("", "text/plain", "application/octet-stream")
_ASSET_TYPES = ("image/", "font/", "application/font", "application/x-font", "application/wasm", "text/css")


class _Image(msgspec.Struct):
    src: str = ""


class _Shortcut(msgspec.Struct):
    icons: list[_Image] = []


class _Manifest(msgspec.Struct):
    icons: list[_Image] = []
    screenshots: list[_Image] = []
    shortcuts: list[_Shortcut] = []


def _essence(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def _is_named(url: str, content_type: str, endings: tuple[str, ...]) -> bool:
    return _essence(content_type) in _VAGUE_TYPES and url.partition("?")[0].lower().endswith(endings)


def is_style_sheet(url: str, content_type: str) -> bool:
    return _essence(content_type) == "text/css" or _is_named(url, content_type, (".css",))


def is_script(url: str, content_type: str) -> bool:
    is_declared = _essence(content_type).endswith(("javascript", "ecmascript"))
    return is_declared or _is_named(url, content_type, (".js", ".mjs"))


def is_svg(url: str, content_type: str) -> bool:
    return _essence(content_type) == "image/svg+xml" or _is_named(url, content_type, (".svg",))


def may_be_manifest(url: str, content_type: str) -> bool:
    """A web app manifest may have any name, and is often served as plain JSON."""
    return _essence(content_type).endswith("json") or _is_named(url, content_type, (".webmanifest", ".json"))


def images_in_manifest(body: bytes) -> list[str]:
    """Other JSON has none."""
    try:
        manifest = msgspec.json.decode(body.removeprefix(codecs.BOM_UTF8), type=_Manifest)
    except (msgspec.MsgspecError, UnicodeError, RecursionError):
        return []
    of_shortcuts = [icon for shortcut in manifest.shortcuts for icon in shortcut.icons]
    return [image.src for image in (*manifest.icons, *manifest.screenshots, *of_shortcuts)]


def has_type_of_asset(url: str, content_type: str) -> bool:
    """Whether this is a style sheet, a script, an image or a font."""
    is_declared = _essence(content_type).startswith(_ASSET_TYPES)
    return is_declared or is_style_sheet(url, content_type) or is_script(url, content_type)


def hrefs_in_css(text: str) -> Iterator[str]:
    """Those of `url()`, `@import` and `image-set()`."""
    takes_strings = [False]  # For the rule, and for each open bracket in it: whether a string there is a URL.
    for token in _CSS_TOKEN.finditer(text):
        match token.lastgroup:
            case "bare":
                yield _CSS_ESCAPE.sub(_unescaped, token["bare"].strip())
            case "string" if takes_strings[-1]:
                yield _CSS_ESCAPE.sub(_unescaped, token[0][1:].removesuffix(token[0][0]))
            case "imports":
                takes_strings = [True]
            case "opens":
                takes_strings.append(token[0] != "(")
            case "ends" if token[0] != ")":
                takes_strings = [False]
            case "ends" if len(takes_strings) > 1:
                takes_strings.pop()


def _unescaped(escape: re.Match[str]) -> str:
    written = escape[0][1:]
    if written[0] not in "0123456789abcdefABCDEF":
        return "" if written == "\n" else written
    code = int(written, 16)
    is_character = 0 < code <= 0x10FFFF and not 0xD800 <= code <= 0xDFFF
    return chr(code) if is_character else "\ufffd"


def imports_in(script: str) -> Iterator[str]:
    """The modules that a module imports by URL before it runs."""
    return (found[2] for found in _IMPORT.finditer(script))


def guesses_in(script: str) -> list[str]:
    """The first strings in a script, or in JSON, that look like paths of static files."""
    paths = dict.fromkeys(found[1] for found in _STATIC_FILE.finditer(script.replace("\\/", "/")))
    # A name without a folder is too often just a word, such as "Node.js". A bundle also names its own sources.
    likely = (path for path in paths if "/" in path and "node_modules/" not in path)
    return list(islice(likely, MAX_GUESSES))
