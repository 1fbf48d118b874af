"""One signed POST to a receiver. A library's error may repeat the URL, so failures are put into other words."""

import os
import time
from datetime import UTC, datetime
from importlib.metadata import version
from typing import NamedTuple

import aiohttp
from standardwebhooks import Webhook

from crawlerd.core.fetch.backoff import retry_after_s
from crawlerd.features.webhooks.messages import Message
from crawlerd.features.webhooks.receivers import Receiver

# These say that the receiver takes nothing at present. Any other failure may be due to the one event.
_UNAVAILABLE = frozenset({429, 502, 503, 504})


class Failure(NamedTuple):
    reason: str
    is_refusal: bool = False
    wait_s: float = 0.0  # From Retry-After.


class Endpoint:
    """For the event loop. The receiver is the operator's own, so no address policy applies."""

    def __init__(self, receiver: Receiver) -> None:
        self._receiver = receiver
        self._signer = Webhook(receiver.key)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(resolver=aiohttp.ThreadedResolver()),
            headers={"User-Agent": f"crawlerd/{version('crawlerd')}", "Content-Type": "application/json"},
            timeout=aiohttp.ClientTimeout(total=receiver.timeout_s),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def post(self, message: Message) -> Failure | None:
        now = time.time()
        headers = {
            "webhook-id": message.id,
            "webhook-timestamp": str(int(now)),
            "webhook-signature": self._signer.sign(
                message.id, datetime.fromtimestamp(int(now), UTC), message.body
            ),
        }
        request = self._session.post(
            self._receiver.url, data=message.body, headers=headers, allow_redirects=False
        )
        try:
            async with request as response:  # Its body is never read.
                status = response.status
                wait_s = retry_after_s({name.lower(): value for name, value in response.headers.items()}, now)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            return Failure(self._in_words(error))
        if 200 <= status < 300:
            return None
        remark = ", a redirect, which is not followed" if 300 <= status < 400 else ""
        return Failure(f"HTTP {status}{remark}", status not in _UNAVAILABLE, wait_s)

    def _in_words(self, error: Exception) -> str:
        match error:
            case TimeoutError():
                return f"no answer within {self._receiver.timeout_s:g} s"
            case aiohttp.ClientConnectorDNSError():
                return "its host name cannot be resolved"
            case aiohttp.ClientConnectorCertificateError():
                return "its certificate is not trusted"
            case aiohttp.ClientSSLError():
                return "the TLS handshake failed"
            case OSError(errno=int(number)):
                return os.strerror(number).lower()
            case ValueError():
                return "its URL is not valid"
        return "it closed the connection without a valid answer"

    async def aclose(self) -> None:
        await self._session.close()
