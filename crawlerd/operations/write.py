"""The operations that change the crawl. Each public method is `POST /NAME` on the control socket.

They run on the update thread, and what they answer is committed.
"""

import time
from typing import Any

from crawlerd.admin.compact import Compactor
from crawlerd.admin.purge import Purger
from crawlerd.config import Seconds
from crawlerd.errors import Refused
from crawlerd.model import Seed
from crawlerd.store.directory import condemn
from crawlerd.store.disk import shortage
from crawlerd.update.inject import Injected, Mode, inject
from crawlerd.update.rescan import Rescanner
from crawlerd.update.updater import Updater
from crawlerd.urls.bans import Ban, Bans


class Writes:
    def __init__(self, updater: Updater) -> None:
        self._updater = updater

    def inject(self, seeds: list[Seed], mode: Mode = "keep", tally: Injected | None = None) -> Injected:
        """To send a long list in batches, give each the answer to the one before as `tally`."""
        if reason := shortage(
            self._updater.context.directory, self._updater.settings.storage.min_free_bytes // 2
        ):
            raise Refused(reason)
        return inject(self._updater, seeds, mode, tally or Injected())

    def freegen(self, seeds: list[Seed], tally: Injected | None = None) -> Injected:
        return inject(self._updater, seeds, "freegen", tally or Injected())

    def ban(self, ban: Ban, lifted: bool = False) -> dict[str, Any]:
        Bans([ban])  # Refuses a bad pattern.
        Purger(self._updater, Compactor(self._updater)).ban(ban, lifted)
        return {ban.kind: ban.value, "banned": not lifted}

    def mend(self, segments: tuple[str, ...] = (), linkdb: bool = False, index: bool = False) -> None:
        """Have these rewritten or rebuilt: by this daemon, or by the next."""
        tx = self._updater.tx
        for name in segments:
            tx.note_damage(name)
        if segments:
            self._updater.ask_review(full=False)
        for folder, wanted in ((tx.store.directory.linkdb, linkdb), (tx.store.directory.indexes, index)):
            if wanted:
                condemn(folder)
        self._updater.commit()

    def host(
        self,
        name: str,
        paused: bool | None = None,
        delay_s: Seconds | None = None,
        default_delay: bool = False,
    ) -> dict[str, Any]:
        host = self._updater.tx.edit_host(name)
        host.paused = host.paused if paused is None else paused
        host.delay_s = None if default_delay else host.delay_s if delay_s is None else delay_s
        self._updater.commit()
        self._updater.on_steered(name, host.paused, host.delay_s)
        return {
            "host": name,
            "urls": sum(host.by_status.values()),
            "paused": host.paused,
            "delay_s": host.delay_s,
        }

    def hold_mail(self, seconds: Seconds) -> None:
        """Take in no letter for so long. While no shard does, views of them all agree with each other."""
        if self._updater.post:
            self._updater.post.held_until = time.monotonic() + seconds

    def apply_pattern(self, pattern: str, after: str = "") -> str | None:
        """Judge again a slice of the records that match, ahead of any review. Returns where to go on from."""
        return Rescanner(self._updater).judge_matching(Bans([Ban("pattern", pattern)]), after)
