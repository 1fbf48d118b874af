"""Dealing out what some crawl directories hold to others, by URL. The linkdb and the index are left to follow."""

import calendar
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from copy import deepcopy

from msgspec.structs import replace

from crawlerd.core.update.reducer import Reducer
from crawlerd.features.wiring import PREFIXES_BY_ORIGIN, PREFIXES_FOR_ALL
from crawlerd.maintenance.segment_copy import SegmentCopier, is_latest
from crawlerd.model.changes import known_change
from crawlerd.model.errors import DamageError
from crawlerd.model.records import CrawlDatum, Outcome, Part, Ref
from crawlerd.plugins.scoring.ledger import Ledger
from crawlerd.plugins.urls.partition import Partition
from crawlerd.search.indexing.remote import owner_in
from crawlerd.store import keys
from crawlerd.store.crawldb import Rescan, decode_host
from crawlerd.store.earlier_versions import has_found_all, mark_all_found
from crawlerd.store.level import rows_from
from crawlerd.store.lines import GenerateLine
from crawlerd.store.segments import SegmentInfo, SegmentWriter, frame, new_name
from crawlerd.store.tables import TO_EXPAND
from crawlerd.store.versions import copy_history

_COMMIT_STEPS = 5000
_COMMIT_BYTES = 32 << 20


