"""Update: the streaming reducer, and the only writer of the crawldb.

Every change to a record passes through `Updater.save`, which runs the scoring chain, keeps the
record's place in the frontier and tells the followers. All payments to one URL within a commit
are merged into one change. Everything here runs on one thread.
"""

import logging
import math
from collections.abc import Callable, Iterable
from contextlib import suppress

from msgspec.structs import replace

from crawlerd.cluster.outbox import Outbox
from crawlerd.cluster.remote_links import RemoteLinks
from crawlerd.errors import DamageError
from crawlerd.model import DAY_S, CrawlDatum, Link, Outlink, Parse, Slot, Status
from crawlerd.plugin_setup import fingerprints
from crawlerd.plugins import Context, Kind, load_one
from crawlerd.scoring.chain import ScoringChain
from crawlerd.store import keys
from crawlerd.store.crawldb import Rescan
from crawlerd.store.frontier import Frontier, Queue
from crawlerd.store.store import Store
from crawlerd.store.transaction import Transaction
from crawlerd.update.admission import Admission
from crawlerd.update.dedup import Duplicates
from crawlerd.update.lifecycle import Transitions, forget_page, make_due
from crawlerd.update.trap_budgets import TrapBudgets
from crawlerd.urls.bans import Bans
from crawlerd.urls.parts import host_of
from crawlerd.urls.rules import UrlRules
from crawlerd.urls.scope import Scope

log = logging.getLogger(__name__)
MAX_HOPS = 10
FIRST = math.inf  # The sort value of a URL that is to be fetched next, whatever its score.
_REKEY_RATIO = 1.1
_RETRY_FACTOR = 0.01  # So that URLs which have not been tried go before those that failed.
_TOO_LOW = "its sort value is not above generate.min_score"
REAL_BOOST_MOVE = 1.07
_RULE_SETTINGS = (
    "scope.",
    "urls.",
    "scoring.",
    "schedule.",
    "dedup.",
    "traps.",
    "plugin",
    "agent.name",
    "generate.max_per_host",
    "generate.min_score",
    "fetch.allow_networks",
    "fetch.trust_proxy",
    "fetch.file_roots",
    "fetch.protocols",
)


