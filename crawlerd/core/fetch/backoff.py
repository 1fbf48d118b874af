"""How long a host rests after each request. Pure: times come in as arguments."""

from crawlerd.model.records import DAY_S
from crawlerd.plugins.protocols.dates import http_date

MAX_ASKED_WAIT_S = DAY_S
_MAX_BACK_OFF_S = 3600.0
_MAX_ERROR_BACK_OFF_S = 120.0  # One broken section must not keep a host's sound pages waiting for hours.
_MAX_SLOWDOWN_S = 30.0
_ERRORS_BEFORE_BACK_OFF = 5
_NOTICEABLE_S = 0.25


class Backoff:
    """One host's recent errors and latencies. Each method returns the rest that its event calls for. For the event loop."""

    __slots__ = ("_errors", "_latency_s", "_penalty_s", "_strikes", "_usual_s")

    def __init__(self) -> None:
        self._strikes = 0  # Back-offs in a row.
        self._errors = 0
        # The least rest. It fades after a back-off, so that the pace which caused that does not return at once.
        self._penalty_s = 0.0
        self._latency_s = 0.0  # A quick average.
        self._usual_s = 0.0  # A slow average.

    @property
    def troubled(self) -> bool:
        return bool(self._strikes or self._penalty_s)

    @property
    def keeps_failing(self) -> bool:
        return self._strikes > 1

    def answered(self, latency_s: float | None) -> float:
        """After a sound answer. The rest is above 0 if the host has become much slower than it was."""
        self._strikes = self._errors = 0
        self._penalty_s = self._penalty_s * 0.8 if self._penalty_s > 0.01 else 0.0
        if latency_s is None:
            return self._penalty_s
        if not self._usual_s:
            self._usual_s = self._latency_s = latency_s
        self._latency_s += 0.3 * (latency_s - self._latency_s)
        self._usual_s += 0.02 * (self._latency_s - self._usual_s)
        # One slow page is not a slow host, so both the latest answer and the average must show it.
        excess_s = min(latency_s, self._latency_s) - max(3 * self._usual_s, self._usual_s + _NOTICEABLE_S)
        return max(self._penalty_s, min(4 * excess_s, _MAX_SLOWDOWN_S))

    def throttled(self, delay_s: float, first_attempt: bool) -> float:
        """After 429 or 503. A URL that has failed before says nothing new about its host."""
        if first_attempt or not self._strikes:
            self._strikes += 1
        self._penalty_s = min(max(2 * self._penalty_s, 2 * delay_s, 0.1), _MAX_SLOWDOWN_S)
        return self._back_off_s(delay_s) if first_attempt else max(1.0, 2 * delay_s)

    def failed(self, delay_s: float, first_attempt: bool) -> float:
        """After any other error. One error is the page's fault; many in a row are the host's."""
        if not first_attempt:
            return 0.0
        self._errors += 1
        if self._errors <= _ERRORS_BEFORE_BACK_OFF:
            return 0.0
        self._strikes += 1
        return min(self._back_off_s(delay_s), _MAX_ERROR_BACK_OFF_S)

    def _back_off_s(self, delay_s: float) -> float:
        return float(min(max(1.0, 2 * delay_s) * 2 ** min(self._strikes - 1, 20), _MAX_BACK_OFF_S))


def retry_after_s(headers: dict[str, str], now: float) -> float:
    """RFC 9110, section 10.2.3. A date is read against the server's own clock, if it shows that."""
    value = headers.get("retry-after", "").strip()
    try:
        wait_s = float(value)
    except ValueError:
        wait_s = (http_date(value) or 0.0) - (http_date(headers.get("date", "")) or now)
    return min(wait_s, MAX_ASKED_WAIT_S) if wait_s > 0 else 0.0
