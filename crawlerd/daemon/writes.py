"""The operations that change the crawl. Each public method is `POST /NAME` on the control socket.

They run on the update thread, and what they answer is committed.
"""

from crawlerd.model import Seed
from crawlerd.stages.inject import Injected, Mode, inject
from crawlerd.stages.update import Updater


class Writes:
    def __init__(self, updater: Updater) -> None:
        self._updater = updater

    def inject(self, seeds: list[Seed], mode: Mode = "keep", tally: Injected | None = None) -> Injected:
        """To send a long list in batches, give each the answer to the one before as `tally`."""
        return inject(self._updater, seeds, mode, tally or Injected())

    def freegen(self, seeds: list[Seed], tally: Injected | None = None) -> Injected:
        return inject(self._updater, seeds, "freegen", tally or Injected())
