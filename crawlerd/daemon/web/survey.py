"""`report` for the dashboard. It reads records, so it is made in the background, seldom, and only while someone looks."""

import asyncio
import logging
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

from crawlerd.model.errors import CrawlerdError
from crawlerd.model.results import Lack, Report, Row
from crawlerd.operations.base import Call, slices
from crawlerd.operations.report import added_up
from crawlerd.operations.table import GetReport

log = logging.getLogger(__name__)
MAX_URLS = 200_000
_MAX_SLICES = 200  # A slice may also be filled by links whose targets have no record.
MIN_REST_S = 3.0
_REST_FACTOR = 20  # Reading records takes at most this small a share of the time.
_MAX_AGE_S = 60.0  # Even if no count has changed, since a host may have been paused.
_PATIENCE_S = 0.5
_SHOWN_HOSTS = 3
_SIGNS_OF_CHANGE = ("visits", "urls", "by_status", "failing_urls", "failing_hosts")


@dataclass(frozen=True)
class Kind:
    """All hosts' problems of one kind."""

    name: str
    count: int
    advice: str
    largest: list[Lack]
    other_hosts: int


@dataclass(frozen=True)
class Findings:
    urls: int = 0
    searchable: int = 0
    kinds: list[Kind] = field(default_factory=list)
    is_cut: bool = False  # The crawl has more URLs than were read.
    made_at: float = field(default_factory=time.monotonic)

    @property
    def age_s(self) -> float:
        return time.monotonic() - self.made_at


class Survey:
    """Owns the latest findings, and the task that makes the next. For the event loop only."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._latest: Findings | None = None
        self._task: asyncio.Task[None] | None = None
        self._rests_until = 0.0
        self._counts: list[object] = []

    async def findings(self, status: Row) -> Findings | None:
        """The latest, which may be old. None until the first are ready."""
        counts = [status.get(name) for name in _SIGNS_OF_CHANGE]
        is_stale = self._latest is None or counts != self._counts or self._latest.age_s > _MAX_AGE_S
        is_free = self._task is None or self._task.done()
        if is_stale and is_free and time.monotonic() >= self._rests_until:
            self._counts = counts
            self._task = asyncio.create_task(self._renew())
            await asyncio.wait([self._task], timeout=_PATIENCE_S)
        return self._latest

    async def aclose(self) -> None:
        if self._task is not None:
            self._task.cancel()
            with suppress(asyncio.CancelledError):
                await self._task

    async def _renew(self) -> None:
        began = time.monotonic()
        parts: list[Report] = []
        try:
            async for part in slices(self._call, GetReport(partial=True)):
                parts.append(part)
                if len(parts) >= _MAX_SLICES or sum(each.urls for each in parts) >= MAX_URLS:
                    break
            self._latest = await asyncio.to_thread(_findings_of, parts, parts[-1].after is not None)
        except CrawlerdError as error:
            log.debug("the dashboard keeps its earlier report: %s", error)
            self._counts = []
        finally:
            ended = time.monotonic()
            self._rests_until = ended + max(MIN_REST_S, _REST_FACTOR * (ended - began))


def _findings_of(parts: list[Report], is_cut: bool) -> Findings:
    whole = added_up(parts)
    by_kind: dict[str, list[Lack]] = defaultdict(list)
    for lack in whole.problems:
        if lack.kind != "waiting":  # A URL that awaits its turn is no problem while the crawl runs.
            by_kind[lack.kind].append(lack)
    kinds = [
        Kind(
            name,
            sum(lack.count for lack in lacks),
            lacks[0].advice,
            lacks[:_SHOWN_HOSTS],
            len(lacks[_SHOWN_HOSTS:]),
        )
        for name, lacks in by_kind.items()
    ]
    return Findings(whole.urls, whole.searchable, sorted(kinds, key=lambda kind: -kind.count), is_cut)
