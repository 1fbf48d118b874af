"""The work of the `Write` operations in table.py."""

from crawlerd.admin.compact import Compactor
from crawlerd.admin.purge import Purger
from crawlerd.errors import Refused
from crawlerd.model import Seed
from crawlerd.results import HostSettings, Injected, InjectMode, Slice
from crawlerd.store.directory import condemn
from crawlerd.store.disk import shortage
from crawlerd.update.inject import inject
from crawlerd.update.rescan import Rescanner
from crawlerd.update.updater import Updater
from crawlerd.urls.bans import Ban, Bans


class Writes:
    """Only the update thread may call it. Each method commits before it returns.

    A method that raises `Refused` must not have changed anything.
    """

    def __init__(self, updater: Updater) -> None:
        self._updater = updater

    def inject(self, seeds: list[Seed], mode: InjectMode, tally: Injected) -> Injected:
        updater = self._updater
        if reason := shortage(updater.context.directory, updater.settings.storage.min_free_bytes // 2):
            raise Refused(reason)
        return inject(updater, seeds, mode, tally)

    def freegen(self, seeds: list[Seed], tally: Injected) -> Injected:
        return inject(self._updater, seeds, "freegen", tally)

    def ban(self, ban: Ban, lifted: bool) -> None:
        Bans([ban])  # Refuses a bad pattern.
        Purger(self._updater, Compactor(self._updater)).ban(ban, lifted)

    def mend(self, segments: tuple[str, ...], linkdb: bool, index: bool) -> None:
        tx = self._updater.tx
        for name in segments:
            tx.note_damage(name)
        if segments:
            self._updater.ask_review(full=False)
        if linkdb:
            condemn(tx.store.directory.linkdb)
        if index:
            condemn(tx.store.directory.indexes)
        self._updater.commit()

    def steer_host(
        self, name: str, paused: bool | None, delay_s: float | None, default_delay: bool
    ) -> HostSettings:
        host = self._updater.tx.edit_host(name)
        if paused is not None:
            host.paused = paused
        if default_delay:
            host.delay_s = None
        elif delay_s is not None:
            host.delay_s = delay_s
        self._updater.commit()
        self._updater.on_steered(name, host.paused, host.delay_s)
        return HostSettings(name, sum(host.by_status.values()), host.paused, host.delay_s)

    def apply_pattern(self, pattern: str, after: str) -> Slice:
        return Slice({}, Rescanner(self._updater).judge_matching(Bans([Ban("pattern", pattern)]), after))
