"""What became of a URL and what to do about it, in plain words. The web page and `explain` both show these."""

from typing import NamedTuple

from crawlerd.model.records import CrawlDatum
from crawlerd.model.results import Check, Step
from crawlerd.operations.health import step_for
from crawlerd.operations.report import ADVICE
from crawlerd.plugins.urls.bans import Ban
from crawlerd.plugins.urls.parts import host_of
from crawlerd.plugins.urls.policy import UrlPolicy


class Outcome(NamedTuple):
    summary: str
    steps: list[Step]


class _Words(NamedTuple):
    summary: str
    advice: str = ""
    command: str = ""  # The URL is its argument.


_NO_PAGE = _Words("This URL gave no page.")
_LACKING = _Words("Search lacks some or all of this page.")
# These are by the kinds of `report`. A kind without advice here gets that of `report`.
_WORDS = {
    "waiting": _Words(
        "This URL has not been fetched yet, and is waiting its turn.", "To have it fetched next:", "freegen"
    ),
    "paused": _Words("This URL is waiting, because its host is paused."),
    "failing": _Words(
        "This URL cannot be fetched at present.",
        "The crawler tries again by itself. To try again now:",
        "recrawl",
    ),
    "stale": _Words(
        "This page cannot be fetched at present.",
        "The crawler tries again by itself. To try again now:",
        "recrawl",
    ),
    "gone": _Words("This page is gone.", "If it is back, have it fetched again:", "recrawl"),
    "denied": _Words(
        "The server refuses to give this page.",
        "If it needs a password, add [[fetch.credentials]] to the settings, reload them, and run:",
        "recrawl",
    ),
    "robots": _Words(
        "The site's robots.txt forbids fetching this URL.",
        "If the site is yours, change its robots.txt, and then run:",
        "recrawl",
    ),
    "held": _Words(
        "This URL is held back, as a likely trap or because a budget is spent.",
        "To fetch it all the same, make it a seed:",
        "inject",
    ),
    "duplicate": _Words(
        "Another URL has the same content, and stands for this page in search.",
        'Nothing needs doing. To keep every copy in search, set dedup.mode = "off".',
    ),
    "noindex": _Words(
        "This page was fetched, but asks not to be indexed.",
        "If the site is yours, remove the page's noindex, and then run:",
        "recrawl",
    ),
    "unavailable": _Words("This page asks not to be indexed after a date, which has passed."),
    "empty": _Words("This page was fetched, but has no text."),
    "unreadable": _Words("This URL was fetched, but its content could not be read."),
    "redirect": _Words("This URL redirects to where the crawl does not go."),
    "excluded": _Words("This URL is left out of the crawl."),
    "address": _Words("This URL is on a private address, so it is not fetched."),
    "low_score": _Words("This URL has too low a score to be fetched."),
    "orphan": _Words("No page links to this URL any more.", "To keep it, make it a seed:", "inject"),
}


def outcome_of_known(
    url: str, datum: CrawlDatum, kind: str, reason: str | None, hold: str, policy: UrlPolicy
) -> Outcome:
    """`kind` and `reason` are what `report` finds wrong with the URL, and `hold` is as in `with_hold`."""
    if not kind:
        return Outcome(_why_all_is_well(datum), [])
    words = _WORDS.get(kind, _LACKING if datum.live else _NO_PAGE)
    if kind == "paused":
        return Outcome(words.summary, [step_for(kind, host_of(url))])
    summary = words.summary
    if reason and kind != "duplicate":
        summary += f" The reason: {reason}."
    if datum.searchable:
        summary += " Search finds its stored copy."
    if kind == "excluded":
        return Outcome(summary, _steps_to_add(url, policy, needs_seed=True))
    if kind in ("failing", "stale") and hold:
        # A command for the one URL would leave the rest of its host waiting.
        summary += " Its host is paused." if hold == "paused" else " Its whole host is failing."
        return Outcome(summary, [step_for(hold, host_of(url))])
    if words.advice:
        return Outcome(summary, [Step(words.advice, [words.command, url] if words.command else [])])
    return Outcome(summary, [Step(f"The advice for such URLs: {ADVICE[kind]}")])


def outcome_of_unknown(url: str, reason: str, policy: UrlPolicy, checks: list[Check]) -> Outcome:
    failed = {check.check: check.detail for check in checks if check.passed is False}
    # Only a seed opens a private address to the crawl.
    steps = _steps_to_add(url, policy, needs_seed="address" in failed)
    if "robots" in failed:
        steps.insert(0, Step("The site's robots.txt forbids this URL, and must be changed first."))
    return Outcome(f"The crawl does not have this URL. The reason: {reason}.", steps)


def outcome_of_invalid(reason: str) -> Outcome:
    step = Step("Give the page's whole URL, such as https://example.org/page.")
    return Outcome(f"This is not a URL that can be crawled. The reason: {reason}.", [step])


def _why_all_is_well(datum: CrawlDatum) -> str:
    if datum.searchable:
        return "This page has been fetched, and search finds it. Nothing needs doing."
    if datum.moved_to:
        return "This URL leads to another, which stands for it in search. Nothing needs doing."
    if datum.is_asset:
        return "This URL is an asset, such as an image or a script. Search does not list assets."
    return "This URL is no page to search: it may be a feed, a sitemap or a redirect. Nothing needs doing."


def _steps_to_add(url: str, policy: UrlPolicy, needs_seed: bool) -> list[Step]:
    """A seed overrides the scope and the depth limit, but neither a ban nor a URL filter."""
    steps = []
    if ban := policy.bans.match(url):
        steps.append(Step("First let it back in, with whatever was left out along with it:", _undoing(ban)))
    if refusal := policy.rules.refusal(url, True):
        steps.append(Step(f"Change the setting that refuses it ({refusal}), and tell a daemon:", ["reload"]))
    if policy.scope.refusal(url) and not needs_seed:
        steps.append(Step("To add only this page:", ["freegen", url]))
        steps.append(Step("Or, to crawl its site too, add it as a seed:", ["inject", url]))
    else:
        steps.append(Step("Then add it as a seed:" if steps else "To add it as a seed:", ["inject", url]))
    return steps


def _undoing(ban: Ban) -> list[str]:
    if not ban.erases:
        return ["exclude", "--undo", *(["--"] if ban.value.startswith("-") else []), ban.value]
    return ["purge", "--undo", ban.value if ban.kind == "url" else f"--{ban.kind}={ban.value}"]
