"""Samples that are spread evenly over what a group holds back, taken when the host has nothing else to fetch.

The gate samples URLs in the order in which they come, at growing gaps. That alone would miss the real items
that follow a long run of withdrawn ones, or a few lists whose links lead to new pages.

Invariant: a group gets another round only after a useful page, or for twice as many held URLs. So a crawl ends.
"""

from collections.abc import Collection
from dataclasses import dataclass, field

from crawlerd import lifecycle
from crawlerd.model import Slot
from crawlerd.store.frontier import Frontier
from crawlerd.store.transaction import Transaction
from crawlerd.store.yields import Counts, read_counts, read_mark, write_mark
from crawlerd.update.records import Records
from crawlerd.update.yields.judge import HELD
from crawlerd.urls.parts import host_of

_SAMPLES = 8
_SAMPLES_IF_UNWANTED = 2
_HELD_PER_SAMPLE = 4
_KEPT_URLS = 32
_KEPT_HOSTS = 1000


@dataclass(slots=True)
class _Held:
    """Evenly spaced URLs of those that one group has held back, in a bounded list."""

    count: int = 0
    stride: int = 1
    urls: list[str] = field(default_factory=list)
    last: str = ""

    def add(self, url: str) -> None:
        self.count += 1
        self.last = url
        if self.count % self.stride == 0:
            self.urls.append(url)
        if len(self.urls) == _KEPT_URLS:
            self.urls = self.urls[1::2]
            self.stride *= 2

    def spread(self, wanted: int) -> set[str]:
        """One from the end of each of so many equal stretches."""
        urls = list(dict.fromkeys([*self.urls, self.last]))
        return {urls[(part + 1) * len(urls) // wanted - 1] for part in range(wanted)}


class Sampler:
    """Owns a list of held URLs, in memory only. For the update thread."""

    def __init__(
        self, tx: Transaction, records: Records, frontier: Frontier, leased: Collection[str]
    ) -> None:
        self._tx = tx
        self._records = records
        self._frontier = frontier
        self._leased = leased
        self._held: dict[str, dict[str, _Held]] = {}  # By host, and then by the group's key.
        self._hosts_to_check: set[str] = set()
        self._chosen: set[str] = set()

    def note_held(self, url: str, group_key: str) -> None:
        host = host_of(url)
        self._held.setdefault(host, {}).setdefault(group_key, _Held()).add(url)
        self._hosts_to_check.add(host)
        if len(self._held) > _KEPT_HOSTS:
            del self._held[next(iter(self._held))]

    def note_answer(self, host: str) -> None:
        if host in self._held:
            self._hosts_to_check.add(host)

    def takes(self, url: str) -> bool:
        """Whether the URL was released as a sample. The answer is yes only once."""
        is_chosen = url in self._chosen
        self._chosen.discard(url)
        return is_chosen

    def sample_some(self) -> bool:
        """Release the samples of one host that has run out of work. Returns whether there were any."""
        while self._hosts_to_check:
            host = self._hosts_to_check.pop()
            if host in self._held and self._is_idle(host) and self._sample(self._held[host]):
                return True
        return False

    def _is_idle(self, host: str) -> bool:
        with self._frontier.rows() as rows:
            if next(self._frontier.best_first((host, Slot.NEW), (), rows), None):
                return False
        return not any(host_of(url) == host for url in self._leased)

    def _sample(self, groups: dict[str, _Held]) -> bool:
        chosen_before = len(self._chosen)
        for key, held in list(groups.items()):
            counts = read_counts(self._tx, key)
            mark = f"{key} sampled after {counts.useful}"
            wanted = min(_samples_for(counts), held.count // _HELD_PER_SAMPLE)
            if not wanted or held.count < 2 * (read_mark(self._tx, mark) or 0):
                continue
            write_mark(self._tx, mark, held.count)
            del groups[key]
            for url in held.spread(wanted):
                self._release(url)
        return len(self._chosen) > chosen_before

    def _release(self, url: str) -> None:
        old = self._records.get(url)
        if old is not None and old.slot is Slot.HELD and old.reason.startswith(HELD):
            datum = old.copy()
            lifecycle.release(datum)
            self._records.save(url, old, datum)
            self._chosen.add(url)


def _samples_for(counts: Counts) -> int:
    """A missing or repeated page says little about its neighbours. A view or a `noindex` says more."""
    barren = counts.tries - counts.useful
    if 2 * counts.views > barren:
        return 0
    return _SAMPLES_IF_UNWANTED if 2 * counts.unwanted > barren else _SAMPLES
