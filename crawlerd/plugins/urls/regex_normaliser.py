"""Nutch's regex-normalize.xml: each rule in turn replaces all of its matches."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from crawlerd.model.errors import CrawlerdError, UsageError
from crawlerd.plugins.loading import Context
from crawlerd.plugins.urls.java import java_pattern, java_substitution
from crawlerd.plugins.urls.patterns import Pattern
from crawlerd.util.xml_file import child_text, parse_xml_file


@dataclass(frozen=True, slots=True)
class _Rule:
    where: str
    pattern: Pattern
    substitution: Callable[[Any], str]


class RegexNormaliser:
    def __init__(self, context: Context) -> None:
        path = context.settings.urls.normalise_file
        if not path:
            raise UsageError("urls.normalise_file: the URL normaliser regex needs a file of rules")
        root = parse_xml_file(context.text_of(path, "urls.normalise_file"), path, "regex-normalize")
        self._rules = [_rule(element, path) for element in root]
        self._max_length = context.settings.urls.max_length

    def normalise(self, url: str) -> str:
        for rule in self._rules:
            try:
                url = rule.pattern.replace(url, rule.substitution)
            except TimeoutError:
                raise CrawlerdError(f"the rule at {rule.where} takes too long on it") from None
            if len(url) > self._max_length:  # Stop now: each later rule could multiply the length.
                raise CrawlerdError(f"the rule at {rule.where} makes it longer than urls.max_length")
        return url


def _rule(element: Any, path: str) -> _Rule:
    text, substitution = child_text(element, "pattern"), child_text(element, "substitution")
    if element.tag != "regex" or not text or substitution is None:
        raise UsageError(
            f"{path}:{element.sourceline}: a rule is a <regex> with a <pattern>, "
            "and a <substitution> that may be empty"
        )
    where = f"{path}:{element.find('pattern').sourceline}"
    pattern = java_pattern(text, where)
    substitution_at = f"{path}:{element.find('substitution').sourceline}"
    return _Rule(where, pattern, java_substitution(substitution, pattern, substitution_at))
