"""A running engine, described."""

import os
import time
from typing import Any

from crawlerd.engine.engine import Engine
from crawlerd.engine.stats import Rates
from crawlerd.fetch.client import PATIENCE_S
from crawlerd.model import Result
from crawlerd.operations.read import Row, mail_status, stored_status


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
            "work_left": self._engine.queues.has_work(),
            "hosts_left": self._hosts_left(),
            "index": status["index"],
        }

    def _hosts_left(self) -> list[dict[str, Any]]:
        left = self._engine.queues.left_waiting(longer_than_s=PATIENCE_S - 5)
        return [
            {"host": name, "wait_s": None if wait_s is None else round(wait_s), "reason": reason}
            for name, (wait_s, reason) in left.items()
        ]
