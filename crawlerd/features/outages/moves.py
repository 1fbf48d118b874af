"""Following a site whose pages have moved for good.

A parking or identity service can keep the path of each URL too. So the targets of a sample's redirects are first
fetched on trial: their records exist for one request, and their answers are only compared with the pages that led there.
"""

from msgspec.structs import replace

from crawlerd.core.update.reducer import BaseParts
from crawlerd.model.records import CrawlDatum, Link
from crawlerd.plugins.urls.parts import origin_of, path_of

# The depth of a record on trial. Any link lowers it, which makes the URL one of the crawl's.
_UNLINKED = 1 << 48
_MAX_ANCESTORS = 100


def trial_record() -> CrawlDatum:
    return CrawlDatum(depth=_UNLINKED, kept=True)


def is_on_trial(datum: CrawlDatum) -> bool:
    return datum.depth == _UNLINKED and not datum.fetched_at


def seed_of(parts: BaseParts, url: str) -> str | None:
    """The seed that leads to the URL, if that has the same origin."""
    origin = origin_of(url)
    for _ in range(_MAX_ANCESTORS):
        if (datum := parts.records.get(url)) is None:
            break
        if datum.sets_scope:
            return url if origin_of(url) == origin else None
        url = datum.parent
    return None


def follow(parts: BaseParts, url: str, target: str) -> None:
    """Have the target crawled, while `url` keeps its page. A seed takes the scope along, as on its first fetch."""
    policy = parts.policy
    datum = parts.records.get(url)
    if datum is None or policy.rules.refusal(target, seed=datum.sets_scope):
        return
    link = Link(target, url, datum.depth, 0.0, datum.max_depth, datum.hops + 1, datum.metadata)
    if datum.sets_scope and target not in policy.scope:
        _take_in(parts, link)
        path = path_of(url)
        if policy.scope.mode != "prefix" and target.endswith(path):  # The whole host was in scope.
            _take_in(parts, replace(link, url=target.removesuffix(path) + "/"))
    if not policy.refusal(target):
        parts.records.send([link])


def _take_in(parts: BaseParts, link: Link) -> None:
    """The log of the target's visit tells a rebuild of the wider scope."""
    parts.admission.follow_moved_seed(link.url)
    parts.links.extend_scope_to(link)
    if old := parts.records.get(link.url):
        parts.records.save(link.url, old, replace(old.copy(), sets_scope=True))
