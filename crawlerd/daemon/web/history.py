"""The last hour of the crawl, for the dashboard to plot. It is kept in memory only."""

import asyncio
import time
from collections import deque
from contextlib import suppress
from typing import Any, NamedTuple

from crawlerd.model.errors import CrawlerdError
from crawlerd.operations.base import Call
from crawlerd.operations.table import GetStatus

PERIOD_S = 2
_KEPT_S = 3600


class Sample(NamedTuple):
    at_s: float
    pages_per_s: float
    bytes_per_s: float
    fetched: int
    untried: int

    @classmethod
    def of(cls, status: dict[str, Any]) -> "Sample":
        counts = status["by_status"]
        fetched = counts.get("fetched", 0) + counts.get("notmodified", 0)
        rates = status["pages_per_s"], status["bytes_per_s"]
        return cls(time.monotonic(), *rates, fetched, status["untried_urls"])


class History:
    def __init__(self) -> None:
        self.samples: deque[Sample] = deque(maxlen=_KEPT_S // PERIOD_S)

    async def record(self, call: Call) -> None:
        while True:
            with suppress(CrawlerdError):  # The daemon could not start, and says why itself.
                self.samples.append(Sample.of(await call(GetStatus())))
            await asyncio.sleep(PERIOD_S)
