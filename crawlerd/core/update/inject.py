"""Inject: seeds into the crawldb."""

from collections.abc import Callable, Container, Iterable
from typing import Literal

from crawlerd.core.messages import NAMED_AT
from crawlerd.core.update.admission import Admission
from crawlerd.core.update.asset_roles import make_page
from crawlerd.core.update.outcomes import OutcomeRules
from crawlerd.core.update.records import Records
from crawlerd.model import lifecycle
from crawlerd.model.records import CrawlDatum, Part, Seed, Slot, Status
from crawlerd.model.results import Injected, InjectMode
from crawlerd.plugins.scoring.chain import ScoringChain
from crawlerd.plugins.urls.normalise import without_userinfo
from crawlerd.plugins.urls.policy import UrlPolicy
from crawlerd.plugins.urls.rules import UrlRules
from crawlerd.store.lines import GenerateLine
from crawlerd.store.segments import frame
from crawlerd.store.transaction import Transaction


def admit_seed(rules: UrlRules, text: str) -> str:
    """The seed's URL, normalised. Raises ValueError with the reason if it cannot be a seed."""
    if without_userinfo(text) != text:
        raise ValueError("a URL must not hold a user name or password; set fetch.credentials")
    url = rules.normalise_with_route(text)
    if reason := rules.refusal(url, seed=True):
        raise ValueError(reason)
    return url


class Injector:
    """Makes records for the URLs that the operator names. It keeps no state. For the update thread."""

    def __init__(
        self,
        tx: Transaction,
        records: Records,
        policy: UrlPolicy,
        admission: Admission,
        chain: ScoringChain,
        outcome_rules: OutcomeRules,
        leased: Container[str],
        injected_score: float,
        now: Callable[[], float],
    ) -> None:
        self._tx = tx
        self._records = records
        self._policy = policy
        self._admission = admission
        self._chain = chain
        self._outcome_rules = outcome_rules
        self._leased = leased
        self._injected_score = injected_score
        self._now = now

    def inject(
        self, seeds: Iterable[Seed], mode: InjectMode | Literal["freegen"], tally: Injected
    ) -> Injected:
        """One batch, committed."""
        now = self._now()
        if not tally.id:
            tally.id = self.new_inject_id()
        tally.refused = []
        lines = []
        for position, seed in enumerate(seeds):
            try:
                seed.url = admit_seed(self._policy.rules, seed.url)
                if ban := self._policy.ban_on(seed.url):
                    raise ValueError(ban)
            except ValueError as error:
                tally.refused.append((position, f"{without_userinfo(seed.url)[:80]}: {error}"))
                continue
            if mode == "freegen":
                self.fetch_next(seed.url, tally, now)
                lines.append(GenerateLine(seed.url, now, inject=mode))
            elif done := self.inject_one(seed, mode, tally, now):
                lines.append(GenerateLine(seed.url, now, inject=done, seed=seed))
        if lines:
            self._tx.segment().append(Part.CRAWL_GENERATE, frame(lines))
        self._records.commit()
        return tally

    def new_inject_id(self) -> int:
        self._tx.meta.injects += 1
        return self._tx.meta.injects

    def inject_one(self, seed: Seed, mode: InjectMode, tally: Injected, now: float) -> InjectMode | None:
        """Returns what was done, or None if the record stays as it is."""
        url = seed.url
        old = self._records.get(url)
        if old is None or old.is_asset:
            tally.added += 1
        elif old.inject_id == tally.id:
            tally.repeated += 1
            mode = "update"
        elif mode == "keep":
            tally.known += 1
            if old.seed:
                return None
        else:
            tally.updated += 1
        datum = CrawlDatum(due_at=now) if old is None else old.copy()
        if not datum.seed:
            self._make_seed(url, datum, now)
        starts_afresh = old is None or old.is_asset or mode == "overwrite"
        if starts_afresh:
            _forget_seed_line(datum)
            lifecycle.reset(datum, now)
            datum.score = self._injected_score
        if starts_afresh or mode == "update":
            _take_seed_line(datum, seed, tally.id)
            self._outcome_rules.reschedule(url, datum)
            if starts_afresh or seed.score is not None:
                self._chain.injected_score(url, datum)
        if old is None:
            self._records.put(url, None, datum)
        else:
            self._records.save(url, old, datum)
        return mode

    def _make_seed(self, url: str, datum: CrawlDatum, now: float) -> None:
        self._admission.widen_scope(url)
        if datum.is_asset:
            make_page(datum, now)
        datum.seed = True
        datum.sets_scope = True
        datum.depth = 1
        datum.parent = ""
        datum.hops = 0
        if datum.slot is Slot.REFUSED:
            lifecycle.readmit(datum)
        has_moved = datum.status is Status.REDIR_PERM and datum.moved_to
        if has_moved and not self._policy.rules.refusal(datum.moved_to, seed=True):
            self._admission.follow_moved_seed(datum.moved_to)
        if datum.slot is Slot.HELD or datum.status is Status.BLOCKED:
            lifecycle.make_due(datum, now)

    def remove_seeds(self, urls: Iterable[str]) -> None:
        """Their records stay, and are from now on judged by the scope like any others. The caller commits."""
        lines = []
        for url in urls:
            old = self._records.get(url)
            if old is not None and (old.seed or old.sets_scope):
                datum = old.copy()
                datum.seed = False
                datum.sets_scope = False
                self._records.save(url, old, datum)
                lines.append(GenerateLine(url, self._now(), inject="remove"))
        if lines:
            self._tx.segment().append(Part.CRAWL_GENERATE, frame(lines))

    def put_first(self, urls: Iterable[str]) -> None:
        """Move those that wait in the frontier to its front. The caller commits."""
        for url in urls:
            old = self._records.get(url)
            if old is not None and old.slot.in_frontier and url not in self._leased:
                datum = old.copy()
                lifecycle.put_first(datum, self._now())
                self._records.save(url, old, datum)

    def fetch_next(self, url: str, tally: Injected, now: float) -> None:
        """Nutch's FreeGenerator. The URL is no seed: it brings no score, and does not widen the scope."""
        old = self._records.get(url)
        self._admission.grant(url)
        datum = CrawlDatum() if old is None else old.copy()
        if datum.slot is Slot.REFUSED:
            lifecycle.readmit(datum)
        if self._policy.refusal(url, datum.seed):
            datum.kept = True
        lifecycle.put_first(datum, now)  # Even if it is leased, since a lease may be given back.
        datum.state[NAMED_AT] = now
        if old is None:
            tally.added += 1
            self._chain.injected_score(url, datum)
            if datum.kept:
                self._tx.meta.scope_version += 1  # Links to the URL now count for LinkRank.
        else:
            tally.known += 1
        self._records.save(url, old, datum)


def _forget_seed_line(datum: CrawlDatum) -> None:
    datum.metadata = {}
    datum.seed_interval_s = 0.0
    datum.fixed_interval = False
    datum.max_depth = 0


def _take_seed_line(datum: CrawlDatum, seed: Seed, inject_id: int) -> None:
    datum.inject_id = inject_id
    datum.metadata.update(seed.metadata)
    datum.max_depth = seed.max_depth or datum.max_depth
    if seed.score is not None:
        datum.score = seed.score
    if seed.interval_s:
        datum.seed_interval_s = seed.interval_s
        datum.fixed_interval = seed.fixed_interval
