"""What a crawl has and lacks, and why, from its records."""

from collections import defaultdict
from collections.abc import Iterable
from heapq import merge, nlargest
from itertools import groupby, islice
from operator import attrgetter, itemgetter

from msgspec.structs import replace

from crawlerd.engine import scripted_pages
from crawlerd.features.login import status as logins
from crawlerd.model.records import CrawlDatum
from crawlerd.model.results import Lack, Report
from crawlerd.operations.explain.host_waits import HostWaits
from crawlerd.operations.unfollowed import UnfollowedLinks
from crawlerd.plugins.urls.parts import host_of

NOT_ADMITTED = "not_admitted"
NOFOLLOW = "nofollow"
_SLICE_RECORDS = 5000
_NAMED_PAGES = 5
_OWN_SITE = (
    "Only if real pages of your own site are missing, add a [[sites]] entry for these with "
    "obey_robots_meta = false, run `crawlerd reparse`, and crawl again."
)
ADVICE = {
    **scripted_pages.ADVICE,
    NOFOLLOW: f"These pages say nofollow, and their links lead to URLs known nowhere else. {_OWN_SITE}",
    "noindex": f"These pages ask not to be indexed. {_OWN_SITE}",
    "unavailable": "These pages ask not to be indexed after a date, which has passed.",
    "empty": "These pages have no text. They may be pictures or scans.",
    "robots": (
        "robots.txt bans these. After it has changed, run `crawlerd recrawl`. For a site of your own, add a "
        "[[sites]] entry with obey_robots_txt = false."
    ),
    "acts": (
        "These seem to sign out or change something, or their scripts' requests do, so those were not requested. "
        "If they are only pages, add a [[sites]] entry for them with follow_actions = true."
    ),
    "address": "These are on a private address. To allow it, add it to fetch.allow_networks.",
    "denied": "The server refuses these. If they need a password, add [[fetch.credentials]].",
    **logins.ADVICE,
    "gone": "These are missing. `crawlerd export broken` lists the pages that link to them.",
    "failing": "These, or their hosts, have failed. They are tried again later.",
    "stale": "Search has the stored copy of these, but their last visit, or their host, has failed.",
    "unreadable": "These could not be read. See parse.parsers and fetch.max_bytes.",
    "redirect": "These redirect to where the crawl does not go. Add the target as a seed, or widen scope.mode.",
    "duplicate": 'Another URL stands for each of these. dedup.mode = "off" keeps them all.',
    "orphan": "No page links to these any more. See scoring.orphan.gone_after_s.",
    "held": "These are held back, as a likely trap or over a budget. For a trap, add a seed or raise traps.budget.",
    "excluded": "The scope, a URL filter or `crawlerd exclude` leaves these out. See scope.exclude.",
    NOT_ADMITTED: (
        "Pages link to these, but the scope, a URL filter, a purge or the depth limit kept them out. "
        "`crawlerd explain URL` says which."
    ),
    "low_score": "These have too low a score. See generate.min_score.",
    "missing_asset": "Pages need these assets, which could not be stored. `crawlerd explain URL` says why.",
    "large_asset": "Pages need these assets, which are too large to be stored whole. Raise fetch.max_bytes.",
    "paused": "These wait, because their host is paused.",
    "waiting": "These have not been fetched yet. A running daemon, or the next `crawlerd crawl`, goes on with them.",
}


def report_on(
    records: Iterable[tuple[str, CrawlDatum]],
    linked: Iterable[str],
    waits: HostWaits,
    unfollowed: UnfollowedLinks,
) -> Report:
    """The report on the first slice of these records and targets of links. Both come in the order of their URLs."""
    # A link that was refused when it was found has no record. Where there is a record, it comes first.
    merged = merge(records, ((url, None) for url in linked), key=itemgetter(0))
    chosen = [next(rows) for _, rows in islice(groupby(merged, itemgetter(0)), _SLICE_RECORDS)]
    lacks = []
    for url, datum in chosen:
        if kind := waits.state_of(url, datum).kind if datum else NOT_ADMITTED:
            reason = waits.reason_of(url, datum) if datum else None
            lacks.append(Lack(host_of(url), kind, 1, url, reason, ADVICE[kind]))
        if datum and (page := unfollowed.of(url, datum)):
            lacks.append(Lack(host_of(url), NOFOLLOW, 1, url, None, ADVICE[NOFOLLOW], [page]))
    known = [datum for _, datum in chosen if datum]
    searchable = len([datum for datum in known if datum.searchable])
    after = chosen[-1][0] if len(chosen) == _SLICE_RECORDS else None
    # A URL without a record has no stored reason, so the reason for each such example is worked out.
    problems = [
        replace(lack, reason=unfollowed.policy.refusal(lack.example)) if lack.kind == NOT_ADMITTED else lack
        for lack in _merged(lacks)
    ]
    return Report(len(known), searchable, problems, after)


def added_up(parts: list[Report]) -> Report:
    return Report(
        sum(part.urls for part in parts),
        sum(part.searchable for part in parts),
        _merged(lack for part in parts for lack in part.problems),
    )


def _merged(lacks: Iterable[Lack]) -> list[Lack]:
    """One for each host and kind, the largest first."""
    groups: defaultdict[tuple[str, str], list[Lack]] = defaultdict(list)
    for lack in lacks:
        groups[lack.host, lack.kind].append(lack)
    return sorted(map(_as_one, groups.values()), key=attrgetter("count"), reverse=True)


def _as_one(lacks: list[Lack]) -> Lack:
    whole = replace(lacks[0], count=sum(lack.count for lack in lacks))
    pages = nlargest(
        _NAMED_PAGES, (page for lack in lacks for page in lack.pages), attrgetter("unknown_urls")
    )
    return replace(whole, example=pages[0].url, pages=pages) if pages else whole
