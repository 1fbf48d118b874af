"""A page's links, from the hrefs that its parser found to absolute URLs, within limits on number and size."""

from crawlerd.core.workers.link_limit import LinkLimit
from crawlerd.model.records import Outlink, Parse
from crawlerd.plugins.urls.normalise import resolve
from crawlerd.plugins.urls.rules import Target, UrlRules, may_lead_to
from crawlerd.plugins.urls.tracking import without_likely_session

MAX_ANCHOR_CHARS = 100
MAX_ANCHORS_PER_TARGET = 3
# Later stages keep the page's own URL with each link, so a link's size counts both of its ends, and its anchor.
# A page's links may have this size on average, if there are `parse.max_outlinks` of them.
_CHARS_PER_LINK = 320
_MIN_TOTAL_CHARS = 16_000_000


class LinkResolver:
    """For one parse worker."""

    def __init__(self, rules: UrlRules, limit: LinkLimit, max_url_chars: int) -> None:
        self._rules = rules
        self._limit = limit
        self._max_url_chars = max_url_chars
        self._max_total_chars = max(_MIN_TOTAL_CHARS, _CHARS_PER_LINK * limit.max_links)

    def resolve(self, parse: Parse) -> list[str]:
        """Make the links of `parse` absolute. Returns those that the URL filters refuse.

        Each distinct pair of URL and anchor is left once, in page order. A link to the page itself is dropped.
        `content_links` keeps the URLs of those that are left. A `redirect` stays only if it leads to another page.
        If the page's URL seems to hold a session id, the URL without that is its canonical, unless it names another.
        """
        target_of = self._rules.link_resolver(self._base_of(parse))
        found = list(dict.fromkeys(parse.outlinks))
        canonical = parse.canonical.partition("#")[0].strip()
        parse.base = parse.canonical = ""
        if (bare := without_likely_session(parse.url)) != parse.url:
            named = target_of(canonical) if canonical else None
            if named is None or named[0] == parse.url:
                canonical = bare
        if canonical:
            found.insert(0, Outlink(canonical))
            if target := target_of(canonical):
                parse.canonical = target[0]
        if parse.redirect:
            parse.redirect = _other_page(target_of(parse.redirect.partition("#")[0]), parse.url)
        note = parse.note
        found = self._limit.apply(parse, found, target_of)

        targets: dict[str, Target | None] = {}  # By href.
        anchors: dict[str, list[str]] = {}  # By URL, as are the next two.
        modified: dict[str, float] = {}
        refused: list[str] = []
        source = parse.url
        max_chars = self._max_total_chars
        if parse.kind == "sitemap":  # A full sitemap may spell out more, without multiplying anything.
            max_chars = max(max_chars, 3 * parse.content_length // 2)
        room_chars = max_chars
        for link in found:
            is_new_href = link.url not in targets
            if is_new_href:
                target = target_of(link.url)
                if not _other_page(target, source):
                    target = None
                targets[link.url] = target
            else:
                target = targets[link.url]
            if target is None:
                continue
            url, refusal = target
            texts = anchors.get(url)
            text = " ".join(link.anchor.replace("\0", " ").split(None, MAX_ANCHOR_CHARS))[:MAX_ANCHOR_CHARS]
            if texts and (len(texts) >= MAX_ANCHORS_PER_TARGET or text in texts):
                text = ""
            # Each distinct href has cost the memory of its URL, and each anchor will.
            if is_new_href or text:
                room_chars -= len(source) + len(url) + len(text)
                if room_chars < 0:
                    break
            if texts is None:
                texts = anchors[url] = []
                if refusal:
                    refused.append(url)
            if text:
                texts.append(text)
            if link.modified_at:
                modified[url] = float(link.modified_at)
        if room_chars < 0:
            parse.note = _too_long(len(anchors), max_chars)
        parse.outlinks = [
            Outlink(url, text, modified.get(url, 0.0))
            for url, texts in anchors.items()
            for text in texts or [""]
        ]
        if parse.nofollow:
            parse.unfollowed = list(anchors)
            parse.outlinks = []
            parse.note = note  # No link is kept, so no limit on links matters.
            targets.clear()
            refused.clear()
        if parse.content_links is not None:
            kept = [targets.get(href) for href in parse.content_links]
            parse.content_links = list(dict.fromkeys([target[0] for target in kept if target]))
        return refused

    def _base_of(self, parse: Parse) -> str | None:
        """None if the base is longer than any URL may be. Relative links are then dropped."""
        try:
            base = resolve(parse.base, parse.url) if parse.base else parse.url
        except ValueError:
            return parse.url
        return base if len(base) <= self._max_url_chars else None


def _too_long(kept: int, max_chars: int) -> str:
    return f"only its first {kept} links are kept: more would pass the limit of {max_chars:,} characters"


def _other_page(target: Target | None, source: str) -> str:
    """The target's URL, if that is another page to which the source may lead."""
    if target is None or target[0] == source or not may_lead_to(source, target[0]):
        return ""
    return target[0]
