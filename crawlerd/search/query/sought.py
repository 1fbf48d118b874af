"""A query, read as the name of something that a page may define. No I/O."""

from typing import NamedTuple

from crawlerd.plugins.parsers.terms import CODE, MAX_NAME_WORDS
from crawlerd.search.query.steps import Plan


class Sought(NamedTuple):
    """The query's other words may say whose name it is, as in `git commit --amend`."""

    name: str
    owner: str

    @property
    def is_code(self) -> bool:
        return " " not in self.name and CODE.search(self.name) is not None


def sought_by(plan: Plan) -> list[Sought]:
    """The corrected query as a name, and then each word that looks like code, from the last. A long query has none."""
    words = (plan.text or plan.typed).replace("`", " ").replace("()", " ").split()
    if not 0 < len(words) <= MAX_NAME_WORDS:
        return []
    sought = [Sought(" ".join(words), "")]
    for word in filter(CODE.search, reversed(words)) if len(words) > 1 else ():
        sought.append(Sought(word.partition("=")[0], " ".join(other for other in words if other != word)))
    return sought