class Splitter:
    """Copies records, hosts and segments from the sources to the targets.

    It is the only user of all those reducers, on the thread of the `reshard` command.
    """

    def __init__(
        self,
        sources: list[Reducer],
        targets: list[Reducer],
        partition: Partition,
        progress: Callable[[str], None],
    ) -> None:
        self._sources = sources
        self._targets = targets
        self._partition = partition
        self._progress = progress
        self._steps = 0

    def run(self) -> None:
        self._carry_meta()
        for source in self._sources:
            self._records(source)
            self._hosts(source)
            self._shared(source)
        self._commit()
        self._segments()
        for target in self._targets:
            self._elect_and_announce(target)

    def _target(self, url: str) -> Reducer:
        return self._targets[self._partition.shard_of(url)]

    def _step(self, doing: str, steps: int = 1) -> None:
        self._steps += steps
        if self._steps >= _COMMIT_STEPS:
            self._commit()
            self._progress(doing)

    def _commit(self) -> None:
        """The transactions are committed directly, because no scoring filter may see a record before its frames have moved."""
        self._steps = 0
        for target in self._targets:
            target.tx.commit()

    def _carry_meta(self) -> None:
        olds = [source.meta for source in self._sources]
        first = self._targets[0].meta
        for target in self._targets:
            meta = target.meta
            meta.paused = any(old.paused for old in olds)
            meta.is_fetching = any(old.is_fetching for old in olds)
            meta.rescan = Rescan(full=True) if any(old.is_rescanning for old in olds) else None
            if all(has_found_all(source.tx) for source in self._sources):
                mark_all_found(target.tx)
            meta.injects = max(old.injects for old in olds)
            for name, state in olds[0].scoring.items():
                if name != "opic":
                    meta.scoring.setdefault(name, {}).update(deepcopy(state))
        first.visits = first.visits_dropped = sum(old.visits_dropped for old in olds)
        for source in self._sources:
            for name, owners in source.meta.former_owners.items():
                first.former_owners.setdefault(name, []).extend(owners)
            for name, memory in source.crawldb.scan(keys.WRITER):
                if owner := owner_in(memory):
                    first.former_owners.setdefault(name, []).append(owner)

    def _records(self, source: Reducer) -> None:
        earlier = _ledger(source)
        ledgers = {id(target): _ledger(target) for target in self._targets}
        for url, datum in source.crawldb.items():
            target = self._target(url)
            ledgers[id(target)].take_over(datum, earlier)
            datum.last_change = known_change(datum)  # The source may not have been migrated yet.
            history = copy_history(source.crawldb, target.tx, url, datum)
            target.tx.put(
                url, None, replace(datum, group="", election_key="", changed_seq=0, history=history)
            )
            self._step(f"copying records: {url[:80]}")
        for name in ("pool", "injected"):
            _ledger(self._targets[0]).totals[name] += earlier.totals["pool"]
        for url in TO_EXPAND.names(source.crawldb):
            TO_EXPAND.add(self._target(url).tx, url)
            self._step("copying records")

    def _hosts(self, source: Reducer) -> None:
        """Each host keeps its stored row, but for what copying its records has counted."""
        self._commit()
        for name, value in source.crawldb.scan(keys.HOST):
            tx = self._targets[self._partition.shard_of_host(name)].tx
            counted = tx.host(name)
            tx.put_host(
                name, replace(decode_host(value), states=counted.states, fetched_at=counted.fetched_at)
            )
            self._step("copying hosts")
        for prefix in (keys.ORIGIN, *PREFIXES_BY_ORIGIN):
            for origin, value in source.crawldb.scan(prefix):
                self._target(f"{origin}/").tx.put_raw(prefix + origin.encode(), value)
                self._step("copying hosts")

    def _shared(self, source: Reducer) -> None:
        """What sites have had is keyed by a hash, so every shard gets all of it."""
        for prefix in (keys.SCOPE, keys.GRANT, *PREFIXES_FOR_ALL):
            for key, value in rows_from(source.crawldb.level, prefix, prefix):
                for target in self._targets:
                    target.tx.put_raw(key, value)
                self._step("copying the scope")
        for target in self._targets:
            target.admission.set_bans(source.crawldb.bans(), lifted=False)

    def _segments(self) -> None:
        """A new name must differ from every old one, or a ref that has moved could be taken for one that has not."""
        olds = sorted(
            ((info, source) for source in self._sources for info in source.crawldb.segments().values()),
            key=lambda pair: pair[0].name,
        )
        generation = 1 + max((int(info.name.partition("-")[2] or 0) for info, _ in olds), default=0)
        name = ""
        for info, source in olds:
            stamp = calendar.timegm(time.strptime(info.name[:14], "%Y%m%d%H%M%S"))
            name = f"{new_name(stamp, [name])}-{generation}"
            self._segment(source, info, name)
            for target in self._targets:
                target.tx.finish_rewriting()
            self._commit()

    def _segment(self, source: Reducer, info: SegmentInfo, name: str) -> None:
        reader = source.reader
        doing = f"copying segment {info.name}"

        def writer(shard: int) -> SegmentWriter:
            return self._targets[shard].tx.rewriting(name, info.opened_at)

        for ref in reader.frames(info, Part.CRAWL_FETCH):
            for shard, visits in self._visits(source, ref):
                tx = self._targets[shard].tx
                before = writer(shard).info.lengths[Part.CONTENT]
                if not SegmentCopier(reader, tx, writer(shard)).copy_visits(visits):
                    raise DamageError(
                        f"segment {info.name} is damaged, so nothing has changed; run `crawlerd verify`"
                    )
                tx.meta.visits += len(visits)
                size = writer(shard).info.lengths[Part.CONTENT] - before
                self._step(doing, len(visits) + size * _COMMIT_STEPS // _COMMIT_BYTES)
        for ref in reader.frames(info, Part.CRAWL_GENERATE):
            injects = defaultdict(list)
            for line in reader.lines(Part.CRAWL_GENERATE, ref, GenerateLine):
                if line.inject:
                    injects[self._partition.shard_of(line.url)].append(line)
            for shard, lines in injects.items():
                writer(shard).append(Part.CRAWL_GENERATE, frame(lines))
                self._step(doing, len(lines))

    def _visits(self, source: Reducer, ref: Ref) -> Iterator[tuple[int, list[tuple[Outcome, bool]]]]:
        outcomes: list[Outcome] = source.reader.lines(Part.CRAWL_FETCH, ref, Outcome)
        last = {outcome.url: outcome for outcome in outcomes}
        groups = defaultdict(list)
        for outcome in outcomes:
            latest = last[outcome.url] is outcome and is_latest(source.tx.get(outcome.url), ref)
            groups[self._partition.shard_of(outcome.url)].append((outcome, latest))
        return iter(groups.items())

    def _elect_and_announce(self, target: Reducer) -> None:
        """Elect a new directory's duplicates, and put its pages on the feed, which sends their links to the other shards."""
        tx = target.tx
        if bans := target.crawldb.bans():
            lines = (GenerateLine("", target.context.now(), ban=ban) for ban in bans)
            tx.segment().append(Part.CRAWL_GENERATE, frame(lines))
        for number, (url, stored) in enumerate(target.crawldb.items(), 1):
            if _is_followed(stored) and (old := tx.get(url)):
                datum = replace(old.copy(), changed_seq=tx.next_feed_seq)
                target.duplicates.place(url, old, datum)
                tx.put(url, old, datum)
                tx.announce_change(url)
            if not number % 1000:
                target.commit()
                self._progress(f"linking the shards: {url[:80]}")
        target.commit()
        while target.duplicates.settle_some():
            target.commit()


def _ledger(reducer: Reducer) -> Ledger:
    return Ledger(reducer.meta.scoring.setdefault("opic", {}))


def _is_followed(datum: CrawlDatum) -> bool:
    return datum.live or bool(datum.moved_to or datum.duplicate_of)
