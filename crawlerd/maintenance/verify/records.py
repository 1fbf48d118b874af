"""The crawldb against itself: counters, frontier, duplicate groups and OPIC's cash."""

import math
from collections import Counter, defaultdict

from crawlerd.maintenance.verify.findings import Findings
from crawlerd.model.records import CrawlDatum, Status
from crawlerd.model.states import UrlState, url_state_of
from crawlerd.plugins.scoring.ledger import KEY, Ledger
from crawlerd.plugins.urls.parts import host_of, origin_of
from crawlerd.store import keys
from crawlerd.store.crawldb import CrawlDb, Meta, decode_host
from crawlerd.store.host_states import totals_of
from crawlerd.store.level import count_keys
from crawlerd.store.tables import GROUP_MEMBERS, GROUPS, TO_REPOINT, member_name, url_in


class RecordCheck:
    """Call `record` for every record, and then `finish`, which compares the totals with the stored counters."""

    def __init__(self, crawldb: CrawlDb, meta: Meta, findings: Findings) -> None:
        self._crawldb = crawldb
        self._meta = meta
        self._findings = findings
        self._ledger = Ledger(meta.scoring.get("opic", {}))
        self._hosts: defaultdict[str, Counter[Status]] = defaultdict(Counter)
        self._states: defaultdict[str, Counter[UrlState]] = defaultdict(Counter)  # By origin.
        self._placed = 0  # Records that belong in the frontier or the due index.
        self._grouped = 0  # Records in a group of duplicates.
        self._accounts = 0  # Records with an OPIC account.
        self._assets = 0
        self._recent_keys = 0
        self._cash = [0.0]

    def record(self, url: str, datum: CrawlDatum) -> None:
        self._hosts[host_of(url)][datum.status] += 1
        if self._meta.has_counted(url):
            self._states[origin_of(url)][url_state_of(datum)] += 1
        if datum.is_asset:
            self._assets += 1
        self._recent_keys += len(set(keys.recent_keys(url, datum)))
        if key := keys.slot_key(url, datum):
            self._placed += 1
            if self._crawldb.raw(key) is None:
                self._findings.add("crawldb", "it is in neither the frontier nor the due index", url)
        if not 0 <= datum.score < math.inf:
            self._findings.add("crawldb", f"its score is {datum.score}", url)
        if KEY in datum.state:
            self._accounts += 1
            self._cash.append(self._ledger.read(datum)[0])
            if len(self._cash) > 10_000:
                self._cash = [math.fsum(self._cash)]
        if datum.group:
            self._grouped += 1
            self._check_group(url, datum)

    def _check_group(self, url: str, datum: CrawlDatum) -> None:
        group = GROUPS.get(self._crawldb, datum.group)
        keeper = url_in(group.keeper) if group else None
        listed = keeper == url or GROUP_MEMBERS.has(
            self._crawldb, member_name(datum.group, datum.election_key)
        )
        points_to_keeper = (datum.duplicate_of or url) == keeper or TO_REPOINT.has(self._crawldb, datum.group)
        if not (listed and points_to_keeper):
            self._findings.add("crawldb", "its group of duplicates does not agree with it", url)

    def finish(self) -> None:
        findings = self._findings
        level = self._crawldb.level
        total: Counter[Status] = Counter()
        for counts in self._hosts.values():
            total.update(counts)
        findings.expect("crawldb", "the counts by status", _plain(self._meta.by_status), _plain(total))
        counted: Counter[str] = Counter()
        for name, value in self._crawldb.scan(keys.HOST):
            host = decode_host(value)
            counted.update(totals_of(host))
            for origin, states in host.states.items():
                if states != self._states.pop(origin, {}):
                    findings.add("crawldb", f"the counts by state of {origin} are wrong")
            findings.expect(
                "crawldb",
                f"the counts of {name}",
                _plain(host.by_status),
                _plain(self._hosts.pop(name, {})),
            )
        findings.expect("crawldb", "the counts by state", self._meta.totals, dict(+counted))
        for name in [*self._hosts, *self._states]:
            findings.add("crawldb", f"the counts of {name} are missing")
        findings.expect("crawldb", "the assets", self._meta.assets, self._assets)
        findings.expect("crawldb", "the recent changes", count_keys(level, keys.RECENT), self._recent_keys)
        waiting = count_keys(level, keys.FRONTIER, keys.DUE, keys.WAITING)
        findings.expect("crawldb", "the URLs in the frontier and the due index", waiting, self._placed)
        findings.expect(
            "crawldb",
            "the members of duplicate groups",
            count_keys(level, keys.GROUP, keys.MEMBER),
            self._grouped,
        )
        totals = self._ledger.totals
        cash = math.fsum(self._cash)
        # Pages erased while OPIC was out of the chain took their cash with them.
        if self._accounts >= totals["accounts"] or not self._meta.purges:
            findings.expect("crawldb", "OPIC's accounts", int(totals["accounts"]), self._accounts)
            if not self._ledger.is_balanced(cash):
                cash += totals["pool"]
                findings.add(
                    "crawldb", f"OPIC's cash adds up to {cash:.9g}, but {totals['injected']:.9g} was injected"
                )


def _plain(counts: dict[Status, int]) -> dict[str, int]:
    return {status.value: counts[status] for status in sorted(counts)}
