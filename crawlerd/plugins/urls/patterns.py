"""Regular expressions from the settings, run so that no URL can make one stall the daemon.

RE2 takes linear time. What it cannot compile (back-references, look-around) runs on a
backtracking engine under a deadline.
"""

import time
from collections.abc import Callable
from typing import Any

import re2
import regex

from crawlerd.model.errors import UsageError

DEADLINE_S = 0.02


class Pattern:
    """`search` and `replace` raise TimeoutError at the deadline."""

    def __init__(self, text: str, where: str, written: str | None = None) -> None:
        """`written` is what the user wrote, if `text` is a translation of that."""
        self.text = written or text
        self._deadline: dict[str, float] = {}
        options = re2.Options()
        options.log_errors = False
        try:
            self._compiled: Any = re2.compile(text, options)
        except re2.error:
            self._deadline = {"timeout": DEADLINE_S}
            try:
                self._compiled = regex.compile(text)
            except regex.error as error:
                problem = str(error).partition(" at position")[0] if written else error
                raise UsageError(
                    f"{where}: {self.text} is not a valid regular expression: {problem}"
                ) from None
        self.groups: int = self._compiled.groups
        self.group_numbers: dict[str, int] = dict(self._compiled.groupindex)

    def search(self, url: str) -> bool:
        return self._compiled.search(url, **self._deadline) is not None

    def replace(self, url: str, replacement: Callable[[Any], str]) -> str:
        """Replace every match. The engines' own `sub` methods disagree about empty matches."""
        pieces: list[str] = []
        copied = 0  # `pieces` covers the URL up to here.
        start = 0
        deadline = self._deadline
        began_s = time.thread_time()
        while start <= len(url) and (match := self._compiled.search(url, start, **deadline)):
            pieces += url[copied : match.start()], replacement(match)
            copied = match.end()
            is_empty = match.start() == match.end()
            start = copied + 1 if is_empty else copied
            if deadline and time.thread_time() - began_s > DEADLINE_S:
                raise TimeoutError
        return "".join(pieces) + url[copied:]
