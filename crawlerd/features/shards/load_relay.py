"""A rendered page's request to a host of another shard. That shard makes the request, to keep the host's limits."""

from collections.abc import Awaitable, Callable

from crawlerd.features.render.loader import Loaded, Wanted
from crawlerd.model.errors import CrawlerdError


class LoadRelay:
    """The `RemoteLoader` of a shard. The page's own limit on time covers the wait. For the event loop only."""

    def __init__(
        self, holds: Callable[[str], bool], ask_owner: Callable[[Wanted], Awaitable[Loaded]]
    ) -> None:
        """`holds` says whether a URL is this shard's. `ask_owner` runs `Loader.load` in the URL's own shard."""
        self._holds = holds
        self._ask_owner = ask_owner

    def covers(self, url: str) -> bool:
        return not self._holds(url)

    async def load(self, wanted: Wanted) -> Loaded:
        try:
            return await self._ask_owner(wanted)
        except CrawlerdError:
            return Loaded(problem="the shard of its host does not answer", may_pass=True)