class Updater:
    def __init__(self, store: Store, context: Context, schemes: Iterable[str]) -> None:
        self.context = context
        self.settings = settings = context.settings
        self.now = context.now
        self.rules = UrlRules(context, schemes)
        self.transitions = Transitions(settings, load_one(Kind.SCHEDULE, context))
        self.tx = tx = Transaction(store, settings.segments, context.now)
        self.chain = ScoringChain.load(context, tx.meta.scoring)
        self.scope = Scope(settings.scope.mode, lambda mark: tx.raw(keys.SCOPE + mark.encode()) is not None)
        self.bans = Bans(store.crawldb.bans())
        self.frontier = Frontier(store.crawldb.level)
        self.duplicates = Duplicates(tx, settings.dedup.mode, self._put)
        self.traps = TrapBudgets(tx, settings.traps)
        self.post = Outbox(tx, store.partition, store.identity.index) if store.identity else None
        self.shadows = RemoteLinks(self, self.post) if self.post else None
        self.admission = Admission(tx, self.scope, self.post, lambda: self.ask_review(full=False))
        self._started_at = context.now()
        self.leased: set[str] = set()
        self.on_entered: Callable[[dict[Queue, float]], None] = lambda queues: None
        self.on_steered: Callable[[str, bool, float | None], None] = lambda host, paused, delay_s: None
        self._inbound: dict[str, list[Link]] = {}
        power = getattr(self.chain.filters.get("opic"), "power", 1.0)
        self._real_score_move: float = REAL_BOOST_MOVE ** (1 / max(power, 0.1))
        rules = fingerprints(settings, *_RULE_SETTINGS)
        changed = [key for key, value in rules.items() if tx.meta.rules.get(key, value) != value]
        if changed and tx.meta.by_status:
            told = ", ".join(f"{key} ({tx.meta.rules[key]} -> {rules[key]})" for key in changed)
            log.info("these settings differ from last time, and will apply to known URLs too: %s", told)
            self.ask_review(full=True)
        tx.meta.rules = rules

    def refusal(self, url: str, seed: bool = False) -> str | None:
        if self.bans and (ban := self.bans.match(url)):
            return str(ban)
        return (None if seed else self.scope.refusal(url)) or self.rules.refusal(url, seed)

    def verdict(self, url: str, datum: CrawlDatum) -> tuple[str | None, str | None]:
        """Why a known URL is refused, and failing that, why it is kept but not to be fetched."""
        if self.bans and (ban := self.bans.match(url)):
            return str(ban), None
        named = datum.seed or datum.sets_scope
        outside = None if named else self.scope.refusal(datum.sitemap_of or url)
        named = named or bool(datum.sitemap_of)
        if datum.kept:
            return self.rules.refusal(url, seed=True), outside and f"it is not fetched again: {outside}"
        return outside or self.rules.refusal(url, named), None

    def ask_review(self, full: bool) -> None:
        running = self.tx.meta.review
        if running is None or full:
            self.tx.meta.review = Rescan(full)
        else:
            running.again = bool(running.after)

    def save(self, url: str, old: CrawlDatum | None, datum: CrawlDatum) -> None:
        """`datum` is a changed copy of the record `old`."""
        self.score(url, old, datum)
        self.put(url, old, datum)

    def score(self, url: str, old: CrawlDatum | None, datum: CrawlDatum) -> None:
        """Fold in the links that are on their way to this URL."""
        links = self._inbound.pop(url, [])
        if links and not datum.seed:
            self._inherit(datum, links, old is None)
        for link in links:
            if link.modified_at > datum.listed_at:
                self._heed_lastmod(datum, link.modified_at)
        self.chain.update_db_score(url, old, datum, links)

    def _heed_lastmod(self, datum: CrawlDatum, modified_at: float) -> None:
        """A date without a time can be news although it lies before the last fetch: then it has moved."""
        now = self.now()
        if modified_at > now + DAY_S:
            return
        is_news = bool(datum.listed_at) or modified_at > datum.fetched_at
        # Some sitemaps date every page "now", which must not make a run fetch its pages twice.
        rested = datum.requested_at < max(self._started_at, now - self.settings.schedule.min_interval_s / 24)
        if is_news and rested and datum.slot is Slot.DUE and datum.status is not Status.BLOCKED:
            make_due(datum, now)
        if rested or modified_at <= datum.fetched_at:
            datum.listed_at = modified_at

    def put(self, url: str, old: CrawlDatum | None, datum: CrawlDatum) -> None:
        if datum.page is not None or datum.group:
            unchanged = (
                old and old.page is datum.page and old.live == datum.live and old.status is datum.status
            )
            if not unchanged or self.tx.meta.review is not None:
                self.duplicates.place(url, old, datum)
        self._put(url, old, datum)

    def _put(self, url: str, old: CrawlDatum | None, datum: CrawlDatum) -> None:
        if datum.slot <= Slot.RECRAWL or datum.slot is Slot.LOW:
            self._rank(url, old, datum)
        if (
            old is not None
            and (datum.live or datum.moved_to)
            and (self._reaches_further(datum, old) or (datum.moved_to and datum.hops < old.hops))
        ):
            self.tx.put_raw(keys.EXPAND + url.encode(), b"")
        if _differs_for_followers(old, datum):
            datum.indexed_score, datum.changed_seq = datum.score, self.tx.meta.feed_head + 1
            self.tx.announce_change(url)
        elif datum.live and _moved(datum.indexed_score, datum.score, self._real_score_move):
            datum.indexed_score = datum.score
            self.tx.announce_touch(url)
        self.chain.make_storable(url, datum)
        self.tx.put(url, old, datum)

    def _reaches_further(self, new: CrawlDatum | Link, old: CrawlDatum) -> bool:
        if new.depth < old.depth:
            return True
        default = self.settings.scoring.depth.max
        return new.max_depth != old.max_depth and (new.max_depth or default) > (old.max_depth or default)

    def _inherit(self, datum: CrawlDatum, links: list[Link], is_new: bool) -> None:
        default = self.settings.scoring.depth.max
        for link in links:
            if self._reaches_further(link, datum):
                if link.depth < datum.depth:
                    datum.depth, datum.parent = link.depth, link.source
                datum.max_depth = max(datum.max_depth, link.max_depth, key=lambda limit: limit or default)
                if datum.slot is Slot.HELD:
                    datum.slot, datum.reason = Slot.LOW, ""
            if link.sitemap_of and not datum.page:
                datum.sitemap_of = link.sitemap_of
            if link.hops < datum.hops:
                datum.hops = link.hops
        if not datum.fetched_at:
            best = links[0] if len(links) == 1 else max(links, key=lambda link: link.score)
            if (
                is_new
                or best.score > datum.donor_score
                or (best.metadata and not datum.metadata and not best.score)
            ):
                datum.donor_score, datum.metadata = max(best.score, datum.donor_score), dict(best.metadata)

    def _rank(self, url: str, old: CrawlDatum | None, datum: CrawlDatum) -> None:
        queued = datum.slot <= Slot.RECRAWL
        if queued and (datum.sort == FIRST or url in self.leased):
            return
        sort = self.chain.generator_sort_value(url, datum)
        threshold = self.settings.generate.min_score
        if threshold is None or sort > threshold:
            sort *= _RETRY_FACTOR ** min(datum.retries, 4)
            if not (queued and old and old.depth == datum.depth) or _moved(datum.sort, sort, _REKEY_RATIO):
                datum.slot, datum.sort = Slot.RECRAWL if datum.fetched_at else Slot.NEW, sort
            if datum.reason == _TOO_LOW:
                datum.reason = ""
        elif datum.fetched_at:  # It may have earned enough by next time, without any link telling us so.
            datum.slot = Slot.DUE
            datum.due_at = self.now() + (datum.interval_s or self.settings.schedule.interval_s)
        else:
            datum.slot, datum.reason = Slot.LOW, _TOO_LOW

    def follow(
        self, url: str, datum: CrawlDatum, parse: Parse, refused: Iterable[str] | None = None
    ) -> list[Link]:
        """The links that a page sends, once the whole chain has had its say. A redirect is a sole outlink."""
        sideways = bool(datum.moved_to) or parse.kind == "sitemap_index"  # No further from a seed.
        depth, hops = (datum.depth, datum.hops + 1) if sideways else (datum.depth + 1, 0)
        urls = (
            [datum.moved_to] if datum.moved_to else list(dict.fromkeys([link.url for link in parse.outlinks]))
        )
        if sideways and (hops > MAX_HOPS or datum.moved_to == url):
            urls = []
        unwanted = {u for u in urls if self.rules.refusal(u)} if refused is None else set(refused)
        scope, limit = self.scope, datum.max_depth
        targets = [Link(u, url, depth, 0.0, limit, hops) for u in urls if u not in unwanted and u in scope]
        if sideways and (datum.sitemap_of or not datum.moved_to):
            # A site's sitemaps may lie outside a scope or an `include` that covers just part of it.
            site, inside = datum.sitemap_of or url, {link.url for link in targets}
            wanted = (
                u
                for u in urls
                if u in inside or (host_of(u) == host_of(url) and not self.rules.refusal(u, True))
            )
            targets = [Link(u, url, depth, 0.0, limit, hops, sitemap_of=site) for u in wanted]
        if self.bans:
            targets = [link for link in targets if not self.bans.match(link.url)]
        if parse.kind != "page":
            modified = {link.url: link.modified_at for link in parse.outlinks}
            for link in targets:
                link.modified_at = modified.get(link.url, 0.0)
        self.chain.distribute_score_to_outlinks(url, datum, parse, targets, len(urls))
        return targets

    def add_sitemaps(self, source: str, hrefs: Iterable[str]) -> None:
        """Those in the robots.txt that was fetched for the URL `source`. They count as its links, but get no cash."""
        datum = self.tx.get(source)
        if datum is None or not self.settings.fetch.sitemaps or self.verdict(source, datum) != (None, None):
            return
        if (
            datum.depth + 2 > (datum.max_depth or self.settings.scoring.depth.max)
            and "depth" in self.chain.filters
        ):
            return  # Whatever they list would be too deep.
        for href in hrefs:
            with suppress(ValueError):
                url = self.rules.normalise(href, source)
                if url.startswith(("http:", "https:")) and not self.refusal(url, seed=True):
                    self.send(
                        [Link(url, source, datum.depth + 1, max_depth=datum.max_depth, sitemap_of=source)]
                    )

    def send(self, links: Iterable[Link]) -> None:
        inbound = self._inbound
        if self.post:
            links, mailed = self.post.forward(links)
            self.chain.links_crossed(mailed, inward=False)
        for link in links:
            if link.url in inbound:
                inbound[link.url].append(link)
            else:
                inbound[link.url] = [link]

    def stored_parse(self, url: str, datum: CrawlDatum) -> Parse | None:
        """The links that a record stands for today. None if they are lost; it is then fetched again."""
        if datum.live and datum.page:
            try:
                return self.tx.reader.parse_data(datum.page)
            except DamageError as error:
                self.lose(url, error)
                return None
        return Parse(
            outlinks=[Outlink(datum.moved_to)] if datum.moved_to and datum.slot is not Slot.REFUSED else []
        )

    def expand(self, url: str, parse: Parse | None = None) -> None:
        """Look at a page's stored links again. Only a link that was cut, and so never paid, is paid now."""
        old = self.tx.get(url)
        if old is None or old.slot is Slot.REFUSED or (parse := parse or self.stored_parse(url, old)) is None:
            return
        reopened = []
        for link in self.follow(url, old.copy(), parse):
            if self.post and not self.tx.store.holds(link.url):  # Only its own shard knows if it is new.
                link.score = 0.0
                self.chain.links_crossed([link], inward=False)
                self.post.letter_for(link.url).reminders.append(link)
            elif (target := self.tx.get(link.url)) is None:
                reopened.append(link)
            elif self.is_news(link, target):
                link.score = 0.0
                self.send([link])
        if reopened:
            datum = old.copy()
            self.score(url, old, datum)
            self.chain.links_paid(url, datum, reopened)
            self.put(url, old, datum)
            self.send(reopened)

    def is_news(self, link: Link, target: CrawlDatum) -> bool:
        """Whether a link that has been paid before has anything to tell its target now."""
        return not target.seed and (
            self._reaches_further(link, target)
            or link.hops < target.hops
            or bool(not target.fetched_at and (link.state or link.metadata))
        )

    def bequeath_scope(self, link: Link) -> None:
        """A seed has moved for good. If its new URL moves too, the scope is to follow again."""
        if self.post and not self.tx.store.holds(link.url):
            self.post.letter_for(link.url).heirs.append(link)
        elif self.tx.get(link.url) is None and not self.bans.match(link.url):
            self.save(link.url, None, replace(self.new_record(link), sets_scope=True))

    def lose(self, url: str, error: DamageError) -> None:
        if old := self.tx.get(url):
            log.warning("%s will be fetched again: %s", url, error)
            self.tx.note_damage(error.segment)
            self.save(url, old, forget_page(old, str(error), self.now()))

    def new_record(self, link: Link) -> CrawlDatum:
        datum = CrawlDatum(due_at=self.now(), depth=link.depth, parent=link.source)
        datum.max_depth, datum.hops = link.max_depth, link.hops
        self.chain.initial_score(link.url, datum)
        return datum

    def commit(self) -> None:
        inbound, get = self._inbound, self.tx.get
        while inbound:
            for url in list(inbound):
                if links := inbound.get(url):
                    old = get(url)
                    self.save(url, old, self.new_record(links[0]) if old is None else old.copy())
        if self.shadows:
            for url in filter(self.tx.store.holds, self.tx.changed_urls()):
                self.shadows.mail_links(url)
        self.chain.before_commit()
        addressees = self.post.seal() if self.post else []
        if entered := self.frontier.entered(self.tx.commit()):
            self.on_entered(entered)
        if self.post and addressees:
            self.post.on_sent(addressees)


def _moved(before: float, after: float, ratio: float) -> bool:
    return after > before * ratio or before > after * ratio


def _differs_for_followers(old: CrawlDatum | None, datum: CrawlDatum) -> bool:
    if old is None:
        return datum.live or bool(datum.moved_to)
    if old.live != datum.live or old.moved_to != datum.moved_to or old.duplicate_of != datum.duplicate_of:
        return True
    if old.status is not datum.status and datum.moved_to:
        return True
    if not (datum.live and old.page and datum.page):
        return False
    return old.page.parse_digest != datum.page.parse_digest or old.metadata != datum.metadata
