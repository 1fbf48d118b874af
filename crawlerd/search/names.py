"""How nearly a query is a page's name. These are pure functions.

A heavy weight on titles would find pages by name, but would spoil every other search. So a name is a signal of its own.
"""

import re

from crawlerd.search import tokens
from crawlerd.search.steps import Plan

# A title such as "os — Operating system interfaces | Python" has several names.
_SEPARATOR = re.compile(r"\s[-–—|·•»›/:]+\s|:\s|\s\(|[—|｜]")
_SECTION_NUMBER = re.compile(r"^\s*[0-9]+(\.[0-9]+)*\.\s")
_STOP_WORD_SHARE = 0.05  # Of the query's weight, for each stop word.


class Naming:
    def __init__(self, plan: Plan) -> None:
        self._typed = set(tokens.units(plan.sequence))
        self._words = list(plan.words.values())
        self._shares = dict.fromkeys(self._typed, 1.0)
        for word in self._words:
            self._shares = word.forms | self._shares
        self._stop_words = self._typed.difference(*(word.forms for word in self._words), plan.words)
        self.weight = sum(word.weight for word in self._words)

    def share(self, names: str) -> float:
        """From 0 to 1, which is for a query that is one of the names and nothing more. `names` has one a line."""
        if not self._words:
            return 0.0
        lines = [_SECTION_NUMBER.sub("", line) for line in names.splitlines()]
        parts = {part for line in lines for part in (line, *_SEPARATOR.split(line))}
        return max((self._share(tokens.units(tokens.words(part))) for part in parts), default=0.0)

    def _share(self, name: list[str]) -> float:
        covered = sum(self._shares.get(word, 0.0) for word in name)
        if not covered:
            return 0.0
        used = sum(word.weight for word in self._words if not word.forms.keys().isdisjoint(name))
        unused_stop_words = len(self._stop_words.difference(name))
        return covered / len(name) * used / self.weight / (1 + _STOP_WORD_SHARE * unused_stop_words)
