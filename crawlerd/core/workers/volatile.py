"""What differs in a page from visit to visit, though nobody has changed it: ages, and session ids in links. No I/O.

If nothing else differs, the new parse takes the stored wording. So the stored page stays what `export` has sent.
"""

import re

from crawlerd.model.records import Parse
from crawlerd.plugins.urls.rules import UrlRules

_WORDING = ("title", "description", "text", "comments", "markdown", "headings", "word_parts")
# The starts of the names of units of time, in the languages of `_AGE`.
_UNIT = r"""(?:(?:se[ckg]|min|hour|hr|day|week|wk|mo|year|yr|stund|tag|woch|jahr|heure|jour|sem|an|hora|d[ií]a|m[eê]s
    |año|or[ae]|giorn|settiman|uur|dag|weken|maand|jaar|сек|мин|час|де?н|недел|мес|год|лет)[^\W\d]{0,5}\.?|[smhdwy])"""
_AMOUNT = r"(?:\d+|an?|one|a\ few|ein\w{0,2}|un[aeo]?|uma?|een)"
_SPAN = rf"(?:{_AMOUNT}\s?{_UNIT}(?:,|\ and)?\s){{0,2}}{_AMOUNT}\s?{_UNIT}"
_AGE = re.compile(
    rf"""\b(?: (?:(?:about|over|almost|less\ than)\s)? {_SPAN}(?:\]\(\S*\))?\s(?:ago|fa|geleden|назад|atrás)
             | (?:vor|il\ y\ a|hace|há)\s{_SPAN}
             | just\ now | moments\ ago | yesterday | last\ (?:week|month|year) )\b
       | (?<!\d)\d+\s?(?:秒|分[钟鐘]?|時間|小[时時]|[日天周週年]|週間|[个個かヶ]月|초|분|시간|일|주|개월|년)\s?[前전]""",
    re.X | re.I,
)
_LINK_TARGET = re.compile(r"(?<=\]\()https?://[^\s#()]+")


def keep_stored_wording(parse: Parse, stored: Parse, rules: UrlRules) -> bool:
    """Returns whether it has changed `parse`."""

    def crawled_url(found: re.Match[str]) -> str:
        try:
            return rules.normalise(found[0], is_asset=True)
        except ValueError:
            return found[0]

    def steady(text: str) -> str:
        return _AGE.sub("\0", _LINK_TARGET.sub(crawled_url, text))

    differing = [name for name in _WORDING if getattr(parse, name) != getattr(stored, name)]
    if not differing or parse.targets != stored.targets:
        return False
    for name in differing:
        lines = _lines(getattr(parse, name))
        stored_lines = _lines(getattr(stored, name))
        if len(lines) != len(stored_lines):
            return False
        if any(
            new != old and steady(new) != steady(old) for new, old in zip(lines, stored_lines, strict=True)
        ):
            return False
    for name in differing:
        setattr(parse, name, getattr(stored, name))
    return True


def _lines(value: str | list[str]) -> list[str]:
    return value.split("\n") if isinstance(value, str) else value
