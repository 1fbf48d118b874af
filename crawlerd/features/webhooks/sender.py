"""Delivers one webhook's waiting events, in passes through the URLs that have any.

Only a URL's oldest event is ever sent, which keeps each URL's order. An event that the receiver refuses stays, and holds
back only its own URL. Passes skip it until its next try. If the receiver accepts none of a batch, the sender rests.
"""

import asyncio
import logging
import math
import re
import time
from collections import deque
from collections.abc import Callable
from contextlib import aclosing

from crawlerd.features.webhooks.endpoint import Endpoint, Failure
from crawlerd.features.webhooks.messages import Messages
from crawlerd.features.webhooks.receivers import Receiver
from crawlerd.features.webhooks.tables import Subscription, Waiting, waiting_events
from crawlerd.model.results import Row
from crawlerd.store.segments import SegmentReader
from crawlerd.store.store import Store
from crawlerd.util.work_thread import WorkThread

log = logging.getLogger(__name__)
_BATCH_URLS = 100  # A crash sends at most so many events again.
_AT_ONCE = 4
_POLL_S = 0.05
_FIRST_GAP_S = 0.25
_MAX_REST_S = 30.0
_MAX_REFUSED_GAP_S = 120.0
_GAP_PER_REFUSED_S = 0.02  # Many refused events are tried again less often.
_PATIENCE_S = 3.0  # How long an ending crawl goes on trying a receiver that accepts nothing.
_SKIP_S = 0.0005  # The pause for each refused event that a pass skips, so that many of them cost little CPU.

Answers = list[tuple[Waiting, str]]


class _BackOff:
    def __init__(self, max_gap_s: float) -> None:
        self._max_gap_s = max_gap_s
        self.reset()

    def reset(self) -> None:
        self._gap_s = _FIRST_GAP_S
        self._until = 0.0

    def wait_longer(self, at_least_s: float = 0.0) -> None:
        self._until = time.monotonic() + max(self._gap_s, at_least_s)
        self._gap_s = min(2 * self._gap_s, self._max_gap_s)

    @property
    def is_over(self) -> bool:
        return time.monotonic() >= self._until


