"""A running engine, described."""

import os
import time
from typing import Any

from crawlerd.daemon.engine import Engine
from crawlerd.daemon.reads import Row, mail_status, stored_status
from crawlerd.daemon.stats import Rates
from crawlerd.model import Result
from crawlerd.stages.polite import PATIENCE_S


class Reporter:
    """`status` reads no disk and is safe on any thread, so it answers at once under any load."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._rates = Rates()

    def status(self) -> Row:
        engine = self._engine
        busy_s = {
            "fetch": engine.gauge.loop_cpu_s,
            "parse": engine.pool.busy_s / engine.pool.size,
            "update": engine.update.busy_s,
            "index": max((each.thread.busy_s for each in engine.indexers), default=0.0),
        }
        rates = self._rates.sample({"pages": engine.tally.pages, "bytes": engine.client.bytes} | busy_s)
        errors = {f"scoring.{name}": count for name, count in dict(engine.updater.chain.errors).items()}
        for indexer in engine.indexers:
            errors |= {f"indexing.{name}": count for name, count in dict(indexer.maker.errors).items()}
        return (
            stored_status(engine.updater.tx.committed_meta())
            | mail_status(engine.updater.tx.meta)  # A letter's receipt waits for some later commit.
            | {
                "state": "running" if engine.client.unpaused.is_set() else "paused",
                "paused_because": engine.low_disk
                or ("`crawlerd pause`" if engine.updater.tx.meta.paused else None),
                "pages_per_s": round(rates["pages"], 1),
                "bytes_per_s": round(rates["bytes"]),
                "limit": engine.gauge.limit,
                "busy": {stage: round(min(rates[stage], 1.0), 2) for stage in busy_s},
                "pid": os.getpid(),
                "uptime_s": round(time.monotonic() - engine.tally.started, 1),
                "pages": engine.tally.pages,
                "in_flight": engine.client.in_flight,
                "parsing": engine.pool.count,
                "active_hosts": len(engine.queues.hosts),
                "index": {
                    each.name: {"sent": each.sent, "caught_up": each.caught_up, "error": each.error or None}
                    | each.rejections.summary
                    for each in engine.indexers
                },
                "filter_errors": errors,
            }
            | ({"linkrank": engine.stages.ranker.backlog()} if engine.stages.ranker.in_chain else {})
        )

    def summary(self) -> Row:
        """What `crawl` says at its end."""
        tally, status = self._engine.tally, self.status()
        seconds = time.monotonic() - tally.started
        reasons = sorted(tally.reasons.items(), key=lambda item: -item[1][0])
        return {
            "pages": tally.pages,
            "tried": tally.tried,
            "seconds": round(seconds, 2),
            "pages_per_s": round(tally.pages / seconds, 1),
            "results": {result.value: tally.results[result] for result in Result if tally.results[result]},
            "urls": status["urls"],
            "by_status": status["by_status"],
            "reasons": [
                {"reason": reason, "count": count, "example": url} for reason, (count, url) in reasons
            ],
            "work_left": any(host.has_work() for host in self._engine.queues.hosts.values()),
            "hosts_left": self._hosts_left(),
            "index": status["index"],
        }

    def _hosts_left(self) -> list[dict[str, Any]]:
        now, left = time.monotonic(), list[dict[str, Any]]()
        for host in self._engine.queues.hosts.values():
            waits = [(site.retry_at, site.stored.reason) for site in host.sites.values()]
            if host.why_resting or (host.has_work() and host.crawl_delay_s):
                waits.append(
                    (host.gate.not_before, host.why_resting or f"Crawl-delay: {host.crawl_delay_s:g}")
                )
            until, reason = max(waits, default=(0.0, ""))
            if host.paused and host.has_work():
                left.append(
                    {"host": host.name, "wait_s": None, "reason": "paused by `crawlerd host --pause`"}
                )
            elif until > now + PATIENCE_S - 5:
                left.append({"host": host.name, "wait_s": round(until - now), "reason": reason})
        return left
