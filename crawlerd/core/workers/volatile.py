"""What differs in a page from visit to visit, though nobody has changed it: ages, clocks, and session ids in links. No I/O.

If nothing else differs, the new parse takes the stored wording. So the stored page stays what `export` has sent.
"""

import re

from crawlerd.core.workers.ages import has_only_aged, with_old_clocks
from crawlerd.model.records import Parse
from crawlerd.plugins.urls.rules import UrlRules

_WORDING = ("title", "description", "text", "comments", "markdown", "headings", "word_parts")
# Code in Markdown lies between two equal runs of backticks. An escaped backtick opens none.
_CODE = re.compile(r"\\.|((?<!`)(`++).*?(?<!`)\2(?!`))", re.S)
_LINK_TARGET = re.compile(r"(?<=\]\()https?://[^\s#()]+")


def keep_stored_wording(parse: Parse, stored: Parse, rules: UrlRules) -> bool:
    """Returns whether it has changed `parse`."""

    def crawled_url(found: re.Match[str]) -> str:
        try:
            return rules.normalise(found[0], is_asset=True)
        except ValueError:
            return found[0]

    def is_same(old: str, new: str) -> bool:
        elapsed_s = parse.worded_at - stored.worded_at
        new = with_old_clocks(old, new, stored.worded_at, parse.worded_at)
        return has_only_aged(
            _LINK_TARGET.sub(crawled_url, old), _LINK_TARGET.sub(crawled_url, new), elapsed_s
        )

    differing = [name for name in _WORDING if getattr(parse, name) != getattr(stored, name)]
    if not differing or parse.targets != stored.targets:
        return False
    if _code_in(parse.markdown) != _code_in(stored.markdown):
        return False
    for name in differing:
        lines = _lines(getattr(parse, name))
        stored_lines = _lines(getattr(stored, name))
        if len(lines) != len(stored_lines):
            return False
        if any(new != old and not is_same(old, new) for new, old in zip(lines, stored_lines, strict=True)):
            return False
    for name in differing:
        setattr(parse, name, getattr(stored, name))
    parse.worded_at = stored.worded_at
    return True


def _code_in(markdown: str) -> list[str]:
    return [code for code, _ in _CODE.findall(markdown) if code]


def _lines(value: str | list[str]) -> list[str]:
    return value.split("\n") if isinstance(value, str) else value
