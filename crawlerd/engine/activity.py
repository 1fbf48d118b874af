"""What each host has been doing lately, for `top` and `status --hosts`."""

import time
from collections import Counter
from typing import Any

from crawlerd.engine.engine import Engine
from crawlerd.engine.stats import WINDOW_S
from crawlerd.model import rfc3339
from crawlerd.urls.parts import host_of


def activity(engine: Engine) -> dict[str, Any]:
    now, visits, errors = time.monotonic(), Counter[str](), Counter[str]()
    for at, visited, failed in engine.tally.recent:
        if at >= now - WINDOW_S:
            visits.update(visited)
            errors.update(failed)
    span_s = max(1.0, min(WINDOW_S, now - engine.tally.started))
    waits = engine.queues.waits()
    reasons = {host_of(each.url): each.reason for each in engine.tally.errors}
    hosts = [
        {"host": name, "visits_per_s": round(visits[name] / span_s, 1), "errors": errors[name]}
        | {
            "wait_s": round(waits[name][0]) if name in waits else None,
            "trouble": waits[name][1] if name in waits else reasons.get(name) if errors[name] else None,
        }
        for name in visits.keys() | waits.keys()
    ]
    latest = [
        {"at": rfc3339(each.at), "url": each.url, "reason": each.reason}
        for each in reversed(engine.tally.errors)
    ]
    return {"hosts": hosts, "errors": latest}
