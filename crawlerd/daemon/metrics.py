"""Prometheus metrics, made from `status` when they are asked for.

No label holds anything that was crawled: its values are statuses, results, stages or the names of plugins.
So the number of series does not grow with the crawl.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from crawlerd.model.records import Result, Status
from crawlerd.model.results import Row

_GAUGES = {  # By the field of `status` that each shows.
    "uptime_s": ("uptime_seconds", "Time since the daemon started."),
    "in_flight": ("requests_in_flight", "Requests that have been sent and not fully answered."),
    "parsing": ("pages_parsing", "Pages that are being parsed, or wait to be."),
    "active_hosts": ("active_hosts", "Hosts that have work, or had some lately."),
    "failing_hosts": ("failing_hosts", "Hosts that are down, or keep answering with errors."),
    "failing_urls": ("failing_urls", "URLs that have no page, because they or their hosts fail."),
    "stalled": ("stalled", "1 while only failing hosts have work."),
    "reviewing": ("reviewing", "1 while changed settings are applied to known URLs."),
    "upgrading": ("upgrading", "1 while stored pages are parsed again after an upgrade."),
    "compacting": ("compacting", "1 during a compaction or purge."),
}


@dataclass(frozen=True, eq=False)  # A registry hashes its collectors.
class Snapshot:
    """The daemon at one moment, as a prometheus-client collector."""

    status: Row
    results: Mapping[Result, int]
    received_bytes: int
    more: Sequence[Metric] = ()

    def exposition(self) -> bytes:
        registry = CollectorRegistry()
        registry.register(self)
        ProcessCollector(registry=registry)
        return generate_latest(registry)

    def collect(self) -> Iterator[Metric]:
        status = self.status
        yield GaugeMetricFamily("crawlerd_paused", "1 while it is paused.", int(status["state"] == "paused"))
        for field, (name, meaning) in _GAUGES.items():
            if field in status:
                yield GaugeMetricFamily(f"crawlerd_{name}", meaning, float(status[field]))
        yield CounterMetricFamily("crawlerd_received_bytes", "Bytes downloaded.", self.received_bytes)
        counts = {each.value: status["by_status"].get(each.value, 0) for each in Status}
        yield gauges("urls", "URLs in the crawldb.", "status", counts)
        results = {each.value: self.results.get(each, 0) for each in Result}
        yield _counters("visits", "Visits that have been committed.", "result", results)
        errors = status.get("filter_errors", {})
        yield _counters(
            "filter_errors", "Calls of a scoring or indexing filter that failed.", "filter", errors
        )
        yield from self.more
        yield from _writers(status.get("index", {}))
        yield from _webhooks(status.get("webhooks", ()))
        yield from _stages(status.get("busy") or {}, status.get("limit"))


def _writers(writers: Mapping[str, Row]) -> Iterator[Metric]:
    running = {name: writer for name, writer in writers.items() if "sent" in writer}
    sent = {name: writer["sent"] for name, writer in running.items()}
    yield _counters("index_sent", "Documents sent to an index writer.", "writer", sent)
    caught_up = {name: bool(writer["caught_up"]) for name, writer in running.items()}
    yield gauges("index_caught_up", "1 if the writer has every change.", "writer", caught_up)
    failing = {name: bool(writer["error"]) for name, writer in running.items()}
    yield gauges("index_failing", "1 while the writer has an error.", "writer", failing)
    backlogs = {name: writer["backlog"] for name, writer in writers.items() if "backlog" in writer}
    if backlogs:
        yield gauges("index_backlog", "Pages that wait to be embedded.", "writer", backlogs)


def _webhooks(rows: Sequence[Row]) -> Iterator[Metric]:
    def by_name(field: str) -> dict[str, float]:
        return {row["name"]: row.get(field, 0) for row in rows}

    if rows:
        yield _counters("webhook_sent", "Events that a receiver has accepted.", "webhook", by_name("sent"))
        yield gauges("webhook_waiting", "Events that it has yet to accept.", "webhook", by_name("waiting"))
        yield gauges(
            "webhook_refused", "Those among them that it has refused.", "webhook", by_name("refused")
        )
        failing = {row["name"]: bool(row.get("error")) for row in rows}
        yield gauges("webhook_failing", "1 while the receiver is unavailable.", "webhook", failing)


def _stages(busy: Mapping[str, float], limit: str | None) -> Iterator[Metric]:
    if busy:
        yield gauges("stage_busy_ratio", "How busy a stage is, from 0 to 1.", "stage", busy)
    if limit:
        stages = dict.fromkeys(busy, 0) | {limit: 1}
        yield gauges("limit", "1 for what limits the crawl's speed.", "stage", stages)


def gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"crawlerd_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], float(value))
    return family


def _counters(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = CounterMetricFamily(f"crawlerd_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
