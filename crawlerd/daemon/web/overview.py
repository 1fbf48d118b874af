"""What the dashboard, and the lists of URLs and hosts behind it, show. Each method gives a template's values."""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from crawlerd.daemon.web.history import History, Sample
from crawlerd.daemon.web.plots import plots
from crawlerd.daemon.web.survey import Survey
from crawlerd.model.errors import CrawlerdError, UsageError
from crawlerd.model.records import Status
from crawlerd.model.results import Activity, ListedUrl, RecentError
from crawlerd.operations.base import Call
from crawlerd.operations.browse import LISTED_URLS
from crawlerd.operations.health import failing_writers, health_of, limit_in_words, shards_down
from crawlerd.operations.report import ADVICE
from crawlerd.operations.table import GetActivity, GetHost, GetStatus, ListHosts, ListUrls, Spell
from crawlerd.plugins.urls.parts import host_of

Values = dict[str, Any]
_MAX_SLICES = 20  # One request reads no more of the crawldb than this; a link goes on from there.
_ACTIVITY_WAIT_S = 2.0
_MAX_HOST_CHARS = 255


class Overview:
    """For the event loop only. `read` waits its turn among the web page's reads, and `call` does not."""

    def __init__(self, call: Call, read: Call, history: History) -> None:
        self._call = call
        self._read = read
        self._history = history
        self._survey = Survey(call)

    async def aclose(self) -> None:
        await self._survey.aclose()

    async def dashboard(self) -> Values:
        status = await self._call(GetStatus())
        return {
            "crawl": status,
            "health": health_of(status),
            "limit": limit_in_words(status) if "limit" in status else None,
            "shards_down": shards_down(status),
            "writer_errors": failing_writers(status),
            "errors": _grouped((await self._activity()).errors),
            "findings": await self._survey.findings(status),
            "plots": await asyncio.to_thread(plots, [*self._history.samples, Sample.of(status)]),
        }

    async def urls(self, query: Mapping[str, str]) -> Values:
        filters = {name: query[name] for name in ("host", "status", "kind") if query.get(name)}
        if "status" in filters and filters["status"] not in tuple(Status):
            raise UsageError(f"status must be one of {', '.join(Status)}")
        status = Status(filters["status"]) if "status" in filters else None
        kind = filters.get("kind", "")
        wanted = ListUrls(filters.get("host", ""), status, kind, query.get("after", ""), partial=True)
        rows: list[ListedUrl] = []
        for _ in range(_MAX_SLICES):
            page = await self._read(wanted)
            rows += page.rows
            if page.after is None or len(rows) >= LISTED_URLS:
                break
            wanted = replace(wanted, after=page.after)
        return {
            "filters": filters,
            "advice": ADVICE.get(kind),
            "rows": rows,
            "after": page.after,
            "shards_down": shards_down(await self._call(GetStatus())),
        }

    async def hosts(self, query: Mapping[str, str]) -> Values:
        operation = ListHosts(query.get("after", ""), partial=True)
        page = await self._read(operation)
        rows = page.rows
        while page.after is not None and len(rows) < LISTED_URLS:  # Each shard's list ends on its own.
            page = await self._read(replace(operation, after=page.after))
            rows = rows + page.rows
        status = await self._call(GetStatus())
        return {
            "rows": rows,
            "after": page.after,
            "failing": {row["host"]: row for row in status.get("failing", ())},
            "shards_down": shards_down(status),
        }

    async def host(self, query: Mapping[str, str]) -> Values:
        typed = query.get("name", "").strip()
        if not 0 < len(typed) <= _MAX_HOST_CHARS:
            raise UsageError(f"give a host's name, of at most {_MAX_HOST_CHARS} characters")
        name = await self._read(Spell(typed, host=True))
        status = await self._call(GetStatus())
        activity = await self._activity()
        return {
            "host": await self._read(GetHost(name)),
            "failure": next((row for row in status.get("failing", ()) if row["host"] == name), None),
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


def _grouped(errors: Iterable[RecentError]) -> list[tuple[RecentError, int]]:
    """The latest error of each host and reason, and how many earlier ones are like it."""
    groups: dict[tuple[str, str], list[RecentError]] = {}
    for error in errors:
        groups.setdefault((host_of(error.url), error.reason), []).append(error)
    return [(latest, len(earlier)) for latest, *earlier in groups.values()]
