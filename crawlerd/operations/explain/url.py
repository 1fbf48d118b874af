"""Why a URL was or was not crawled, and what each scoring filter makes of it. It makes no request."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from msgspec.structs import replace

from crawlerd.features.traps.patterns import Patterns
from crawlerd.model.errors import DamageError
from crawlerd.model.records import CrawlDatum, Parse, rfc3339
from crawlerd.model.results import Check, Explanation, Linker, Payment, Row
from crawlerd.operations.explain.host_waits import HostWaits
from crawlerd.operations.explain.linkers import linkers_of
from crawlerd.operations.explain.outcome import outcome_of_invalid, outcome_of_known, outcome_of_unknown
from crawlerd.operations.unfollowed import stored_policy
from crawlerd.plugins.loading import Context
from crawlerd.plugins.protocols.addresses import LOCALHOST, AddressPolicy
from crawlerd.plugins.scoring.chain import ScoringChain
from crawlerd.plugins.scoring.ledger import Ledger
from crawlerd.plugins.urls.normalise import without_userinfo
from crawlerd.plugins.urls.parts import host_of, is_address, origin_of, path_of, port_of
from crawlerd.store.store import Store

_SOURCES_LOOKED_AT = 5000
_CONTRIBUTORS = 5
_MAX_PATH = 1000


class Explainer:
    """Owns its own URL rules and scoring chain, so any one thread may call it."""

    def __init__(self, store: Store, context: Context) -> None:
        self._store = store
        self._crawldb = store.crawldb
        self._settings = context.settings
        self._waits = HostWaits(store.crawldb)
        self._policy = stored_policy(store, context)
        self._chain = ScoringChain.load(context, store.meta().scoring)

    def explain(self, url: str, elsewhere: Iterable[Linker] = ()) -> Explanation:
        try:
            url = self._policy.rules.normalise_with_route(url)
        except ValueError as error:
            summary, steps = outcome_of_invalid(str(error))
            return Explanation(
                without_userinfo(url), f"never admitted: {error}", summary=summary, steps=steps
            )
        datum = self._crawldb.get(url)
        inlinks = islice(self._store.linkdb.inlinks(url), _SOURCES_LOOKED_AT)
        linkers = [*elsewhere, *linkers_of(self._store, url, {link.source for link in inlinks})]
        nearest = min(linkers, key=lambda linker: (linker.depth, linker.url), default=None)
        checks = self._checks(url, datum)
        if datum is None:
            state, reason = self._why_unknown(checks, nearest)
            summary, steps = outcome_of_unknown(url, reason, self._policy, checks)
            path = self._path(url, nearest.url) if nearest else []
            return Explanation(url, f"{state}: {reason}", checks, path, summary=summary, steps=steps)
        kind = self._waits.state_of(url, datum).kind
        problem = self._waits.reason_of(url, datum)
        summary, steps = outcome_of_known(url, datum, kind, problem, self._waits.hold_on(url), self._policy)
        verdict = self._verdict(url, datum, checks)
        explained = Explanation(
            url, verdict, checks, self._path(url, datum.parent), summary=summary, steps=steps
        )
        if datum.is_asset:
            return explained
        payers = sorted((each for each in linkers if each.paid), key=lambda each: (-each.paid, each.url))
        return replace(
            explained,
            contributors=[Payment(each.url, each.paid) for each in payers[:_CONTRIBUTORS]],
            sort=self._chain.steps("generator_sort_value", url, datum.copy()),
            boost=self._boost_steps(url, datum),
            searchable=datum.searchable,
            redirects_to=datum.moved_to or None,
            duplicate_of=datum.duplicate_of or None,
            score_per_cash=self._score_per_cash(),
        )

    def _score_per_cash(self) -> float | None:
        if "opic" not in self._chain.filters or self._settings.scoring.opic.mode != "conserving":
            return None
        return Ledger(self._store.meta().scoring.get("opic", {})).score(1.0) or None

    def _boost_steps(self, url: str, datum: CrawlDatum) -> list[Row]:
        if not (datum.searchable and datum.page):
            return []
        parse = Parse()
        with self._store.segment_reader() as reader, suppress(DamageError):
            parse = reader.parse(datum.page)
        with self._store.linkdb.keys() as rows:
            anchors = self._store.linkdb.anchors(url, rows)
        return self._chain.steps("indexer_score", url, {}, datum.copy(), parse, anchors)

    def _checks(self, url: str, datum: CrawlDatum | None) -> list[Check]:
        mode = self._settings.scope.mode
        host = host_of(url)
        policy = self._policy
        outside = policy.scope_refusal(url, datum or CrawlDatum())
        filtered = policy.ban_on(url) or policy.filter_refusal(url, datum or CrawlDatum())
        inside = "it is a seed" if datum and datum.seed else f'in scope (scope.mode = "{mode}")'
        if datum and datum.is_asset:
            how = "a script of this page seems to load it" if datum.is_guess else "this page needs it"
            inside = f"it is an asset, and {how}: {datum.needed_by}" if datum.needed_by else "it is an asset"
        if datum and datum.sitemap_of and not datum.seed:
            inside = f"it is a sitemap, and shares the scope of {datum.sitemap_of}"
        checks = [
            Check("scope", not outside, outside or inside),
            Check("rules", not filtered, filtered or "no URL filter objects"),
        ]
        if host == "localhost" or is_address(host):
            addresses = AddressPolicy(self._settings.fetch.allow_networks, self._crawldb.grants())
            refusal = addresses.refusal(
                LOCALHOST[0] if host == "localhost" else host.strip("[]"), port_of(url)
            )
            checks.append(Check("address", not refusal, refusal or "the address policy allows it"))
        origin = self._crawldb.origin(origin_of(url))
        if not self._settings.obeys_robots_txt(url):
            checks.append(Check("robots", True, "its [[sites]] entry has obey_robots_txt = false"))
        elif origin.robots is None:
            checks.append(Check("robots", None, origin.reason or "its robots.txt has not been fetched"))
        else:
            rule = origin.robots.deciding_rule(path_of(url).partition("#")[0])
            checks.append(
                Check("robots", not rule or rule.allow, str(rule or "no line of its robots.txt matches"))
            )
        if datum and datum.is_asset:
            return checks
        patterns = Patterns(self._crawldb, self._crawldb.get, self._settings)
        checks.append(Check("yield", *patterns.describe(url, datum or CrawlDatum())))
        if datum and datum.live and datum.page and datum.page.canonical not in ("", url):
            checks.append(self._canonical_check(datum, datum.page.canonical))
        return checks

    def _canonical_check(self, datum: CrawlDatum, canonical: str) -> Check:
        named = self._crawldb.get(canonical)
        if not datum.group:
            outcome = "plays no part: this page is not compared with others"
        elif named is None or not named.group:
            outcome = "is not obeyed: there is no page there to compare it with"
        elif named.group == datum.group:
            outcome = "is obeyed: the two agree, so only one is searchable"
        elif named.page and named.page.canonical not in ("", canonical):
            outcome = "is not obeyed: that page names yet another"
        else:
            outcome = "is not obeyed: this page has text or pictures of its own, or lacks some of that one's"
        return Check("content", None, f"its rel=canonical, {canonical}, {outcome}")

    def _why_unknown(self, checks: list[Check], source: Linker | None) -> tuple[str, str]:
        """The two halves of the verdict on a URL that has no record."""
        if failed := next((check for check in checks[:2] if not check.passed), None):
            return "never admitted", failed.detail
        if source is None:
            return "never admitted", "no crawled page links to it (nofollow links do not count)"
        limit = source.max_depth or self._settings.scoring.depth.max
        if source.depth >= limit:
            return (
                "never admitted",
                f"it would have depth {source.depth + 1}, beyond {limit} (scoring.depth.max)",
            )
        return "not admitted yet", "an earlier setting or a scoring filter dropped the links to it"

    def _verdict(self, url: str, datum: CrawlDatum, checks: list[Check]) -> str:
        if datum.kept and not checks[0].passed:
            return f"{datum.status}: it was imported or asked for by name, and is out of scope, so it is not fetched again"
        if wait := self._waits.why_waiting(url, datum):
            return f"{datum.status}: due, but {wait}"
        if datum.reason:
            return f"{datum.status}: {datum.reason}"
        if datum.slot.in_frontier:
            return f"{datum.status}: due, and waiting its turn"
        return f"{datum.status}: at {rfc3339(datum.fetched_at)}; due again at {rfc3339(datum.due_at)}"

    def _path(self, url: str, parent: str) -> list[str]:
        """From a seed to the URL."""
        path = [url]
        while parent and parent not in path and len(path) < _MAX_PATH:
            path.append(parent)
            above = self._crawldb.get(parent)
            parent = above.parent if above else ""
        return path[::-1]
