"""The search language. These are pure functions.

query  = all { "OR" all }
all    = clause { ["AND"] clause }
clause = ["-" | "NOT" | "+"] ( "(" query ")" | [field ":"] (word | '"' phrase '"') )

People paste code and error messages, so whatever does not fit this grammar is text to search for. So is an
exclusion or a filter that some page has word for word, as in `IF NOT EXISTS`. Only an exact search refuses a query.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from crawlerd.model.errors import BadQuery
from crawlerd.search.query import filters, tokens
from crawlerd.search.query.quoting import GAP
from crawlerd.search.query.steps import MAX_QUERY_CHARS, Clause, Either, Group, Text, TextField

_MAX_NESTING = 10
_COMMAND_WORDS = 2  # A command's name is one of its first words, as in `sudo find`.
_TEXT_FIELDS: dict[str, TextField] = {"title": "title", "anchor": "anchor"}
_TOKEN = re.compile(
    rf"""(?P<sign>(?<![^\s(])[-+](?=[^\s+)-]))?
        (?: (?P<paren>[()])
          | (?:(?P<field>{"|".join([*filters.NAMES, *_TEXT_FIELDS])}):(?!:))?
            (?: "(?P<phrase>[^"]*)" | (?P<word>(?:[^\s()"]|(?<=\w)\([^\s()"]*\))+) )
          | (?P<stray_quote>") )""",
    re.X,
)
_COMPARISON = re.compile("[<>!=]?=|<>?|>")  # A query with such a word is code, and its AND and NOT are text.
# A name or a version, such as `os.path.join()`, `--dry-run` or `4.10.2`.
_JOINED = re.compile(r"[\W_]*[^\W_]+(?:(?:[-\u2010\u2011_./\\]+|::)[^\W_]+)+[\W_]*")
Token = re.Match[str]


@dataclass
class Query:
    text: str
    clause: Clause | None = None  # None if there is nothing to search for.
    sequence: list[str] = field(default_factory=list)  # The words that are not excluded, in order.
    spans: list[tuple[int, int]] = field(default_factory=list)  # Where in `text` those words were typed.
    # The spans whose words may take other forms.
    loose_spans: list[tuple[int, int]] = field(default_factory=list)
    # What is wrong with each filter that is read as text.
    bad_filters: list[str] = field(default_factory=list)
    excluded: list[tuple[str, Clause]] = field(default_factory=list)  # Each with its typed text.
    # The words of each name that was typed in joined parts, and of each quoted phrase, by the typed text.
    joined: dict[str, tuple[str, ...]] = field(default_factory=dict)
    phrases: dict[str, tuple[str, ...]] = field(default_factory=dict)
    filters: dict[str, Clause] = field(default_factory=dict)  # By their typed text. None of them is excluded.
    # If a page has one of these passages word for word, the query should be parsed again with it as `quoted`.
    passages: list[str] = field(default_factory=list)


def parse(
    text: str,
    exact: bool = False,
    quoted: Collection[str] = (),
    loosened: Collection[str] = (),
) -> Query:
    """`quoted` are the passages that some page has. The phrases in `loosened` are read as plain words."""
    if len(text) > MAX_QUERY_CHARS:
        raise BadQuery(f"the query is longer than {MAX_QUERY_CHARS} characters")
    text = text.encode(errors="replace").decode()
    query = _Parser(re.sub("[“”„]", '"', text), exact, quoted, loosened).parse()
    if exact and text.strip() and query.clause is None:
        raise _malformed("it has no word to search for")
    return query


def narrowed(clause: Clause | None, wanted: Mapping[str, str]) -> Clause | None:
    """`clause`, with filters that were given apart from the query."""
    try:
        required = [filters.parse_filter(name, value) for name, value in wanted.items()]
    except ValueError as error:
        raise BadQuery(str(error)) from None
    if not required:
        return clause
    return Group(required if clause is None else [clause, *required])


def texts_in(clause: Clause) -> Iterator[Text]:
    """Those that a page may match, and not those that exclude it."""
    match clause:
        case Text():
            yield clause
        case Either(choices):
            for choice in choices:
                yield from texts_in(choice)
        case Group(required, optional):
            for part in (*required, *optional):
                yield from texts_in(part)


def is_strict(clause: Clause) -> bool:
    """Whether the clause asks for more than some of its words."""
    match clause:
        case Text():
            return clause.as_typed
        case Either(choices):
            return any(map(is_strict, choices))
        case Group(required, optional, excluded):
            return bool(required or excluded) or any(map(is_strict, optional))
    return True


def _only_exclusions(clause: Clause) -> list[Clause]:
    match clause:
        case Either([Group([], [], excluded)]):
            return excluded
    return []


def _malformed(problem: str) -> BadQuery:
    return BadQuery(f"malformed query: {problem}")


class _Parser:
    """Recursive descent. `_at` is the place of the next token."""

    def __init__(self, text: str, exact: bool, quoted: Collection[str], loosened: Collection[str]) -> None:
        self._query = Query(text)
        self._exact = exact
        self._quoted = quoted
        self._loosened = loosened
        self._tokens = self._paired(list(_TOKEN.finditer(text)))
        self._is_code = not exact and any(_COMPARISON.fullmatch(token[0]) for token in self._tokens)
        self._at = 0
        self._depth = 0  # In brackets.
        self._may_exclude = True  # False while a query that only excludes is read again, as text.

    def parse(self) -> Query:
        self._query.clause = self._any_of(is_excluded=False)
        return self._query

    def _complain(self, problem: str) -> None:
        if self._exact:
            raise _malformed(problem)

    def _paired(self, found: list[Token]) -> list[Token]:
        """Without the brackets and quotation marks that have no partner, or that lie too deep."""
        dropped = set()
        opened: list[Token] = []
        for token in found:
            if token["stray_quote"]:
                self._complain("a quotation mark is not closed")
                dropped.add(token)
            elif token["paren"] == "(":
                opened.append(token)
            elif token["paren"] and not opened:
                self._complain('a ")" has no "("')
                dropped.add(token)
            elif token["paren"]:
                partner = opened.pop()
                if len(opened) >= _MAX_NESTING:
                    self._complain(f"brackets are nested more than {_MAX_NESTING} deep")
                    dropped |= {partner, token}
        if opened:
            self._complain('a "(" is not closed')
        dropped.update(opened)
        return [token for token in found if token not in dropped]

    def _peek(self, ahead: int = 0) -> str:
        """The end of the query reads as a closing bracket."""
        at = self._at + ahead
        return self._tokens[at][0] if at < len(self._tokens) else ")"

    def _is_operator(self, name: str, has_word_before: bool = True) -> bool:
        if self._peek() != name or (self._is_code and name != "OR"):
            return False
        if not has_word_before:
            self._complain(f"{name} needs a word before it")
            return False
        if self._peek(1) in ("AND", "OR", ")"):
            self._complain(f"{name} needs a word after it")
            return False
        return True

    def _skip_operator(self, is_excluded: bool) -> None:
        """The operator stays in the sequence of words, so that a page with `CREATE OR REPLACE` ranks first."""
        if not is_excluded:
            self._query.sequence.append(self._peek().lower())
        self._at += 1

    def _any_of(self, is_excluded: bool) -> Clause | None:
        choices = [self._all_of(is_excluded)]
        while self._peek() == "OR":
            self._skip_operator(is_excluded)
            choices.append(self._all_of(is_excluded))
        kept: list[Clause] = [choice for choice in choices if choice is not None]
        return Either(kept) if kept else None

    def _all_of(self, is_excluded: bool) -> Group | None:
        start = self._at
        told = len(self._query.excluded)
        group = Group()
        last: Clause | None = None
        while self._peek() != ")" and not self._is_operator("OR", self._at > start):
            follows_and = self._is_operator("AND", self._at > start)
            if follows_and:
                self._skip_operator(is_excluded)
                if group.optional and group.optional[-1] is last:
                    group.required.append(group.optional.pop())
            if self._is_exclusion():
                self._exclude(group)
                last = None
            elif last := self._clause(is_excluded):
                if exclusions := _only_exclusions(last):  # As in `loop AND (NOT windows)`.
                    group.excluded.extend(exclusions)
                    continue
                is_needed = follows_and or is_excluded or is_strict(last)
                (group.required if is_needed else group.optional).append(last)
        if group.required or group.optional:
            return group
        if not group.excluded:
            return None
        self._complain("it only excludes; add a word to search for")
        if self._depth:
            return group
        if not (self._may_exclude and any(texts_in(Group(group.excluded)))):
            return Group([filters.EVERY_PAGE], excluded=group.excluded)
        del self._query.excluded[told:]
        self._at = start
        self._may_exclude = False
        as_text = self._all_of(is_excluded)
        self._may_exclude = True
        return as_text

    def _is_exclusion(self) -> bool:
        token = self._tokens[self._at]
        is_not = self._is_operator("NOT")
        if not (is_not or token["sign"] == "-"):
            return False
        operand = self._tokens[self._at + 1] if is_not else token
        if not self._may_exclude and operand["field"] not in filters.NAMES:
            return False
        if self._exact:
            return True
        if not is_not and re.fullmatch("-[A-Za-z0-9]", token[0]):  # A command's option, or a number.
            return False
        before = self._tokens[max(self._at - 1, 0)]
        passages = [self._passage(before, operand)]
        if is_not and operand[0].isupper():
            passages.append(self._passage(token, operand))
        if not is_not and token["word"] and not token["field"]:
            first = self._tokens[: min(self._at, _COMMAND_WORDS)]
            passages += [
                f"{name[0]}{GAP}{token[0]}" for name in first if name[0][0].isalpha() and name["word"]
            ]
        return not self._is_quoted(*passages)

    def _passage(self, first: Token, last: Token) -> str:
        return " ".join(self._query.text[first.start() : last.end()].split())

    def _is_quoted(self, *passages: str) -> bool:
        self._query.passages += passages
        return any(passage in self._quoted for passage in passages)

    def _exclude(self, group: Group) -> None:
        if self._peek() == "NOT":
            self._at += 1
        start = self._tokens[self._at].start()
        if clause := self._clause(is_excluded=True):
            group.excluded.append(clause)
            typed = self._query.text[start : self._tokens[self._at - 1].end()]
            self._query.excluded.append((typed.removeprefix("-"), clause))

    def _clause(self, is_excluded: bool) -> Clause | None:
        token = self._tokens[self._at]
        self._at += 1
        if token["paren"]:
            self._depth += 1
            clause = self._any_of(is_excluded)
            self._depth -= 1
            self._at += 1
            return Group([clause]) if clause and token["sign"] == "+" else clause
        part = "word" if token["word"] else "phrase"
        start, end = token.span(part)
        name = token["field"] or ""
        is_pasted = bool(name) and self._is_pasted(token)
        if name in filters.NAMES and not is_pasted:
            try:
                clause = filters.parse_filter(name, token[part])
                if not is_excluded:
                    self._query.filters[token[0]] = clause
                return clause
            except ValueError as error:
                self._complain(str(error))
                self._query.bad_filters.append(str(error))
        loose_span = (start, end)  # A filter's name is never corrected.
        if is_pasted or name in filters.NAMES:
            start = token.start("field")
            name = ""
        words = tokens.words(self._query.text[start:end])
        if not words:
            return None
        typed = self._query.text[start:end]
        as_typed = self._exact or is_excluded or token["sign"] == "+" or bool(name)
        if not as_typed and part == "phrase" and typed not in self._loosened:
            self._query.phrases[typed] = tuple(words)
            as_typed = True
        if not as_typed and len(words) > 1 and _JOINED.fullmatch(typed) and tokens.units(words) == words:
            self._query.joined[typed] = tuple(words)
        if not is_excluded:
            self._query.sequence += words
            # A hyphen that excludes nothing is part of the word, as in the option `-f`.
            has_hyphen = token["sign"] == "-" and token.end("sign") == start
            self._query.spans.append((token.start() if has_hyphen else start, end))
        if not as_typed:
            self._query.loose_spans.append(loose_span)
        return Text(tuple(words), as_typed, _TEXT_FIELDS.get(name))

    def _is_pasted(self, token: Token) -> bool:
        """Whether a word that starts with a field's name is text."""
        if len(self._tokens) > 1 and self._is_quoted(" ".join(self._query.text.split())):
            return True
        if token[0] not in self._quoted:
            return False
        self._query.bad_filters.append(f"no page passes {token[0]}, but a page has that text")
        return True
