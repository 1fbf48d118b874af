"""RTF made ready for anydoc, which omits its properties, headers and footers, and ignores the Symbol font."""

import anydoc
import regex

from crawlerd.plugins.parsers.office.symbols import SYMBOLS
from crawlerd.plugins.parsers.office.writer import Writer
from crawlerd.plugins.parsers.properties import set_properties

_GROUP = regex.compile(
    r"\{\\(title|author|subject|doccomm|creatim|revtim|header[lrf]?|footer[lrf]?)(?![a-z]) ?"
    r"((?:[^{}\\]++|\\.|\{(?2)\})*+)\}?",
    regex.S,
)
_MAX_GROUPS = 200
_CODE_PAGE = regex.compile(r"\\ansicpg\d+")
_DATE = regex.compile(r"\\yr(\d{4})\\mo(\d\d?)\\dy(\d\d?)")
_SYMBOL_FONT = regex.compile(r"\\f(\d+)(?:\\[a-z]+\d* ?|\{[^{}]*\}){1,9}+Symbol[;{]")
_SYMBOL_FIELD = regex.compile(r'\{\\field\s*\{\\\*\\fldinst[^"]{0,200}?SYMBOL (\d{1,5}) \\\\f "Symbol"')
# A character is a Unicode escape with its substitute, a byte's escape, or itself. The rest is markup.
_CHARACTER = regex.compile(r"\\u(-?\d{1,5}) ?(?:\\'..|\?)?|\\'([0-9a-fA-F]{2})|\\[a-z]+-?\d* ?|\\.|([!-~])")


def prepare(body: bytes, writer: Writer) -> bytes:
    """Returns the file for anydoc. What anydoc would omit goes to `writer` at once."""
    source = _with_symbols_as_unicode(body.decode("latin-1"))
    code_page = "".join(_CODE_PAGE.findall(source, 0, 200))
    texts = {}
    for name, inner in list(dict.fromkeys(_GROUP.findall(source)))[:_MAX_GROUPS]:
        if date := _DATE.match(inner):
            texts[name] = f"{date[1]}-{date[2]:0>2}-{date[3]:0>2}"
            continue
        group = Writer(writer.url)
        group.add_document(anydoc.to_document(f"{{\\rtf1{code_page} {inner}}}".encode("latin-1"), "rtf"))
        texts[name] = group.finish().text
        if name.startswith(("header", "footer")):
            writer.set_aside([texts[name]])
    set_properties(
        writer.parse,
        title=texts.get("title"),
        author=texts.get("author"),
        language=None,
        description=texts.get("doccomm") or texts.get("subject"),
        published=texts.get("creatim"),
        modified=texts.get("revtim"),
    )
    return source.encode("latin-1")


def _with_symbols_as_unicode(source: str) -> str:
    """A font holds from its `\\f` to the next brace or font. A symbol may also be a field with an empty result."""
    source = _SYMBOL_FIELD.sub(lambda field: _symbol(int(field[1])) + field[0], source)
    fonts = "|".join(dict.fromkeys(_SYMBOL_FONT.findall(source)))
    if not fonts:
        return source
    stretch = rf"\\f(?:{fonts})(?!\d)(?:[^{{}}\\]++|\\(?!f\d|plain|fcharset|bin).)*+"
    return regex.sub(stretch, lambda found: _CHARACTER.sub(_character_as_unicode, found[0]), source)


def _character_as_unicode(token: regex.Match[str]) -> str:
    unit, byte, plain = token.groups()
    if unit:
        return _symbol(int(unit) % 0x10000) or token[0]
    if byte or plain:
        return _symbol(int(byte, 16) if byte else ord(plain))
    return token[0]


def _symbol(code: int) -> str:
    return f"{{\\uc1\\u{ord(SYMBOLS[code])}?}}" if code in SYMBOLS else ""
