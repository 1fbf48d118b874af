"""How nearly a query is a page's name. These are pure functions.

A heavy weight on titles would find pages by name, but would spoil every other search. So a name is a signal of its own.
"""

import re
from collections.abc import Iterable
from urllib.parse import parse_qsl, unquote

from crawlerd.plugins.urls.parts import path_of
from crawlerd.search.query import tokens
from crawlerd.search.query.scanning import searchable, stems_of
from crawlerd.search.query.sought import Sought
from crawlerd.search.query.steps import Plan

# A title such as "os — Operating system interfaces | Python" has several names. So has "ls(1) Manual Page".
_SEPARATOR = re.compile(r"\s[-–—|·•»›/:]+\s|:\s|\s\(|(?<=\w)\([1-9][a-z]*\)|[—|｜]")
_SECTION_NUMBER = re.compile(r"^\s*[0-9]+(\.[0-9]+)*\.\s")
# Only known extensions are listed, as "/os.path" has none. ".js" is left out, as "/node.js" is a name.
_EXTENSION = re.compile(
    r"\.(?:[sx]?html?|php\d?|aspx?|jspx?|cfm|cgi|md|markdown|rst|txt|[ct]sv|xml|pdf|rtf|epub|docx?|xlsx?|pptx?|od[tsp])$",
    re.I,
)
_DIRECTORY_INDEX = re.compile(r"/(?:index|default)$", re.I)
_MAX_NAME_CHARS = 200
_MAX_LESSER_NAMES_CHARS = 8000
_MAX_LESSER_NAMES_READ = 10
NAMED = 0.9  # From this share on, the query counts as the page's name.
LESSER_NAME = 0.75  # A section's heading, or a link's text, against the title or the first heading.
_LEAST_SHARE = 0.5  # A lesser share adds next to nothing to a score.
_OTHER_OWNER = 0.6  # For the term `--all` on the page of one command, and a query that names another.
_WITH_PATH = 0.75  # For the name "Event Loop" at /asyncio/loop.html, and the query "asyncio event loop".
_WITHOUT_STOP_WORDS = 0.8  # For the name "Scope" and the query "what is a scope".


def stored(title: str, headings: list[str], anchors: list[str]) -> bytes:
    """A page's names, a line each. The first two lines are its title and its first heading."""
    main = [title, headings[0] if headings else ""]
    lines = [" ".join(name[:_MAX_NAME_CHARS].split()) for name in (*main, *headings[1:], *anchors)]
    return "\n".join([*lines[:2], "\n".join(lines[2:])[:_MAX_LESSER_NAMES_CHARS]]).encode()


def _words_in_path(url: str) -> frozenset[str]:
    """The words that name the page: not its extension, a final "index" or "default", or the names of parameters."""
    path, _, query = path_of(url).partition("?")
    path = _DIRECTORY_INDEX.sub("", _EXTENSION.sub("", unquote(path)))
    values = [value for _, value in parse_qsl(query)]
    return frozenset(tokens.units(tokens.words(" ".join([path, *values]))))


def _parts(names: Iterable[str]) -> list[list[str]]:
    """The words of each name, and of each of its parts between separators."""
    lines = [_SECTION_NUMBER.sub("", name) for name in names if name]
    parts = {part for line in lines for part in (line, *_SEPARATOR.split(line))}
    return [tokens.units(tokens.words(part)) for part in parts]


def _part_of(plan: Plan, text: str) -> Plan:
    sequence = tuple(tokens.words(text))
    return Plan(plan.clause, {word: plan.words[word] for word in sequence if word in plan.words}, sequence)


class TermNaming:
    """How nearly a query names a page that defines a term of it."""

    def __init__(self, plan: Plan, sought: Sought) -> None:
        self._is_code = sought.is_code
        self._owner = Naming(_part_of(plan, sought.owner)) if sought.owner else None

    def share(self, stored_names: bytes) -> float:
        """A plain word is no more than a heading. Code is a name, if the rest of the query names the page."""
        if not self._is_code:
            return LESSER_NAME
        if self._owner is None:
            return NAMED
        return _OTHER_OWNER + (NAMED - _OTHER_OWNER) * self._owner.main_share(stored_names)


