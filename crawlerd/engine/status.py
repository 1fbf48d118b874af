"""A running engine, described."""

import math
import os
import time
from collections import Counter
from collections.abc import Callable

from crawlerd.core.fetch.client import PATIENCE_S
from crawlerd.engine.extension import Extension
from crawlerd.engine.pipeline import Pipeline
from crawlerd.engine.stages import Stages
from crawlerd.engine.stats import WINDOW_S, Gauge, Rates, Tally
from crawlerd.engine.stored_status import stored_status
from crawlerd.engine.time_left import TimeLeft
from crawlerd.features.webhooks import status as webhooks
from crawlerd.model.records import Result, rfc3339
from crawlerd.model.results import Activity, HostActivity, RecentError, Row
from crawlerd.plugins.urls.parts import host_of
from crawlerd.util.work_thread import WorkThread


class Reporter:
    """Reads the counters of an engine's parts, and changes none.

    `status` reads no disk and is safe on any thread, so it answers at once under any load. Only the event loop
    may call the other methods.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        stages: Stages,
        update: WorkThread,
        tally: Tally,
        gauge: Gauge,
        time_left: TimeLeft,
        extension: Extension,
        pause_reason: Callable[[], str | None],
    ) -> None:
        self._pipeline = pipeline
        self._stages = stages
        self._update = update
        self._tally = tally
        self._gauge = gauge
        self._time_left = time_left
        self._extension = extension
        self._pause_reason = pause_reason
        self._rates = Rates()

    def status(self) -> Row:
        pipeline = self._pipeline
        busy_s = {
            "fetch": self._gauge.loop_cpu_s,
            "parse": pipeline.pool.busy_s / pipeline.pool.size,
            "update": self._update.busy_s,
            "index": max((each.thread.busy_s for each in pipeline.indexers), default=0.0),
        }
        rates = self._rates.sample({"pages": self._tally.pages, "bytes": pipeline.client.bytes} | busy_s)
        status = stored_status(
            self._stages.committed_meta(), self._stages.outages(), self._stages.reducer.tx.listed_hosts
        ) | self._extension.status(self._stages)
        status |= {
            "state": "paused" if pipeline.is_paused() else "running",
            "paused_because": self._pause_reason(),
            "paused_by_hand": self._stages.meta.paused,
            "pages_per_s": round(rates["pages"], 1),
            "bytes_per_s": round(rates["bytes"]),
            "limit": self._gauge.limit,
            "busy": {stage: round(min(rates[stage], 1.0), 2) for stage in busy_s},
            "pid": os.getpid(),
            "uptime_s": round(time.monotonic() - self._tally.started, 1),
            "pages": self._tally.pages,
            "in_flight": pipeline.client.in_flight,
            "parsing": pipeline.pool.count,
            "active_hosts": len(pipeline.queues.hosts) + pipeline.queues.sleeping_hosts,
            "index": {each.name: each.status() for each in pipeline.indexers},
            "filter_errors": self._filter_errors(),
        }
        estimate = self._time_left.latest if status["due_urls"] and not pipeline.is_paused() else None
        status["time_left_s"] = estimate and round(estimate[0])
        status["slowest_host"] = estimate and estimate[1]
        if pipeline.fetcher.pages_left < math.inf:
            status["pages_left"] = int(pipeline.fetcher.pages_left)
        if (privacy := self._stages.reducer.privacy) and privacy.has_doubt:
            status["public_search"] = privacy.doubt_in_words()
        status |= webhooks.status_of(each.status() for each in pipeline.webhooks)
        if self._stages.ranker.in_chain:
            status["linkrank"] = self._stages.ranker.backlog()
        return status

    def _filter_errors(self) -> dict[str, int]:
        # Each counter is copied first, because the update thread may add to it meanwhile.
        errors = {f"scoring.{name}": count for name, count in dict(self._stages.chain.errors).items()}
        for indexer in self._pipeline.indexers:
            errors |= {f"indexing.{name}": count for name, count in dict(indexer.maker.errors).items()}
        return errors

    def summary(self) -> Row:
        """What `crawl` says at its end."""
        tally = self._tally
        queues = self._pipeline.queues
        status = self.status()
        seconds = time.monotonic() - tally.started
        reasons = sorted(tally.reasons.items(), key=lambda item: -item[1][0])
        return {
            "pages": tally.pages,
            "tried": tally.tried,
            "assets_fetched": tally.assets,
            "seconds": round(seconds, 2),
            "pages_per_s": round(tally.pages / seconds, 1),
            "results": {result.value: tally.results[result] for result in Result if tally.results[result]},
            "urls": status["urls"],
            "by_status": status["by_status"],
            "reasons": [
                {"reason": reason, "count": count, "example": url} for reason, (count, url) in reasons
            ],
            "work_left": queues.has_work(),
            "hosts_left": [
                {"host": name, "wait_s": None if wait_s is None else round(wait_s), "reason": reason}
                for name, (wait_s, reason) in queues.left_waiting(longer_than_s=PATIENCE_S - 5).items()
            ],
            "outages": status["outages"],
            "unmatched": status["unmatched"],
            "index": status["index"],
            "out_of_pages": self._pipeline.fetcher.pages_left <= 0,
        } | webhooks.merged_status([status])

    def activity(self) -> Activity:
        """What each host has been doing lately, for `top` and `status --hosts`."""
        tally = self._tally
        now = time.monotonic()
        visits: Counter[str] = Counter()
        errors: Counter[str] = Counter()
        for at, visited, failed in tally.recent:
            if at >= now - WINDOW_S:
                visits.update(visited)
                errors.update(failed)
        span_s = max(1.0, min(WINDOW_S, now - tally.started))
        waits = self._pipeline.queues.waits()
        last_errors = {host_of(each.url): each.reason for each in tally.errors}
        hosts = []
        for name in visits.keys() | waits.keys():
            wait_s = None
            trouble = last_errors.get(name) if errors[name] else None
            if name in waits:
                seconds, trouble = waits[name]
                wait_s = round(seconds)
            hosts.append(HostActivity(name, round(visits[name] / span_s, 1), errors[name], wait_s, trouble))
        latest = [
            RecentError(rfc3339(each.at) or "", each.url, each.reason) for each in reversed(tally.errors)
        ]
        return Activity(hosts, latest)
