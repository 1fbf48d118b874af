"""Inject: seeds into the crawldb."""

from collections.abc import Iterable
from typing import Literal

from crawlerd.model import CrawlDatum, Part, Seed, Slot, Status
from crawlerd.results import Injected, InjectMode
from crawlerd.store.lines import GenerateLine
from crawlerd.store.segments import frame
from crawlerd.update.lifecycle import make_due, readmit
from crawlerd.update.updater import FIRST, Updater
from crawlerd.urls.normalise import without_userinfo
from crawlerd.urls.rules import UrlRules


def inject(
    updater: Updater, seeds: Iterable[Seed], mode: InjectMode | Literal["freegen"], tally: Injected
) -> Injected:
    """One batch, committed."""
    tx, now = updater.tx, updater.now()
    if not tally.id:
        tally.id = tx.meta.injects = tx.meta.injects + 1
    lines, tally.refused = [], []
    for position, seed in enumerate(seeds):
        try:
            seed.url = admit_seed(updater.rules, seed.url)
            if updater.bans and (ban := updater.bans.match(seed.url)):
                raise ValueError(str(ban))
        except ValueError as error:
            tally.refused.append((position, f"{without_userinfo(seed.url)[:80]}: {error}"))
            continue
        if mode == "freegen":
            fetch_next(updater, seed.url, tally, now)
            lines.append(GenerateLine(seed.url, now, inject=mode))
        elif done := inject_one(updater, seed, mode, tally, now):
            lines.append(GenerateLine(seed.url, now, inject=done, seed=seed))
    if lines:
        tx.segment().append(Part.CRAWL_GENERATE, frame(lines))
    updater.commit()
    return tally


def admit_seed(rules: UrlRules, text: str) -> str:
    """The seed's URL, normalised. Raises ValueError with the reason if it cannot be one."""
    if without_userinfo(text) != text:
        raise ValueError("a URL must not hold a user name or password; set fetch.credentials")
    url = rules.normalise(text)
    if reason := rules.refusal(url, seed=True):
        raise ValueError(reason)
    return url


def inject_one(
    updater: Updater, seed: Seed, mode: InjectMode, tally: Injected, now: float
) -> InjectMode | None:
    """Returns what was done, or None if the record stays as it is."""
    url = seed.url
    old = updater.tx.get(url)
    if old is None:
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
        updater.admission.widen_scope(url)
        updater.admission.grant(url)
        datum.seed, datum.sets_scope, datum.depth, datum.parent, datum.hops = True, True, 1, "", 0
        if datum.slot is Slot.REFUSED:
            readmit(datum)
        if datum.slot is Slot.HELD or datum.status is Status.BLOCKED:
            make_due(datum, now)
    if old is None or mode == "overwrite":
        _reset(datum, now)
        datum.score = updater.settings.scoring.injected
    if old is None or mode != "keep":
        _merge(datum, seed, tally.id)
        updater.transitions.reschedule(url, datum)
        if old is None or mode == "overwrite" or seed.score is not None:
            updater.chain.injected_score(url, datum)
    if old is None:
        updater.put(url, None, datum)
    else:
        updater.save(url, old, datum)
    return mode


def fetch_next(updater: Updater, url: str, tally: Injected, now: float) -> None:
    """Nutch's FreeGenerator. The URL is no seed: it brings no score, and does not widen the scope."""
    old = updater.tx.get(url)
    tally.added += old is None
    tally.known += old is not None
    updater.admission.grant(url)
    datum = CrawlDatum() if old is None else old.copy()
    if datum.slot is Slot.REFUSED:
        readmit(datum)
    datum.kept = datum.kept or bool(updater.refusal(url, datum.seed))
    updater.tx.meta.reviews += old is None and datum.kept
    if url not in updater.leased:
        datum.slot, datum.sort, datum.due_at = Slot.NEW, FIRST, now
    if old is None:
        updater.chain.injected_score(url, datum)
    updater.save(url, old, datum)


def _reset(datum: CrawlDatum, now: float) -> None:
    """As good as new, and due. A page that is stored stays searchable until it is fetched again."""
    datum.metadata, datum.seed_interval_s, datum.fixed_interval, datum.max_depth = {}, 0.0, False, 0
    datum.status, datum.reason, datum.retries, datum.failing_since = Status.UNFETCHED, "", 0, 0.0
    datum.moved_to, datum.before_refusal = "", None
    make_due(datum, now)


def _merge(datum: CrawlDatum, seed: Seed, inject_id: int) -> None:
    datum.inject_id = inject_id
    datum.metadata.update(seed.metadata)
    datum.max_depth = seed.max_depth or datum.max_depth
    if seed.score is not None:
        datum.score = seed.score
    if seed.interval_s:
        datum.seed_interval_s, datum.fixed_interval = seed.interval_s, seed.fixed_interval