class Sender:
    """Runs on the event loop, and reads the stores on a thread of its own. Any thread may call `status`."""

    def __init__(
        self,
        receiver: Receiver,
        subscription: Subscription,
        store: Store,
        record: Callable[[Answers], "asyncio.Future[None]"],
    ) -> None:
        """`record` commits each event's refusal, or deletes the event if that is empty."""
        self._receiver = receiver
        self._subscription = subscription
        self._crawldb = store.crawldb
        self._record = record
        self._reader = SegmentReader(store.directory.segments)
        self._messages = Messages(store.crawldb, self._reader, subscription.since)
        self._thread = WorkThread("webhook")
        self._rest = _BackOff(_MAX_REST_S)
        self._refused_rest = _BackOff(_MAX_REFUSED_GAP_S)
        self._not_before = 0.0  # From Retry-After.
        self._hurried_at = math.inf
        self._accepted_at = 0.0
        self._is_stuck = False  # Whether the latest attempt failed, or only refused events are left.
        self._unavailable_since = 0.0  # These two count only while there is an error.
        self._unavailable_at = 0.0
        self._sent = 0
        self._error = ""

    def status(self) -> Row:
        return self._subscription.status() | {"sent": self._sent, "error": self._error or None}

    def set_hurry(self, hurry: bool) -> None:
        """When the crawl is ending, every event gets another try at once."""
        if not hurry:
            self._hurried_at = math.inf
        elif self._hurried_at == math.inf:
            self._hurried_at = time.monotonic()
            self._rest.reset()
            self._refused_rest.reset()

    @property
    def is_delivering(self) -> bool:
        return self._subscription.waiting > 0 and not self._is_stuck

    @property
    def has_done_its_best(self) -> bool:
        was_down_s = self._unavailable_at - self._unavailable_since
        if self._error and self._unavailable_at > self._hurried_at and was_down_s > _PATIENCE_S:
            return True
        idle_s = time.monotonic() - max(self._hurried_at, self._accepted_at)
        return not self._subscription.waiting or (self._is_stuck and idle_s > _PATIENCE_S)

    async def run(self) -> None:
        """Until cancelled."""
        async with aclosing(Endpoint(self._receiver)) as endpoint:
            while True:
                if not (self._subscription.waiting and await self._pass(endpoint)):
                    await asyncio.sleep(_POLL_S)

    async def _pass(self, endpoint: Endpoint) -> bool:
        """Returns whether it had any event to try."""
        subscription = self._subscription
        with_refused = subscription.refused > 0 and self._refused_rest.is_over
        has_tried = False
        after_url = ""
        while rows := await self._thread.call(self._oldest_events, after_url):
            due = [row for row in rows if with_refused or not row.event.refusal]
            await asyncio.sleep(_SKIP_S * (len(rows) - len(due)))
            has_tried = has_tried or bool(due)
            untried = await self._send_batch(endpoint, due) if due else []
            after_url = rows[rows.index(untried[0]) - 1 if untried else -1].url
        if not subscription.refused:
            self._refused_rest.reset()
        elif with_refused:
            self._refused_rest.wait_longer(subscription.refused * _GAP_PER_REFUSED_S)
        if not has_tried and subscription.refused:
            self._is_stuck = True
        return has_tried

    def _oldest_events(self, after_url: str) -> list[Waiting]:
        rows: list[Waiting] = []
        while len(rows) < _BATCH_URLS:
            if (row := next(waiting_events(self._crawldb, self._subscription, after_url), None)) is None:
                break
            rows.append(row)
            after_url = row.url
        return rows

    async def _send_batch(self, endpoint: Endpoint, rows: list[Waiting]) -> list[Waiting]:
        """Returns the rows that it left out, because the receiver turned out to be unavailable."""
        while not self._rest.is_over or time.monotonic() < self._not_before:
            await asyncio.sleep(_POLL_S)
        untried = deque(rows)
        answers: Answers = []
        failures: list[Failure] = []

        async def send_some() -> None:
            while untried and not any(each.wait_s or not each.is_refusal for each in failures):
                row = untried.popleft()
                failure = await self._send(endpoint, row)
                if failure:
                    failures.append(failure)
                if failure is None or failure.is_refusal:
                    answers.append((row, failure.reason if failure else ""))

        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(_AT_ONCE):
                    group.create_task(send_some())
        finally:  # What has been accepted is not sent again after a stop or a reload.
            if answers:
                await asyncio.shield(self._record(answers))
        await self._thread.call(self._reader.close)  # An open file would outlast a compaction or a purge.
        self._note_batch(rows[: len(rows) - len(untried)], failures)
        return list(untried)

    async def _send(self, endpoint: Endpoint, row: Waiting) -> Failure | None:
        if not re.search(self._receiver.pattern, row.url):  # The pattern has been narrowed since.
            return None
        if (message := await self._thread.call(self._messages.make, row.url, row.event)) is None:
            return None
        failure = await endpoint.post(message)
        self._is_stuck = failure is not None
        if failure is None:
            self._sent += 1
            self._accepted_at = time.monotonic()
            return None
        self._not_before = max(self._not_before, time.monotonic() + failure.wait_s)
        return failure

    def _note_batch(self, tried: list[Waiting], failures: list[Failure]) -> None:
        """To refuse the same events again is no sign that the receiver is failing."""
        error = ""
        is_repeat = all(row.event.refusal for row in tried) and all(each.is_refusal for each in failures)
        if len(failures) < len(tried):
            self._rest.reset()
        elif not is_repeat:
            self._rest.wait_longer()
            error = next((each.reason for each in failures if not each.is_refusal), "")
        name = self._receiver.name
        if error and error != self._error:
            log.warning("%s failed, and will catch up later: %s", name, error)
        elif self._error and not error:
            log.info("%s answers again", name)
        if not is_repeat and any(each.is_refusal for each in failures):
            log.warning(
                "%s refused an event, which will be sent again: %s", name, self._subscription.last_refusal
            )
        self._unavailable_at = time.monotonic()
        if not self._error:
            self._unavailable_since = self._unavailable_at
        self._error = error

    async def close(self) -> None:
        await self._thread.finish(self._reader.close)
