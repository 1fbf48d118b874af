"""A number as a spreadsheet shows it, by its format code (ECMA-376 part 1, sections 18.8.30 and 18.8.31).

A file does not say in which language it is shown. So separators and names are English, and the dates
that follow the reader's own settings are given as in ISO 8601.
"""

import math
import operator
import re
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import cached_property
from itertools import pairwise

_DATE = "yyyy-mm-dd"
BUILT_IN_FORMATS = {
    1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 9: "0%", 10: "0.00%", 11: "0.00E+00", 12: "# ?/?", 13: "# ??/??",
    14: _DATE, 15: "d-mmm-yy", 16: "d-mmm", 17: "mmm-yy", 18: "h:mm AM/PM", 19: "h:mm:ss AM/PM", 20: "h:mm",
    21: "h:mm:ss", 22: f"{_DATE} h:mm", 45: "mm:ss", 46: "[h]:mm:ss", 47: "mm:ss.0", 48: "##0.0E+0",
    **dict.fromkeys([5, 6, 37, 38, 41, 42], "#,##0;(#,##0)"),
    **dict.fromkeys([7, 8, 39, 40, 43, 44], "#,##0.00;(#,##0.00)"),
    # These are for Chinese, Japanese and Korean.
    **dict.fromkeys([*range(27, 32), 36, *range(50, 59)], _DATE),
    **dict.fromkeys(range(32, 36), "h:mm:ss"),
}  # fmt: skip

_MAX_CODE_CHARS = 255  # As in Excel.
_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|general|am/pm|a/p|e[+-]|y+|m+|d+|h+|s+|.', re.I | re.S)
_TIME_UNIT = re.compile(r"y+|m+|d+|h+|s+|\[(?:h+|m+|s+)\]", re.I)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)(-?\d+(?:\.\d+)?)\]")
_COMPARISONS = {
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq, "<>": operator.ne
}  # fmt: skip
_FRACTION = re.compile(r"[0#?]/([0#?]+|[1-9]\d*)")
_PADDING = {"0": "0", "#": "", "?": ""}  # What each placeholder shows where the number has no digit.
_ROUNDING = Context(prec=1200, rounding=ROUND_HALF_UP)  # It has room for any float in any format.
_UNIT_S = {"h": 3600, "m": 60, "s": 1}


class NumberFormat:
    def __init__(self, code: str, from_1904: bool = False) -> None:
        self._code = code if 0 < len(code) <= _MAX_CODE_CHARS else "General"
        self._from_1904 = from_1904

    @cached_property
    def _sections(self) -> list["_Section"]:
        groups: list[list[str]] = [[]]
        for token in _TOKEN.findall(self._code):
            if token == ";":
                groups.append([])
            else:
                groups[-1].append(token)
        return [_Section(tokens) for tokens in groups[:3] if "@" not in tokens] or [_Section(["General"])]

    def show(self, stored: str) -> str:
        try:
            number = float(stored)
        except ValueError:
            return stored
        if not math.isfinite(number):
            return stored
        section, shows_sign = self._section_for(number)
        if section.is_time:
            try:
                return _time(section.tokens, number, self._from_1904)
            except OverflowError:
                return _general(number)
        text = section.number(abs(number))
        return f"-{text}" if number < 0 and shows_sign and re.search("[1-9]", text) else text

    def _section_for(self, number: float) -> tuple["_Section", bool]:
        """Unless they have conditions, the sections are for positive numbers, negative ones, and zero."""
        sections = self._sections
        if sections[0].condition:
            return next((each for each in sections if each.accepts(number)), sections[-1]), True
        if number < 0 and len(sections) > 1:
            return sections[1], False
        if number == 0 and len(sections) > 2:
            return sections[2], False
        return sections[0], True


