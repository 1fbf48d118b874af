"""Whether a page's text has a passage of a query word for word. These are pure functions."""

import re
from collections.abc import Collection

GAP = "\n"  # In a passage, this stands for any other words of the same line, as between a command and its option.
_MAX_GAP_CHARS = 200
_MAX_PLACES = 500  # Of a passage's last word in one text.


def quoted_in(text: str, passages: Collection[str]) -> set[str]:
    lowered = _lowered(text)
    return {passage for passage in passages if _is_in(text, lowered, passage)}


def _lowered(text: str) -> str:
    """Of the same length as `text`. Only the lower case of İ would be two characters."""
    return text.replace("İ", "I").lower()


def _is_in(text: str, lowered: str, passage: str) -> bool:
    """The pattern is slow, so it is tried only where the passage's last word stands."""
    last = _lowered(passage.split()[-1])
    pattern = _pattern(passage)
    at = lowered.find(last)
    for _ in range(_MAX_PLACES):
        if at < 0:
            break
        start = max(at - len(passage) - _MAX_GAP_CHARS, 0)
        if pattern.search(text, start, at + len(last) + 1):
            return True
        at = lowered.find(last, at + len(last))
    return False


def _pattern(passage: str) -> re.Pattern[str]:
    """Case is ignored, but not an option's. A NOT must be in capitals, unless it is within a passage of capitals."""
    if GAP in passage:
        command, option = map(re.escape, passage.split(GAP))
        between = rf"(?: [^\n]{{0,{_MAX_GAP_CHARS}}})?"
        return re.compile(rf"(?<!\w)(?i:{command}){between} \[?{option}(?!\w)")
    pieces = [re.escape(piece) for piece in passage.split()]
    if pieces[0] == "NOT" or not passage.isupper():
        pieces = ["(?-i:NOT)" if piece == "NOT" else piece for piece in pieces]
    end = r"(?![^\W_])" if passage[-1].isalnum() else ""
    return re.compile(r"(?<![^\W_])" + r"\s+".join(pieces) + end, re.IGNORECASE)
