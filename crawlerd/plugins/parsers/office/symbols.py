"""Text that a reader sees otherwise than it is stored: the Symbol font, and raised numbers."""

import re
from typing import Any

# The Symbol font's characters from the codes 0x20 and 0xA0 on.
_LOWER_HALF = (
    " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλµνοπθρστυϖωξψζ{|}∼"
)
_UPPER_HALF = "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪ ⟩∫"
_CODES = dict(enumerate(_LOWER_HALF, 0x20)) | dict(enumerate(_UPPER_HALF, 0xA0))
# Tables for `str.translate`. Office programs store such a character as its code, or as its code plus 0xF000.
PRIVATE_SYMBOLS = {0xF000 + code: character for code, character in _CODES.items()}
SYMBOLS = _CODES | PRIVATE_SYMBOLS

_ENDS_IN_A_WORD = re.compile(r"[^\W\d]{4}$")  # Anything shorter may be a unit with an exponent, such as km2.
_EXPONENT = re.compile(r"[-−–+]?\d|[-−–]$")
_ENDS_IN_AN_EXPONENT = re.compile(r"\^[-−–+]?\d+$")  # One exponent may be stored in several pieces.


def set_mark_apart(raised: Any) -> None:
    """A raised number is no part of what it follows: a word has it as a footnote's mark, a number as its exponent."""
    previous = raised.getprevious()
    if previous is None:
        before = raised.getparent().text or ""
    else:
        before = "".join(previous.itertext()) + (previous.tail or "")
    first = next((each for each in raised.iter() if (each.text or "").strip()), None)
    if first is None:
        return
    if first.text[0].isdigit() and _ENDS_IN_A_WORD.search(before[-4:]):
        first.text = " " + first.text
    elif before[-1:].isdigit() and _EXPONENT.match(first.text) and not _ENDS_IN_AN_EXPONENT.search(before):
        first.text = "^" + first.text
