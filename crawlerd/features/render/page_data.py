"""Whether a short page shows the data that it has loaded, or else perhaps an error message. No I/O.

An error message comes from a script, a template or a table of translations. Content comes from data that bears the
page's name, or from data of which the page shows nearly all.
"""

import re

import msgspec

from crawlerd.features.render.wire import Resource

_MAX_BYTES = 16_384
_MAX_ANSWERS = 32
_NEARLY_ALL = 0.8
_WORD = re.compile(r"\w+")


class PageData:
    """The small answers to one page's requests for data."""

    def __init__(self) -> None:
        self._answers: list[tuple[Resource, bool]] = []

    def add(self, resource: Resource, bears_name: bool) -> None:
        may_be_template = "html" in resource.headers.get("content-type", "") and not bears_name
        has_room = len(resource.body) <= _MAX_BYTES and len(self._answers) < _MAX_ANSWERS
        if resource.status == 200 and has_room and not may_be_template:
            self._answers.append((resource, bears_name))

    def accounts_for(self, text: str) -> bool:
        shown = _words(text)
        content: set[str] = set()
        for resource, bears_name in self._answers:
            words = _words(_text_of(resource.body))
            if bears_name or _is_nearly_within(words, shown):
                content |= words
        return _is_nearly_within(shown, content)


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))


def _is_nearly_within(words: set[str], others: set[str]) -> bool:
    return sum(map(len, words & others)) > _NEARLY_ALL * sum(map(len, words))


def _text_of(body: bytes) -> str:
    """Of JSON, only the values."""
    try:
        todo = [msgspec.json.decode(body)]
    except (msgspec.MsgspecError, UnicodeError, RecursionError):
        return body.decode(errors="replace")
    texts = []
    while todo:
        value = todo.pop()
        if isinstance(value, dict):
            todo += value.values()
        elif isinstance(value, list):
            todo += value
        else:
            texts.append(str(value))
    return " ".join(texts)