class _Section:
    """One of the parts of a format code between semicolons."""

    def __init__(self, tokens: list[str]) -> None:
        self.tokens = tokens
        self.is_time = any(map(_TIME_UNIT.fullmatch, tokens))
        self.condition = next(filter(None, map(_CONDITION.fullmatch, tokens)), None)
        lower = [token.lower() for token in tokens]
        exponent_at = next((at for at, token in enumerate(lower) if token in ("e+", "e-")), len(tokens))
        point_at = tokens.index(".") if "." in tokens else exponent_at
        places = [at for at, token in enumerate(tokens) if token in _PADDING]
        self._whole = [at for at in places if at < point_at]
        self._decimals = [at for at in places if point_at < at < exponent_at]
        self._exponent = [at for at in places if at > exponent_at]
        self._exponent_at = exponent_at
        self._general_at = lower.index("general") if "general" in lower else None
        bare = "".join(token for token in tokens if len(token) == 1)
        self._fraction = _FRACTION.search(bare)
        self._has_whole_part = re.search(r"[0#?]\\? [0#?]+/", "".join(tokens)) is not None
        self._is_grouped = re.search("[0#?],[0#?]", bare) is not None
        thousands = re.search("[0#?](,+)(?![0#?,])", bare)  # Each comma after the digits divides by 1,000.
        self._shift = 2 * tokens.count("%") - (3 * len(thousands[1]) if thousands else 0)
        self._literals = ["" if token in _PADDING or token == "," else _literal(token) for token in tokens]

    def accepts(self, number: float) -> bool:
        return not self.condition or bool(_COMPARISONS[self.condition[1]](number, float(self.condition[2])))

    def number(self, number: float) -> str:
        if self._fraction:
            return _fraction(number, self._fraction[1], self._has_whole_part)
        shown = self._literals.copy()
        if self._general_at is not None:
            shown[self._general_at] = _general(number)
            return "".join(shown)
        value = Decimal(f"{number:.15g}").scaleb(self._shift)
        if self._exponent:
            mantissa, _, exponent = f"{value or 0.0:.{len(self._decimals)}E}".partition("E")
            value = Decimal(mantissa)
            shown[self._exponent_at] = f"E{int(exponent):+0{len(self._exponent) + 1}d}"
        rounded = _ROUNDING.quantize(value, Decimal(1).scaleb(-len(self._decimals)))
        whole, _, decimals = f"{rounded:f}".partition(".")
        self._fill_whole(shown, whole.lstrip("0"))
        decimals = decimals.rstrip("0")
        for count, at in enumerate(self._decimals):
            shown[at] = decimals[count : count + 1] or _PADDING[self.tokens[at]]
        return "".join(shown)

    def _fill_whole(self, shown: list[str], digits: str) -> None:
        """Digits fill the placeholders from the right, and the first placeholder takes all that are left."""
        if not self._whole:
            if self._decimals:
                shown[self.tokens.index(".")] = f"{digits}."
            return
        if self._is_grouped and digits:
            shown[self._whole[0]] = f"{int(digits):,}"
            return
        for at in reversed(self._whole):
            shown[at] = digits[-1:] or _PADDING[self.tokens[at]]
            digits = digits[:-1]
        shown[self._whole[0]] = digits + shown[self._whole[0]]


def _general(number: float) -> str:
    return f"{number:.15G}"


def _literal(token: str) -> str:
    if token.startswith("[$"):  # A currency and a locale, such as [$€-407].
        return token[2:-1].partition("-")[0]
    match token[0]:
        case '"':
            return token[1:-1]
        case "\\":
            return token[1:]
        case "_" | "*":  # Padding.
            return " "
        case "[":  # A colour or a condition.
            return ""
    return token


def _fraction(number: float, denominator: str, has_whole_part: bool) -> str:
    if denominator[0] in _PADDING:
        nearest = Fraction(number).limit_denominator(10 ** len(denominator) - 1)
        top, bottom = nearest.as_integer_ratio()
    else:
        bottom = int(denominator)
        top = round(Fraction(number) * bottom)
    whole, rest = divmod(top, bottom)
    if not rest:
        return str(whole)
    return f"{whole} {rest}/{bottom}" if whole and has_whole_part else f"{top}/{bottom}"


def _time(tokens: list[str], days: float, from_1904: bool) -> str:
    if from_1904:
        epoch = datetime(1904, 1, 1)
    else:  # The count of days includes a 29 February 1900, which never was.
        epoch = datetime(1899, 12, 31 if days < 60 else 30)
    decimals = min(tokens.count("0"), 6)
    seconds = round(days * 86_400, decimals)
    moment = epoch + timedelta(seconds=seconds)
    lower = [token.lower() for token in tokens]
    hour = moment.hour
    if "am/pm" in lower or "a/p" in lower:
        hour = hour % 12 or 12
    units = [(at, token.lstrip("[")[0]) for at, token in enumerate(lower) if _TIME_UNIT.fullmatch(token)]
    # An "m" is a minute if it follows an hour or comes before a second. Any other is a month.
    minutes = {at for (_, before), (at, _) in pairwise(units) if before == "h"}
    minutes |= {at for (at, _), (_, after) in pairwise(units) if after == "s"}
    fraction = iter(f"{moment.microsecond:06d}")
    shown = []
    for at, token in enumerate(lower):
        width = len(token)
        match token[0]:
            case "[" if _TIME_UNIT.fullmatch(token):
                text = f"{int(seconds / _UNIT_S[token[1]]):0{width - 2}d}"
            case "y":
                text = str(moment.year) if width > 2 else f"{moment:%y}"
            case "m" if width > 2:
                text = f"{moment:%B}" if width == 4 else f"{moment:%b}"
            case "m":
                text = f"{moment.minute if at in minutes else moment.month:0{width}d}"
            case "d" if width > 2:
                text = f"{moment:%a}" if width == 3 else f"{moment:%A}"
            case "d":
                text = f"{moment.day:0{width}d}"
            case "h":
                text = f"{hour:0{width}d}"
            case "s":
                text = f"{moment.second:0{width}d}"
            case "a" if width > 1:
                text = token.upper().split("/")[0 if moment.hour < 12 else 1]
            case "0":
                text = next(fraction, "0")
            case _:
                text = _literal(tokens[at])
        shown.append(text)
    return "".join(shown)
