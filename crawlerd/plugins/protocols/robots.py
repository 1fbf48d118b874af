"""robots.txt (RFC 9309): the rules for one agent, each with its line. Knows nothing of fetching."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from msgspec import Struct
from w3lib.encoding import read_bom

from crawlerd.plugins.urls.normalise import tidy_escapes
from crawlerd.plugins.urls.parts import path_of

MAX_BYTES = 512 * 1024  # Section 2.5 asks for at least 500 KiB.
MAX_SITEMAPS = 1000

# This also accepts misspellings that show a clear wish to keep crawlers out.
_LINE = re.compile(
    r"\s*(?:(?P<agent>user[- ]?agent)|(?P<allow>allow)|(?P<disallow>d[ie]s+al+[oa]w|diasllow)"
    r"|(?P<delay>crawl[- ]?delay)|(?P<sitemap>site-?map))(?:\s*:|\s)",
    re.I,
)
_TOKEN = re.compile(r"\*(?=\s|$)|[A-Za-z0-9_-]*")
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_PLAIN = re.compile(r"[A-Za-z0-9/._~?=&-]*")


class Rule(Struct, array_like=True, frozen=True, gc=False):
    allow: bool
    pieces: tuple[str, ...]  # The pattern, split at each "*".
    anchored: bool  # It ended in "$".
    line: int
    text: str

    def matches(self, path: str) -> bool:
        pieces = self.pieces
        if not path.startswith(pieces[0]):
            return False
        at = len(pieces[0])
        if len(pieces) == 1:
            return not self.anchored or at == len(path)
        for piece in pieces[1:-1]:  # A piece's earliest match is always the best, so nothing backtracks.
            at = path.find(piece, at)
            if at < 0:
                return False
            at += len(piece)
        return path.endswith(pieces[-1], at) if self.anchored else path.find(pieces[-1], at) >= 0

    def __str__(self) -> str:
        return f"robots.txt line {self.line}: {'Allow' if self.allow else 'Disallow'}: {self.text}"


class Robots(Struct, array_like=True, frozen=True, gc=False):
    rules: tuple[Rule, ...] = ()  # Most specific first.
    delay_s: float = 0.0
    sitemaps: tuple[str, ...] = ()

    def ban_on(self, url: str) -> Rule | None:
        rule = self.deciding_rule(path_of(url).partition("#")[0]) if self.rules else None
        return None if rule is None or rule.allow else rule

    def deciding_rule(self, path: str) -> Rule | None:
        """The rule for a path with its query; None means allowed."""
        if not self.rules or path == "/robots.txt":
            return None
        path = _spelling(path)
        return next((rule for rule in self.rules if rule.matches(path)), None)


def _spelling(text: str) -> str:
    """One spelling for rules and paths alike (sections 2.2.2 and 2.2.3)."""
    if _PLAIN.fullmatch(text):
        return text
    return tidy_escapes(quote(text, safe="%/?=&;:@+,!()[]", errors="surrogateescape"))


def _decoded(body: bytes) -> str:
    """A byte that is not UTF-8 stays in the text as a lone surrogate."""
    encoding, mark = read_bom(body)
    body = body.removeprefix(mark or b"")
    if encoding in (None, "utf-8"):
        return body.decode(errors="surrogateescape")
    return body.decode(str(encoding), "replace")


def _readable(text: str) -> str:
    """Text that is not UTF-8 is taken for Latin-1, in the form in which browsers know that."""
    if _STRAY_BYTE.search(text):
        return text.encode(errors="surrogateescape").decode("cp1252", "replace")
    return text


def _rules(allow: bool, text: str, line: int) -> Iterator[Rule]:
    """A pattern in Latin-1 matches the escapes of its own bytes, and also those of its letters in UTF-8."""
    readable = _readable(text)
    for pattern in dict.fromkeys((text, readable)):
        pieces = tuple(_spelling(piece) for piece in re.split(r"\*+", pattern.removesuffix("$")))
        yield Rule(allow, pieces, pattern.endswith("$"), line, readable[:200])


def _precedence(rule: Rule) -> tuple[int, bool]:
    """The longest pattern decides, and Allow wins a tie (section 2.2.2)."""
    pattern = "*".join(rule.pieces) + ("$" if rule.anchored else "")
    return len(pattern), rule.allow


def parse_robots(body: bytes, agent: str, whole: bool = True) -> Robots:
    """All groups that name `agent` apply; if none does, all that name "*" (section 2.2.1)."""
    lines = re.split("\r\n|\r|\n", _decoded(body[:MAX_BYTES]))
    if not whole or len(body) > MAX_BYTES:
        lines.pop()  # The last line is cut, and part of a rule would mean something else.
    agent = agent.lower()
    rules: dict[str, list[Rule]] = {}
    delays: dict[str, float] = {}
    sitemaps: list[str] = []
    group: set[str] = set()
    # A Crawl-delay does not end a run of User-agent lines (section 2.2.4), but is only for those above it.
    delay_group: set[str] = set()
    after_rule = after_delay = False
    for number, line in enumerate(lines, 1):
        line = line.partition("#")[0]
        if not (match := _LINE.match(line)):
            continue
        value = line[match.end() :].strip()
        if match["agent"]:
            if after_rule:
                group = set()
            if after_rule or after_delay:
                delay_group = set()
            after_rule = after_delay = False
            token = _TOKEN.findall(value)[0].lower()
            if token in (agent, "*"):
                group.add(token)
                delay_group.add(token)
                rules.setdefault(token, [])
        elif match["sitemap"]:
            sitemaps.append(_STRAY_BYTE.sub(lambda byte: _spelling(byte[0]), value))
        elif match["delay"]:
            after_delay = True
            if seconds := re.match(r"\d{1,9}(\.\d*)?|\.\d+", value.replace(",", ".")):
                for token in delay_group:
                    delays[token] = max(delays.get(token, 0.0), float(seconds[0]))
        else:
            after_rule = True
            if value:
                for token in group:
                    rules[token].extend(_rules(bool(match["allow"]), value, number))
    ours = agent if agent in rules else "*"
    ranked = sorted(rules.get(ours, []), key=_precedence, reverse=True)
    return Robots(tuple(ranked), delays.get(ours, 0.0), tuple(dict.fromkeys(sitemaps))[:MAX_SITEMAPS])
