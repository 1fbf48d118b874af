"""Nutch's regex-urlfilter.txt: the first rule that matches decides, and a URL that none matches is refused."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from crawlerd.model.errors import UsageError
from crawlerd.plugins.loading import Context
from crawlerd.plugins.urls.java import java_pattern
from crawlerd.plugins.urls.parts import domain_of, host_of
from crawlerd.plugins.urls.patterns import Pattern


@dataclass(frozen=True, slots=True)
class _Rule:
    where: str
    accepts: bool
    pattern: Pattern
    site: str | None  # The only host or registered domain that it applies to.

    def matches(self, url: str) -> bool:
        if self.site:
            host = host_of(url)
            if self.site not in (host, domain_of(host)):
                return False
        return self.pattern.search(url)


class RegexFilter:
    """The rules of `urls.filter_file`. As in Nutch, they apply to seeds too."""

    def __init__(self, context: Context) -> None:
        path = context.settings.urls.filter_file
        if not path:
            raise UsageError("urls.filter_file: the URL filter regex needs a file of rules")
        self._path = path
        self._rules = list(_rules(context.text_of(path, "urls.filter_file"), path))
        if not self._rules:
            raise UsageError(
                f"{path} has no rules, so it would refuse every URL; a rule starts its line with + or -"
            )

    def refusal(self, url: str, seed: bool) -> str | None:
        for rule in self._rules:
            try:
                if rule.matches(url):
                    return None if rule.accepts else f"refused by {rule.where}: -{rule.pattern.text}"
            except TimeoutError:
                return f"refused because the rule at {rule.where} takes too long on it"
        return f"no rule in {self._path} accepts it"


def indented_rules(text: str) -> list[int]:
    """The lines that look like rules but, to Nutch and so here, are comments."""
    return [number for number, line in _lines(text) if re.match(r" \s*[-+]\S", line)]


def _lines(text: str) -> Iterator[tuple[int, str]]:
    return enumerate((line.rstrip() for line in re.split(r"\r\n?|\n", text)), 1)


def _rules(text: str, path: str) -> Iterator[_Rule]:
    site = None
    for number, line in _lines(text):
        where = f"{path}:{number}"
        match line[:1]:
            case "" | " " | "#":
                pass
            case "+" | "-":
                yield _Rule(where, line[0] == "+", java_pattern(line[1:], where, only_searched=True), site)
            case ">":
                site = line[1:].strip().lower()
            case "<":
                site = None
            case _:
                raise UsageError(f"{where}: a line must start with +, -, >, < or #, not with {line[0]!r}")