class Naming:
    def __init__(self, plan: Plan) -> None:
        typed = set(tokens.units(plan.sequence))
        self._words = [word for word in plan.words.values() if word.forms]
        rarest_first = sorted(self._words, key=lambda word: -word.weight)
        self._stems = [(word, [stem.split()[0] for stem in stems_of(word)]) for word in rarest_first]
        self._shares = dict.fromkeys(typed, 1.0)
        for word in self._words:
            self._shares = word.forms | self._shares
        self._has_pairs = any(" " in form for form in self._shares)
        self._stop_words = typed.difference(*(word.forms for word in self._words), plan.words)
        self.weight = sum(word.weight for word in self._words)

    def share(self, stored_names: bytes, url: str) -> float:
        """From 0 to 1, which is for a query that is the page's title and nothing more."""
        if not self._words:
            return 0.0
        title, heading, lesser = stored_names.split(b"\n", 2)
        may_count = self._has_enough(b"%b %b %b" % (title, heading, unquote(url).encode()), _LEAST_SHARE)
        main = _parts({title.decode(), heading.decode()}) if may_count else []
        share = self._best(main)
        if 0 < share < _WITH_PATH:
            in_path = _words_in_path(url)
            if not in_path.isdisjoint(self._shares):
                share = max(share, _WITH_PATH * self._best(main, in_path))
        if share < LESSER_NAME and self._has_enough(lesser, 1.0):
            share = max(share, LESSER_NAME * self._best(_parts(self._with_every_word(lesser.decode()))))
        return share

    def main_share(self, stored_names: bytes) -> float:
        """By the page's title and first heading alone."""
        return self._best(_parts(stored_names.decode().split("\n", 2)[:2]))

    def is_title(self, title: str, headings: list[str]) -> bool:
        """Whether the query is the page's title or first heading, or a part of one between separators."""
        main = "\n".join(name[:_MAX_NAME_CHARS] for name in (title, *headings[:1]))
        return self._has_enough(main.encode(), 1.0) and self._best(_parts(main.split("\n"))) >= NAMED

    def _has_enough(self, names: bytes, share: float) -> bool:
        """A quick test of whether the names may have this share of the query's weight."""
        text = names.lower() if names.isascii() else searchable(names.decode())
        may_lack = (1 - share) * self.weight
        for word, stems in self._stems:
            if not any(stem in text for stem in stems):
                may_lack -= word.weight
                if may_lack < 0:
                    return False
        return True

    def _with_every_word(self, names: str) -> list[str]:
        """A quick test, which lets some names through that have a word only as part of another."""
        lines = tokens.folded(names).split("\n")
        for word in self._words:
            lines = [line for line in lines if any(form in line for form in word.forms)]
        return sorted(lines, key=lambda line: len(_SEPARATOR.split(line)[0]))[:_MAX_LESSER_NAMES_READ]

    def _best(self, names: list[list[str]], in_path: frozenset[str] = frozenset()) -> float:
        return max((self._share(name, in_path) for name in names), default=0.0)

    def _paired(self, name: list[str]) -> list[str]:
        """Two words of the name become one where they are a form of a query's word, as "e mail" is of "email"."""
        words: list[str] = []
        for word in name:
            if words and f"{words[-1]} {word}" in self._shares:
                words[-1] += f" {word}"
            else:
                words.append(word)
        return words

    def _share(self, name: list[str], in_path: frozenset[str]) -> float:
        """How much of the name is in the query, times how much of the query is in the name or the URL's path."""
        if self._has_pairs:
            name = self._paired(name)
        covered = sum(self._shares.get(word, 0.0) for word in name)
        # A page that was indexed after the query's words were looked up can match, though no word has a weight.
        if not (covered and self.weight):
            return 0.0
        known = in_path.union(name)
        used = sum(word.weight for word in self._words if not known.isdisjoint(word.forms))
        share = covered / len(name) * used / self.weight
        return share if self._stop_words.issubset(name) else share * _WITHOUT_STOP_WORDS
