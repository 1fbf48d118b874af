"""Java's regular expressions and substitutions, as Nutch's files hold them.

A construct either means here what it means to java.util.regex, or is refused: none is read another way.
URLs are ASCII and on one line, so flags for Unicode and line ends make no difference.
"""

import re
from collections.abc import Callable
from typing import Any

from crawlerd.model.errors import UsageError
from crawlerd.plugins.urls.patterns import Pattern

_TOKEN = re.compile(
    r"""\\Q.*?(?:\\E|\Z) | \\[pP](?:\{[^}]*\}|.) | \\k<\w+> | \\x[0-9A-Fa-f]{2} | \\u[0-9A-Fa-f]{4}
      | \\[1-9]\d* | \\. | \[\^?\]? | && | \(\?[A-Za-z-]+[:)] | .""",
    re.X | re.S,
)
_SAME_ESCAPES = frozenset("dDsSwWbBAtnrfa")
_POSIX_CLASSES = frozenset(
    {"Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print", "Blank", "Cntrl", "XDigit", "Space"}
)  # fmt: skip
_UNICODE_CATEGORY = re.compile("[LMNPSZC][a-z]?")
_REFERENCE = re.compile(r"\\(?P<escaped>.)|\$(?P<digits>\d+)|\$\{(?P<name>\w+)\}|(?P<stray>[\\$])|.", re.S)


class _JavaOnly(Exception):
    """A construct that only Java reads. The message names the construct."""


def java_pattern(text: str, where: str, only_searched: bool = False) -> Pattern:
    """Compile a Java expression. Give `only_searched` if it matters only whether it matches, and not where."""
    try:
        translated = _translate(text)
    except _JavaOnly as construct:
        raise UsageError(
            f"{where}: {text} uses {construct}, which only Java reads; write it another way"
        ) from None
    if only_searched:  # A leading ".*" changes no verdict, and multiplies the work of backtracking.
        translated = re.sub(r"^\.\*(?![?+*{])", "", translated)
    return Pattern(translated, where, text)


def _translate(text: str) -> str:
    pieces = []
    in_class = False
    for token in _TOKEN.findall(text):
        if token[0] == "\\" and len(token) > 1:
            token = _escape(token, in_class)
        elif in_class:
            if token == "&&":
                raise _JavaOnly("an intersection of character classes (&&)")
            if token[0] == "[":
                raise _JavaOnly("a character class within another")
            in_class = token != "]"
        elif token[0] == "[":
            in_class = True
        elif token.startswith("(?"):
            token = _flags(token)
        pieces.append(token)
    return "".join(pieces)


def _escape(token: str, in_class: bool) -> str:
    letter, rest = token[1], token[2:]
    if letter == "Q":
        return "".join(map(_literal, rest.removesuffix("\\E")))
    if not letter.isalnum() or letter in _SAME_ESCAPES:
        return token
    if letter in "xu" and rest:
        return _literal(chr(int(rest, 16)))
    if letter in "zZ" and not in_class:
        return "$"
    if letter in "123456789" and not in_class:
        return rf"\g<{token[1:]}>"
    if letter == "k" and rest and not in_class:
        return rf"\g{rest}"
    if letter in "pP":
        name = rest.strip("{}")
        if _UNICODE_CATEGORY.fullmatch(name):
            return token
        if name in _POSIX_CLASSES:
            posix = f"[:{'^' if letter == 'P' else ''}{name.lower()}:]"
            return posix if in_class else f"[{posix}]"
    raise _JavaOnly(token)


def _literal(character: str) -> str:
    return rf"\x{ord(character):02x}" if character.isascii() else character


def _flags(token: str) -> str:
    if set(token[2:-1]) - set("idmsuU-"):
        raise _JavaOnly(f"the flags {token}")
    flags = re.sub("[dmsuU]", "", token[2:-1]).rstrip("-")  # To RE2, U would mean "ungreedy".
    return f"(?{flags}{token[-1]}" if flags or token[-1] == ":" else ""


def java_substitution(text: str, pattern: Pattern, where: str) -> Callable[[Any], str]:
    """What to put in place of a match, by the rules of Matcher.appendReplacement."""
    parts: list[str | int] = []
    for token in _REFERENCE.finditer(text):
        if token["stray"]:
            raise UsageError(f"{where}: the substitution {text} has a stray {token[0]}; write \\{token[0]}")
        if digits := token["digits"]:
            size = 1  # If the pattern has one group, "$10" means that group and then a zero.
            while size < len(digits) and int(digits[: size + 1]) <= pattern.groups:
                size += 1
            number = int(digits[:size])
            after = digits[size:]
        elif token["name"]:
            number = pattern.group_numbers.get(token["name"], -1)
            after = ""
        else:
            parts.append(token["escaped"] or token[0])
            continue
        if not 0 <= number <= pattern.groups:
            raise UsageError(f"{where}: the substitution uses {token[0]}, but the pattern has no such group")
        parts += number, after
    return lambda match: "".join(part if isinstance(part, str) else match[part] or "" for part in parts)
