"""The technical part of an explanation, with each figure explained. The web page and `explain` both show it."""

import shlex
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from crawlerd.model.results import Explanation, Row, Step

CHECK_NAMES = {
    "scope": "Scope",
    "rules": "URL filters",
    "address": "Address",
    "robots": "robots.txt",
    "yield": "Similar URLs",
    "content": "Content",
}
_FILTER_WORDS = {
    "opic": "for the score that it has from links",
    "depth": "for its distance from a seed",
    "linkrank": "for its rank in the graph of links",
    "similarity": "for its likeness to the crawl's topic",
    "tld": "for its top-level domain",
}


class Figures(NamedTuple):
    name: str
    title: str
    meaning: str
    rows: list[tuple[str, str]]  # Each figure, and what it stands for.


def command_line(step: Step, directory: Path | None) -> str:
    """The step's command, quoted for a shell."""
    options = ["--dir", str(directory)] if directory else []
    end = step.arguments.index("--") if "--" in step.arguments else len(step.arguments)
    return shlex.join(["crawlerd", *step.arguments[:end], *options, *step.arguments[end:]])


def figures_of(explained: Explanation) -> list[Figures]:
    if explained.record is None:
        return []
    scale = explained.score_per_cash
    groups = [
        Figures(
            "score",
            "Score",
            "Pages pass score on through their links, so a well-linked page has more.",
            [(_plain(explained.record.score), "where the average URL has 1" if scale else "in all")],
        ),
        Figures(
            "payments",
            "Where its score comes from",
            "These pages passed on the most to it, at their last visit.",
            [(_plain(each.paid * (scale or 1)), each.source) for each in explained.contributors],
        ),
        Figures(
            "sort",
            "Place in the queue",
            "Of the URLs that are due, the one with the highest product of these factors is fetched first. "
            "Only the order matters, so a tiny factor is no fault.",
            _factors(explained.sort),
        ),
        Figures(
            "boost",
            "Weight in search",
            "How well the page matches a query is multiplied by these factors.",
            _factors(explained.boost),
        ),
    ]
    return [group for group in groups if group.rows]


def _factors(steps: list[Row]) -> list[tuple[str, str]]:
    rows = []
    for step in steps:
        name = step["filter"]
        if "error" in step:
            rows.append(("failed", f"the {name} filter: {step['error']}"))
        elif step["factor"] not in (1, None):
            words = _FILTER_WORDS.get(name, "from a scoring filter")
            rows.append((f"× {_plain(step['factor'])}", f"{words} ({name})"))
    return rows


def _plain(value: float) -> str:
    """Three significant digits, without an exponent."""
    return f"{Decimal(f'{value:.3g}'):,f}"
