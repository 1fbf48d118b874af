"""What an engine gains when it is one part of a larger crawl."""

from collections.abc import Coroutine
from typing import Any

from crawlerd.core.fetch.robots_cache import RemoteHosts
from crawlerd.engine.stages import Stages
from crawlerd.features.render.loader import RemoteLoader
from crawlerd.model.results import RankProgress, Row
from crawlerd.settings.schema import Settings
from crawlerd.store.store import Store
from crawlerd.util.work_thread import WorkThread


class Extension:
    """This base class adds nothing, which suits an engine that is the whole crawl.

    The event loop calls it, but `rank_progress` runs on the update thread, and `status` on any.
    """

    # If so, another process decides when the crawl is done, and tells the user of starts and reloads.
    is_supervised = False

    def remote_hosts(self, store: Store, settings: Settings) -> RemoteHosts | None:
        """Who requests a robots.txt that redirects to a host which this engine must not contact."""
        return None

    def remote_loader(self, store: Store) -> RemoteLoader | None:
        """Who requests what a rendered page wants from such a host."""
        return None

    def tasks(self, stages: Stages, update: WorkThread) -> list[Coroutine[Any, Any, None]]:
        """More work for the event loop. It is cancelled when the engine stops."""
        return []

    def status(self, stages: Stages) -> Row:
        """More fields for `status`. Any thread may call this."""
        return {}

    def rank_progress(self, stages: Stages) -> RankProgress:
        """The update thread calls this."""
        backlog = stages.ranker.backlog()
        return RankProgress(bool(backlog["settled"]), backlog["nodes"], backlog["backlog"])
