"""A robots.txt that redirects to a host of another shard. That shard makes the request, to keep the host's delay."""

from collections.abc import Awaitable, Callable

from msgspec import Struct

from crawlerd.core.fetch.client import PATIENCE_S
from crawlerd.core.fetch.robots_cache import MustWait, RobotsCache
from crawlerd.model.errors import CrawlerdError
from crawlerd.plugins.protocols.base import FetchError, Response, Trouble
from crawlerd.plugins.protocols.robots import Robots
from crawlerd.plugins.urls.parts import host_of
from crawlerd.settings.schema import Settings
from crawlerd.util.timeouts import RunningTimeout

SHARD_WAIT_S = 10.0  # Before a silent shard is asked again. It is short enough for `crawl` to wait.


class Relayed(Struct):
    """The result of a request that one shard made for another: a response, rules, a wait or a failure."""

    response: Response | None = None
    robots: Robots | None = None
    trouble: Trouble = Trouble.UNREACHABLE
    reason: str = ""
    wait_s: float | None = None


class RobotsRelay:
    """The asking side, which is the `RemoteHosts` of a shard's `RobotsCache`. For the event loop only."""

    def __init__(
        self, settings: Settings, holds: Callable[[str], bool], ask_owner: Callable[[str], Awaitable[Relayed]]
    ) -> None:
        """`holds` says whether a URL is this shard's. `ask_owner` runs `answer_relay` in the URL's own shard."""
        self._holds = holds
        self._ask_owner = ask_owner
        self._patience_s = 2 * (PATIENCE_S + settings.fetch.timeout_s)

    def covers(self, url: str) -> bool:
        return not self._holds(url)

    async def get(self, url: str) -> Response | Robots:
        try:
            async with RunningTimeout(self._patience_s):
                answer = await self._ask_owner(url)
        except (CrawlerdError, TimeoutError):
            reason = f"its robots.txt is on {host_of(url)}, whose shard does not answer"
            raise MustWait(SHARD_WAIT_S, reason) from None
        if answer.wait_s is not None:
            raise MustWait(answer.wait_s, answer.reason)
        if found := answer.response or answer.robots:
            return found
        raise FetchError(answer.trouble, answer.reason)


async def answer_relay(robots_cache: RobotsCache, url: str) -> Relayed:
    """The answering side: request one of this shard's URLs for another shard."""
    try:
        found = await robots_cache.get(url)
    except FetchError as error:
        return Relayed(trouble=error.trouble, reason=str(error))
    except MustWait as wait:
        return Relayed(reason=wait.reason, wait_s=wait.wait_s)
    if isinstance(found, Response):
        return Relayed(response=found)
    return Relayed(robots=found)
