"""The work of the `Write` operations in table.py."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

from crawlerd.core.update.reducer import Reducer
from crawlerd.features.login.states import LoginStates
from crawlerd.maintenance.purge import order_ban
from crawlerd.model.errors import Refused
from crawlerd.model.records import Seed
from crawlerd.model.results import HostSettings, Injected, InjectMode, Slice
from crawlerd.plugins.urls.bans import Ban, Bans
from crawlerd.plugins.urls.named_sites import NamedSites
from crawlerd.store.directory import mark_for_rebuild
from crawlerd.store.disk import shortage

RECRAWL_SLICE = 2000


@dataclass(frozen=True)
class HostListener:
    """How a running engine's host queues hear of a write. By default nobody listens."""

    steered: Callable[[str, bool, float | None], None] = lambda host, paused, delay_s: None
    forget_robots: Callable[[set[str]], None] = lambda hosts: None


class Writes:
    """Only the update thread may call it. Each method commits before it returns.

    A method that raises `Refused` must not have changed anything.
    """

    def __init__(self, reducer: Reducer, hosts: HostListener | None = None) -> None:
        self._hosts = hosts or HostListener()
        self._context = reducer.context
        self._directory = reducer.store.directory
        self._tx = reducer.tx
        self._admission = reducer.admission
        self._injector = reducer.injector
        self._rescanner = reducer.rescanner
        self._recrawler = reducer.recrawler
        self._frontier = reducer.frontier
        self._commit = reducer.commit

    def inject(self, seeds: list[Seed], mode: InjectMode, tally: Injected) -> Injected:
        storage = self._context.settings.storage
        if reason := shortage(self._directory.path, storage.min_free_bytes // 2):
            raise Refused(reason)
        return self._injector.inject(seeds, mode, tally)

    def freegen(self, seeds: list[Seed], tally: Injected) -> Injected:
        return self._injector.inject(seeds, "freegen", tally)

    def remove_seeds(self, urls: tuple[str, ...], marks: tuple[str, ...]) -> None:
        self._injector.remove_seeds(urls)
        self._admission.narrow_scope(marks)
        self._commit()

    def restore_scope(self, marks: tuple[str, ...]) -> None:
        self._admission.admit(marks, ())
        self._commit()

    def put_first(self, urls: tuple[str, ...], with_sites: bool) -> None:
        mode = self._context.settings.scope.mode
        if with_sites and mode != "web":  # A crawl of the web has no sites, and goes by its scores.
            sites = NamedSites(mode, urls)
            self._frontier.prefer(sites)
            self._admission.on_new_marks = sites.add  # A named seed may turn out to have moved.
        self._injector.put_first(urls)
        self._commit()

    def recrawl(
        self, urls: tuple[str, ...], host: str | None, pattern: str | None, after: str, failing: bool
    ) -> Slice:
        wanted = None if pattern is None else Bans([Ban("pattern", pattern)])
        last = None
        if not urls:
            scanned = list(islice(self._recrawler.urls_of(host, after), RECRAWL_SLICE))
            if len(scanned) == RECRAWL_SLICE:
                last = scanned[-1]
            urls = tuple(url for url in scanned if wanted is None or wanted.match(url))
        if failing:
            urls = tuple(filter(self._recrawler.has_failed, urls))
        counts, hosts = self._recrawler.recrawl(urls)
        self._hosts.forget_robots(hosts)  # Before the commit, which lets fetch see the URLs.
        self._commit()
        return Slice(dict(counts), last)

    def ban(self, ban: Ban, lifted: bool, duplicates: tuple[str, ...]) -> None:
        Bans([ban])  # Refuses a bad pattern.
        order_ban(self._tx, self._admission, ban, lifted, self._context.now(), duplicates)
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
        if index and self._directory.vectors.exists():
            mark_for_rebuild(self._directory.vectors)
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
        self._hosts.steered(name, host.paused, host.delay_s)
        if paused is False and LoginStates(self._directory.path).forget(name):
            self._hosts.forget_robots({name})  # That also ends the wait of the host's origins.
        return HostSettings(name, sum(host.by_status.values()), host.paused, host.delay_s)

    def advance_rescan(self) -> Slice:
        """The rescan keeps its own place, so the answer's `after` only says whether there is more."""
        was_under_way = self._rescanner.rescan_some()
        self._commit()
        return Slice({}, "more" if was_under_way else None)

    def apply_pattern(self, pattern: str) -> Slice:
        last = self._rescanner.apply_ban(Ban("pattern", pattern))
        self._commit()
        return Slice({}, last)
