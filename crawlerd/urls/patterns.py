"""Regular expressions from the settings, run so that no URL can make one stall the daemon.

RE2 takes linear time. What it cannot compile (back-references, look-around) runs on a
backtracking engine under a deadline.
"""

from typing import Any

import re2
import regex

from crawlerd.errors import UsageError

DEADLINE_S = 0.02


class Pattern:
    """`search` raises TimeoutError at the deadline."""

    def __init__(self, text: str, where: str) -> None:
        self.text = text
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
                raise UsageError(f"{where}: {text} is not a valid regular expression: {error}") from None

    def search(self, url: str) -> bool:
        return self._compiled.search(url, **self._deadline) is not None
