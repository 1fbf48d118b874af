"""What the dashboard, and the lists of URLs and hosts behind it, show. Each method gives a template's values."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from enum import StrEnum
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from crawlerd.daemon.web.history import History, Sample
from crawlerd.daemon.web.plots import plots
from crawlerd.model.errors import CrawlerdError, UsageError
from crawlerd.model.records import Status
from crawlerd.model.results import Activity, RecentError, Rows, Step
from crawlerd.model.states import SearchState
from crawlerd.operations.base import Call, Operation
from crawlerd.operations.browse import LISTED_URLS
from crawlerd.operations.health import (
    RESUME,
    failing_writers,
    health_of,
    limit_in_words,
    progress_in_words,
    shards_down,
    step_for,
)
from crawlerd.operations.report import ADVICE
from crawlerd.operations.table import GetActivity, GetHost, GetStatus, ListHosts, ListUrls, Spell
from crawlerd.plugins.urls.parts import host_of

Values = dict[str, Any]
E = TypeVar("E", bound=StrEnum)
_MAX_SLICES = 20  # One request reads no more of the crawldb than this; a link goes on from there.
_ACTIVITY_WAIT_S = 2.0
_MAX_HOST_CHARS = 255


class Problem(NamedTuple):
    state: str
    kind: str
    urls: int
    advice: str


class Overview:
    """For the event loop only. `read` waits its turn among the web page's reads, and `call` does not."""

    def __init__(self, call: Call, read: Call, history: History, command: Callable[[Step], str]) -> None:
        self._call = call
        self._read = read
        self._history = history
        self._advising = {"step_for": step_for, "command": command, "resume": RESUME}

    async def dashboard(self) -> Values:
        status = await self._call(GetStatus())
        return {
            **self._advising,
            "crawl": status,
            "progress": progress_in_words(status),
            "health": health_of(status),
            "limit": limit_in_words(status) if "limit" in status else None,
            "shards_down": shards_down(status),
            "writer_errors": failing_writers(status),
            "errors": _grouped((await self._activity()).errors),
            "problems": _problems(status["by_kind"]),
            "plots": await asyncio.to_thread(plots, [*self._history.samples, Sample.of(status)]),
        }

    async def urls(self, query: Mapping[str, str]) -> Values:
        filters = {name: query[name] for name in ("host", "status", "state", "kind") if query.get(name)}
        status = _member(Status, "status", filters)
        state = _member(SearchState, "state", filters)
        kind = filters.get("kind", "")
        wanted = ListUrls(filters.get("host", ""), status, kind, query.get("after", ""), True, state)
        return {
            **self._advising,
            "filters": filters,
            "advice": ADVICE.get(kind),
            **await self._listed(wanted),
        }

    async def hosts(self, query: Mapping[str, str]) -> Values:
        return await self._listed(ListHosts(query.get("after", ""), partial=True))

    async def _listed(self, operation: Operation[Rows[Any, str]]) -> Values:
        """A slice may have few rows or none, so several may be needed to fill a page."""
        rows = []
        for _ in range(_MAX_SLICES):
            page = await self._read(operation)
            rows += page.rows
            if page.after is None or len(rows) >= LISTED_URLS:
                break
            operation = replace(operation, after=page.after)
        return {"rows": rows, "after": page.after, "shards_down": shards_down(await self._call(GetStatus()))}

    async def host(self, query: Mapping[str, str]) -> Values:
        typed = query.get("name", "").strip()
        if not 0 < len(typed) <= _MAX_HOST_CHARS:
            raise UsageError(f"give a host's name, of at most {_MAX_HOST_CHARS} characters")
        name = await self._read(Spell(typed, host=True))
        status = await self._call(GetStatus())
        activity = await self._activity()
        host = await self._read(GetHost(name))
        return {
            **self._advising,
            "host": host,
            "problems": _problems(host.by_kind),
            "crawl": status,
            "activity": next((each for each in activity.hosts if each.host == name), None),
            "errors": _grouped(error for error in activity.errors if host_of(error.url) == name),
        }

    async def _activity(self) -> Activity:
        """Empty if no engine answers, as when the disk is full. The rest of the page is wanted all the more then."""
        with suppress(CrawlerdError, TimeoutError):
            async with asyncio.timeout(_ACTIVITY_WAIT_S):
                return await self._call(GetActivity())
        return Activity([], [])


def _member(enum: type[E], name: str, filters: Mapping[str, str]) -> E | None:
    try:
        return enum(filters[name]) if name in filters else None
    except ValueError:
        raise UsageError(f"{name} must be one of {', '.join(enum)}") from None


def _problems(by_kind: Mapping[str, int]) -> list[Problem]:
    """The largest first. A URL that awaits its turn is no problem."""
    problems = []
    for name, urls in by_kind.items():
        state, kind = name.split("/")
        if kind != "waiting":
            problems.append(Problem(state, kind, urls, ADVICE[kind]))
    return sorted(problems, key=lambda problem: -problem.urls)


def _grouped(errors: Iterable[RecentError]) -> list[tuple[RecentError, int]]:
    """The latest error of each host and reason, and how many earlier ones are like it."""
    groups: dict[tuple[str, str], list[RecentError]] = {}
    for error in errors:
        groups.setdefault((host_of(error.url), error.reason), []).append(error)
    return [(latest, len(earlier)) for latest, *earlier in groups.values()]
