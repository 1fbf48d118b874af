"""Counting the evidence about an origin, and the verdict that follows from it. No I/O."""

from enum import Enum, auto

from crawlerd.model import CrawlDatum
from crawlerd.store.watches import Replacement, Watch
from crawlerd.update.outage.replacements import are_same
from crawlerd.update.outage.signs import Kind, Sign, is_at_stake

ENOUGH_SUSPECTS = 5
_ENOUGH_EVIDENCE = 3  # Among that many suspects. The others may be pages that were really rewritten.
_ENOUGH_WITNESSES = 2
_MAX_WITNESSES = 6


class Verdict(Enum):
    OPEN = auto()
    SITE_IS_WELL = auto()
    OUTAGE = auto()


def count_suspect(watch: Watch, url: str, sign: Sign) -> None:
    watch.suspects += 1
    if len(watch.examples) < ENOUGH_SUSPECTS:
        watch.examples.append(url)
    if sign.replacement is None:
        watch.failures += 1
        if sign.kind is Kind.MISSING:
            watch.missing += 1
        watch.reason = watch.reason or sign.reason
        return
    if twin := twin_of(watch, sign.replacement):
        watch.twins += 1 if twin.has_twin else 2
        watch.reason = sign.reason
        twin.has_twin = True
        sign.replacement.has_twin = True
    if len(watch.replacements) < ENOUGH_SUSPECTS:
        watch.replacements.append(sign.replacement)


def twin_of(watch: Watch, replacement: Replacement) -> Replacement | None:
    return next((other for other in watch.replacements if are_same(replacement, other)), None)


def verdict(watch: Watch) -> Verdict:
    """The verdict after an answer, while more answers can be had.

    One good answer shows that a 404 is the page's own. It takes as many good answers as there are twins to show that
    those are real, because a site that asks its visitors to sign in often leaves a few pages open.
    """
    if watch.good_answers >= max(1, watch.twins):
        return Verdict.SITE_IS_WELL
    if watch.twins >= ENOUGH_SUSPECTS:
        return Verdict.OUTAGE
    if watch.suspects >= ENOUGH_SUSPECTS and watch.failures + watch.twins < _ENOUGH_EVIDENCE:
        # Each page has changed in its own way, as when a site is rewritten or moves.
        return Verdict.SITE_IS_WELL
    return Verdict.OPEN


def has_heard_enough(watch: Watch) -> bool:
    """Whether the witnesses that have answered make another needless."""
    if len(watch.asked) >= _MAX_WITNESSES:
        return True
    is_clear = watch.suspects >= ENOUGH_SUSPECTS and not watch.good_answers
    return is_clear and len(watch.asked) >= _ENOUGH_WITNESSES


def final_verdict(watch: Watch) -> Verdict:
    """The verdict when no further witness is to be heard."""
    if watch.good_answers:
        return Verdict.OUTAGE if watch.twins >= _ENOUGH_EVIDENCE else Verdict.SITE_IS_WELL
    has_kept_title = any(each.old_title == each.new_title for each in watch.replacements if not each.target)
    if has_kept_title and not watch.twins:  # One page was only rewritten, so the site still serves pages.
        return Verdict.SITE_IS_WELL
    return Verdict.OUTAGE if watch.failures + watch.twins > watch.suspects / 2 else Verdict.SITE_IS_WELL


def ends_outage(watch: Watch, url: str, old: CrawlDatum, sign: Sign) -> bool:
    """Count an answer that comes during an outage. Returns whether the site is well again."""
    if sign.replacement is not None:
        return _count_replacement(watch, url, sign.replacement)
    if sign.kind is not Kind.GOOD:
        return False
    was_hit = bool(old.retries) or not is_at_stake(old)
    # A page that the outage never touched speaks for the others only if they were all simply missing.
    return was_hit or watch.missing == watch.suspects


def _count_replacement(watch: Watch, url: str, replacement: Replacement) -> bool:
    """One new text may be the outage's next form. It takes a few pages, each with a text of its own, to end it."""
    if twin := twin_of(watch, replacement):
        twin.has_twin = True
        watch.rewritten = []
        return False
    watch.replacements = [*watch.replacements[1 - 2 * ENOUGH_SUSPECTS :], replacement]
    if url not in watch.rewritten:
        watch.rewritten.append(url)
    return len(watch.rewritten) >= min(_ENOUGH_EVIDENCE, len(pages_to_look_at(watch)))


def pages_to_look_at(watch: Watch) -> list[str]:
    """The witnesses come first, since they are the least likely to have been removed meanwhile."""
    return list(dict.fromkeys(watch.asked[:2] + watch.examples))
