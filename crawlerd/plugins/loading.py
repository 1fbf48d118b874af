"""Plugins, found by entry points. The built-in ones come in the same way."""

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from operator import attrgetter
from pathlib import Path
from typing import Any

from crawlerd.model.errors import Refused, UsageError, describe
from crawlerd.settings.file import nearest, read_text
from crawlerd.settings.schema import Settings


class Kind(StrEnum):
    """A kind of plugin. Its entry point group is `crawlerd.<value>`."""

    PROTOCOL = "protocols"
    PARSER = "parsers"
    PARSE_FILTER = "parse_filters"
    URL_NORMALISER = "url_normalisers"
    URL_FILTER = "url_filters"
    SCORING_FILTER = "scoring_filters"
    INDEXING_FILTER = "indexing_filters"
    INDEX_WRITER = "index_writers"
    SCHEDULE = "schedules"
    SIGNATURE = "signatures"


ENABLED_BY = {
    Kind.PROTOCOL: "fetch.protocols",
    Kind.PARSER: "parse.parsers",
    Kind.PARSE_FILTER: "parse.filters",
    Kind.URL_NORMALISER: "urls.normalisers",
    Kind.URL_FILTER: "urls.filters",
    Kind.SCORING_FILTER: "scoring.chain",
    Kind.INDEXING_FILTER: "index.filters",
    Kind.INDEX_WRITER: "index.writers",
    Kind.SCHEDULE: "schedule.mode",
    Kind.SIGNATURE: "parse.signature",
}
SEMANTIC_WRITER = "semantic"  # The index writer that `search.semantic` enables.


@dataclass(frozen=True)
class Context:
    """What a plugin is given when it is made: the settings, the crawl's directory and the clock."""

    settings: Settings = field(default_factory=Settings)
    directory: Path = Path("crawl")
    now: Callable[[], float] = time.time
    options: dict[str, Any] = field(default_factory=dict)  # The plugin's own `[plugin.NAME]` table.
    state: dict[str, Any] = field(default_factory=dict)  # A scoring filter's totals, saved with each commit.
    files: dict[str, str] = field(default_factory=dict)  # What `text_of` has read, by path.

    def text_of(self, path: str, key: str) -> str:
        """The file that setting `key` names, as it was at the start or the last reload."""
        if path not in self.files:
            self.files[path] = read_text(path, key)
        return self.files[path]


class Plugin:
    """Base of the built-in plugins. Any callable that takes a `Context` will do as well."""

    def __init__(self, context: Context) -> None:
        self.context = context


@cache
def all_entry_points() -> Any:
    return entry_points()


@cache
def installed(kind: Kind) -> Mapping[str, EntryPoint]:
    return {point.name: point for point in all_entry_points().select(group=f"crawlerd.{kind}")}


def enabled(kind: Kind, settings: Settings) -> list[str]:
    names = attrgetter(ENABLED_BY[kind])(settings)
    if kind is Kind.INDEX_WRITER and settings.search.semantic:
        names = [*names, SEMANTIC_WRITER]
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))


def load(kind: Kind, context: Context, states: dict[str, dict[str, Any]] | None = None) -> dict[str, Any]:
    """Make each enabled plugin of a kind, by name and in order."""
    made = {}
    for name in enabled(kind, context.settings):
        own = replace(
            context,
            options=context.settings.plugin.get(name, {}),
            state={} if states is None else states.setdefault(name, {}),
        )
        try:
            made[name] = _find(kind, name).load()(own)
        except Refused:
            raise
        except Exception as error:
            raise UsageError(
                f"{ENABLED_BY[kind]}: plugin {name} failed to load: {describe(error)}"
            ) from error
    return made


def load_one(kind: Kind, context: Context) -> Any:
    (plugin,) = load(kind, context).values()
    return plugin


def check_names(settings: Settings) -> None:
    """Refuse settings that name a plugin which is not installed, without importing any."""
    for kind in Kind:
        for name in enabled(kind, settings):
            _find(kind, name)


def _find(kind: Kind, name: str) -> EntryPoint:
    points = installed(kind)
    if name not in points:
        if "," in name:
            raise UsageError(
                f"{ENABLED_BY[kind]}: write a list with brackets and quotes, as in {json.dumps(name.split(','))}"
            )
        known = ", ".join(sorted(points))
        raise UsageError(
            f"{ENABLED_BY[kind]}: no plugin named {name!r} (there are {known}){nearest(name, points)}"
        )
    return points[name]
