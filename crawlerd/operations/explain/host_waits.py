"""Why a URL that is due is not being fetched, as far as the crawldb knows of its host."""

from typing import NamedTuple

from crawlerd.engine import sessions
from crawlerd.model.reasons import Reason
from crawlerd.model.records import rfc3339
from crawlerd.plugins.loading import Context
from crawlerd.plugins.urls.parts import host_of, origin_of
from crawlerd.store.store import Store

_SLACK_S = 1.0


class HostWait(NamedTuple):
    kind: str  # Of `report`.
    reason: str


class HostWaits:
    """Remembers each origin's answer, so make one for each slice of records."""

    def __init__(self, store: Store, context: Context) -> None:
        settings = context.settings.fetch
        self._crawldb = store.crawldb
        self._delay_s = settings.delay_s
        self._now = context.now()
        self._directory = store.directory.path
        self._has_credentials = bool(settings.credentials)
        self._by_origin: dict[str, HostWait | None] = {}

    def of(self, url: str) -> HostWait | None:
        origin = origin_of(url)
        if origin not in self._by_origin:
            self._by_origin[origin] = self._look_up(host_of(url), origin)
        return self._by_origin[origin]

    def _look_up(self, name: str, origin_name: str) -> HostWait | None:
        host = self._crawldb.host(name)
        if host.paused:
            return HostWait("paused", f"its host is paused; `crawlerd host {name} --resume` goes on with it")
        if self._has_credentials and (reason := sessions.why_waiting(self._directory, origin_name)):
            return HostWait(Reason.NO_SESSION.value, reason)
        origin = self._crawldb.origin(origin_name)
        if origin.failing_since:
            return HostWait(
                "failing", f"its host has been failing since {rfc3339(origin.failing_since)}: {origin.reason}"
            )
        delay_s = max(self._delay_s, host.delay_s or 0.0, *host.crawl_delays.values())
        if host.not_before > self._now + delay_s + _SLACK_S:
            return HostWait(
                "failing",
                f"its host has failed or asked for a wait, and rests until {rfc3339(host.not_before)}",
            )
        return None
