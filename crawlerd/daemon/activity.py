"""What each host has been doing lately, for `top` and `status --hosts`."""

import time
from collections import Counter
from typing import Any

from crawlerd.daemon.engine import Engine
from crawlerd.daemon.stats import WINDOW_S
from crawlerd.model import rfc3339
from crawlerd.urls.parts import host_of


def activity(engine: Engine) -> dict[str, Any]:
    now, visits, errors = time.monotonic(), Counter[str](), Counter[str]()
    for at, visited, failed in engine.tally.recent:
        if at >= now - WINDOW_S:
            visits.update(visited)
            errors.update(failed)
    span_s = max(1.0, min(WINDOW_S, now - engine.tally.started))
    waits = {}
    for host in engine.queues.hosts.values():
        if host.sites and (until := max(site.retry_at for site in host.sites.values())) > now:
            waits[host.name] = (
                until,
                next(site.stored.reason for site in host.sites.values() if site.retry_at == until),
            )
        elif host.why_resting and host.gate.not_before > now:
            waits[host.name] = host.gate.not_before, host.why_resting
    reasons = {host_of(each.url): each.reason for each in engine.tally.errors}
    hosts = [
        {"host": name, "visits_per_s": round(visits[name] / span_s, 1), "errors": errors[name]}
        | {
            "wait_s": round(waits[name][0] - now) if name in waits else None,
            "trouble": waits[name][1] if name in waits else reasons.get(name) if errors[name] else None,
        }
        for name in visits.keys() | waits.keys()
    ]
    latest = [
        {"at": rfc3339(each.at), "url": each.url, "reason": each.reason}
        for each in reversed(engine.tally.errors)
    ]
    return {"hosts": hosts, "errors": latest}
