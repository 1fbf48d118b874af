"""The work of the `Write` operations in table.py."""

from collections.abc import Callable

from crawlerd.admin.purge import order_ban
from crawlerd.errors import Refused
from crawlerd.model import Seed
from crawlerd.results import HostSettings, Injected, InjectMode, Slice
from crawlerd.store.directory import mark_for_rebuild
from crawlerd.store.disk import shortage
from crawlerd.update.reducer import Reducer
from crawlerd.urls.bans import Ban, Bans

OnSteered = Callable[[str, bool, float | None], None]  # A host, whether it is paused, and its own delay.


class Writes:
    """Only the update thread may call it. Each method commits before it returns.

    A method that raises `Refused` must not have changed anything.
    """

    def __init__(self, reducer: Reducer, on_steered: OnSteered = lambda host, paused, delay_s: None) -> None:
        self._on_steered = on_steered
        self._context = reducer.context
        self._directory = reducer.store.directory
        self._tx = reducer.tx
        self._admission = reducer.admission
        self._injector = reducer.injector
        self._rescanner = reducer.rescanner
        self._commit = reducer.commit

    def inject(self, seeds: list[Seed], mode: InjectMode, tally: Injected) -> Injected:
        storage = self._context.settings.storage
        if reason := shortage(self._directory.path, storage.min_free_bytes // 2):
            raise Refused(reason)
        return self._injector.inject(seeds, mode, tally)

    def freegen(self, seeds: list[Seed], tally: Injected) -> Injected:
        return self._injector.inject(seeds, "freegen", tally)

    def ban(self, ban: Ban, lifted: bool) -> None:
        Bans([ban])  # Refuses a bad pattern.
        order_ban(self._tx, self._admission, ban, lifted, self._context.now())
        self._commit()

    def mend(self, segments: tuple[str, ...], linkdb: bool, index: bool) -> None:
        for name in segments:
            self._tx.note_damage(name)
        if segments:
            self._tx.meta.request_rescan(full=False)
        if linkdb:
            mark_for_rebuild(self._directory.linkdb)
        if index:
            mark_for_rebuild(self._directory.indexes)
        self._commit()

    def steer_host(
        self, name: str, paused: bool | None, delay_s: float | None, default_delay: bool
    ) -> HostSettings:
        host = self._tx.edit_host(name)
        if paused is not None:
            host.paused = paused
        if default_delay:
            host.delay_s = None
        elif delay_s is not None:
            host.delay_s = delay_s
        self._commit()
        self._on_steered(name, host.paused, host.delay_s)
        return HostSettings(name, sum(host.by_status.values()), host.paused, host.delay_s)

    def apply_pattern(self, pattern: str, after: str) -> Slice:
        last = self._rescanner.judge_matching(Bans([Ban("pattern", pattern)]), after)
        self._commit()
        return Slice({}, last)
