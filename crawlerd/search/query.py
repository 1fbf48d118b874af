"""The search language.

query  = all { "OR" all }
all    = clause { ["AND"] clause }
clause = ["-" | "NOT" | "+"] ( "(" query ")" | [field ":"] (word | '"' phrase '"') )

Anything else is text to search for, so `std::vector` and `os.path` are phrases, not syntax.
"""

import re

from tantivy import Occur, Query

from crawlerd.errors import UsageError
from crawlerd.search.schema import SCHEMA, words
from crawlerd.urls.normalise import resolve
from crawlerd.urls.parts import host_of

MAX_CHARS = 1000
_MAX_NESTING = 10
_FIELD_WEIGHTS = {"title": 3.0, "anchor": 2.0, "content": 1.0, "extra": 0.5}
_TOKEN = re.compile(
    r"""(?P<sign>[-+](?=[^\s+-]))?
        (?: (?P<paren>[()])
          | (?:(?P<field>host|site|type|tag|title|anchor):(?!:))?
            (?: "(?P<phrase>[^"]*)(?P<closed>"?) | (?P<word>(?:[^\s()"]|(?<=\w)\([^\s()"]*\))+) ) )""",
    re.X,
)


def compile_query(text: str) -> Query:
    if len(text) > MAX_CHARS:
        raise UsageError(f"the query is longer than {MAX_CHARS} characters")
    text = text.encode(errors="replace").decode().replace("“", '"').replace("”", '"')
    parser = _Parser(list(_TOKEN.finditer(text)))
    query = parser.any_of(0)
    if parser.tokens:
        raise _malformed('a ")" has no "("')
    if query is None:
        raise _malformed("it has no word to search for")
    return query


def _malformed(problem: str) -> UsageError:
    return UsageError(f"malformed query: {problem}")


class _Parser:
    """Recursive descent. `tokens` is reversed, so that the next token is the last."""

    def __init__(self, tokens: list[re.Match[str]]) -> None:
        self.tokens = tokens[::-1]

    def _next_is(self, *texts: str) -> bool:
        return bool(self.tokens) and self.tokens[-1][0] in texts

    def _skip_operator(self, operator: str) -> bool:
        if not self._next_is(operator):
            return False
        self.tokens.pop()
        if not self.tokens or self._next_is("AND", "OR", ")"):
            raise _malformed(f"{operator} needs a word after it")
        return True

    def any_of(self, nesting: int) -> Query | None:
        if nesting > _MAX_NESTING:
            raise _malformed(f"brackets are nested more than {_MAX_NESTING} deep")
        if self._next_is("AND", "OR"):
            raise _malformed(f"{self.tokens[-1][0]} needs a word before it")
        choices = [self._all_of(nesting)]
        while self._skip_operator("OR"):
            choices.append(self._all_of(nesting))
        clauses = [(Occur.Should, choice) for choice in choices if choice is not None]
        return Query.boolean_query(clauses) if clauses else None

    def _all_of(self, nesting: int) -> Query | None:
        clauses = []
        while self.tokens and not self._next_is("OR", ")"):
            self._skip_operator("AND")
            negated = self._skip_operator("NOT")
            token = self.tokens.pop()
            query = self._group(token, nesting) if token["paren"] else _leaf(token)
            if query is not None:
                clauses.append((Occur.MustNot if negated or token["sign"] == "-" else Occur.Must, query))
        if clauses and all(occur == Occur.MustNot for occur, _ in clauses):
            raise _malformed("it only excludes; add a word to search for")
        return Query.boolean_query(clauses) if clauses else None

    def _group(self, token: re.Match[str], nesting: int) -> Query | None:
        if token["paren"] == ")":
            raise _malformed(f'"{token["sign"]}" needs a word after it')
        query = self.any_of(nesting + 1)
        if not self._next_is(")"):
            raise _malformed('a "(" is not closed')
        self.tokens.pop()
        return query


def _leaf(token: re.Match[str]) -> Query | None:
    if token["word"] is None and not token["closed"]:
        raise _malformed("a quotation mark is not closed")
    field = token["field"]
    text = token["word"] or token["phrase"]
    if field in ("host", "site"):
        try:
            return _exactly("site", host_of(resolve(text if "://" in text else f"http://{text}")))
        except (ValueError, IndexError):
            raise _malformed(f"{text!r} is not a host name") from None
    if field in ("type", "tag"):
        return _exactly(field, text.lower())
    if not (terms := words(text)):
        return None
    weights = {field: 1.0} if field else _FIELD_WEIGHTS
    return Query.boolean_query(
        [(Occur.Should, Query.boost_query(_phrase(name, terms), weight)) for name, weight in weights.items()]
    )


def _exactly(field: str, value: str) -> Query:
    """A term that narrows a search, but adds too little to the score to reorder the hits."""
    return Query.const_score_query(Query.term_query(SCHEMA, field, value, "basic"), 0.001)


def _phrase(field: str, terms: list[str]) -> Query:
    if len(terms) == 1:
        return Query.term_query(SCHEMA, field, terms[0], "freq")
    return Query.phrase_query(SCHEMA, field, list(terms))
