"""Ages such as "6 minutes ago", and clocks: what time alone changes in a text. No I/O."""

import re

_DAY_S = 86400
# The starts of the names of each unit of time, in the languages of `_AGE`, by its length in seconds.
_UNITS = {
    1: r"se[ckg]|сек|s\b|秒|초",
    60: r"min|мин|m\b|分|분",
    3600: r"hour|hr|stund|heure|hora|or[ae]|uur|час|h\b|時間|小[时時]|시간",
    _DAY_S: r"day|tag|jour|d[ií]a|giorn|dag|де?н|d\b|日|天|일",
    7 * _DAY_S: r"week|wk|woch|sem|settiman|weken|недел|w\b|周|週|주",
    30 * _DAY_S: r"mo|m[eê]s|maand|мес|[个個かヶ]月|개월",
    365 * _DAY_S: r"year|yr|jahr|an|año|jaar|год|лет|y\b|年|년",
}
_UNIT = rf"(?:{'|'.join(_UNITS.values())})[^\W\d]{{0,5}}\.?"
_AMOUNT = r"(?:\d{1,9}|(?:an?|one|ein\w{0,2}|un[aeo]?|uma?|een)\b)"
_SPAN = rf"(?:{_AMOUNT}\s?{_UNIT}(?:,|\ and)?\s){{0,2}}{_AMOUNT}\s?{_UNIT}"
_AGE = re.compile(
    rf"""\b(?: (?P<now> just\ now | (?:moments|a\ few\ seconds|less\ than\ a\ minute)\ ago )
             | (?:(?:about|over|almost)\s)? {_SPAN} (?P<link>\]\(\S*\))? \s(?:ago|fa|geleden|назад|atrás)
             | (?:vor|il\ y\ a|hace|há)\s{_SPAN}
             | yesterday | last\ (?:week|month|year) )\b
       | (?<!\d)\d{{1,9}}\s?(?:秒|分[钟鐘]?|時間|小[时時]|[日天周週年]|週間|[个個かヶ]月|초|분|시간|일|주|개월|년)\s?[前전]""",
    re.X | re.I,
)
# The group of the unit comes last, and its number tells which unit it is.
_TERM = re.compile(
    rf"(?<![^\W\d])(?:(\d+)|{_AMOUNT}|last|yester)\s?(?:{'|'.join(f'({names})' for names in _UNITS.values())})",
    re.I,
)
_CLOCK = re.compile(r"(?<![\d:])(\d\d?):(\d\d):(\d\d)(?![\d:])")
_ZONE_STEP_S = 900  # Every time zone is a whole number of quarter hours from UTC.
_DELAY_S = 10  # A server may write a page this long before or after the time of its fetch.


def with_old_clocks(old: str, new: str, old_at: float, new_at: float) -> str:
    """`new`, with the old reading of each clock that shows, to the second, when each of the two texts was fetched."""
    old_clocks = _CLOCK.finditer(old)

    def reading(now: re.Match[str]) -> str:
        was = next(old_clocks, now)
        zone = _zone_of(now, new_at)
        return was[0] if zone is not None and zone == _zone_of(was, old_at) else now[0]

    return _CLOCK.sub(reading, new)


def _zone_of(clock: re.Match[str], at: float) -> int | None:
    """The time zone in which the clock shows that moment, if there is one. The clock may count 12 hours."""
    hours, minutes, seconds = map(int, clock.groups())
    ahead_s = hours * 3600 + minutes * 60 + seconds - at
    zone, rest_s = divmod((ahead_s + _DELAY_S) % (_DAY_S / 2), _ZONE_STEP_S)
    return int(zone) if rest_s <= 2 * _DELAY_S else None


def has_only_aged(old: str, new: str, elapsed_s: float) -> bool:
    """Whether two texts differ only in ages, each of which has grown as the time between them explains."""
    if _AGE.sub("\0\\g<link>", old) != _AGE.sub("\0\\g<link>", new):
        return False
    pairs = zip(_AGE.finditer(old), _AGE.finditer(new), strict=False)
    return all(was[0] == now[0] or _fit_one_moment(was, now, elapsed_s) for was, now in pairs)


def _fit_one_moment(old: re.Match[str], new: re.Match[str], elapsed_s: float) -> bool:
    """A site rounds down or to the nearest unit. So the true age is up to half a unit less, or one unit more."""
    old_s, old_unit_s = _seconds(old)
    new_s, new_unit_s = _seconds(new)
    shortest_s = (new_s - new_unit_s / 2) - (old_s + old_unit_s)
    longest_s = (new_s + new_unit_s) - (old_s - old_unit_s / 2)
    return new_s > old_s and shortest_s - _DELAY_S <= elapsed_s <= longest_s + _DELAY_S


def _seconds(age: re.Match[str]) -> tuple[int, int]:
    """The age as it is written, and its last unit."""
    if age["now"]:
        return 0, 60
    total_s = 0
    unit_s = 0
    for term in _TERM.finditer(age[0].partition("](")[0]):
        unit_s = next(size for size, name in zip(_UNITS, term.groups()[1:], strict=True) if name)
        total_s += int(term[1] or 1) * unit_s
    return total_s, unit_s
