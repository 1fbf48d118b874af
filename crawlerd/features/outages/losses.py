"""Whether an answer has lost a page, and whether a sample's losses amount to an outage. No I/O."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple
from urllib.parse import unquote

from crawlerd.crawl.update.near_duplicates import words_of
from crawlerd.model.records import Outcome, Parse, Result
from crawlerd.plugins.urls.parts import origin_of, path_of

_MAX_CHARS = 50_000
_TIMES = re.compile(r"\b\d\d?:\d\d\S*")
_SAME_PAGE = "its pages have turned into one and the same page, as for maintenance or signing in"


class Loss(NamedTuple):
    """What has taken a page's place."""

    reason: str  # What `status` says if the whole site answers so.
    weight: float = 1.0  # How much the loss counts towards an outage.
    may_hold: bool = True
    is_empty: bool = True  # If not, the loss counts only when another page's is like it.
    label: str = ""  # The redirect's target, or the page's title if that has changed.
    words: frozenset[str] = frozenset()  # The new text, less the site's template.
    old_words: int = 0  # A hash of the text that was replaced, if any.
    location: str = ""
    may_be_a_fault: bool = True  # If so, the page gets a second look once its loss has taken effect.

    def is_like(self, other: "Loss") -> bool:
        if self.old_words and self.old_words == other.old_words:
            return False  # The pages were the same before, too.
        if self.label and self.label == other.label:
            return True
        return 2 * len(self.words & other.words) > max(len(self.words), len(other.words))


# These two are the site's own wish, so they are obeyed at once. An outage only has them looked at again sooner.
NOINDEX = Loss("its pages have begun to say noindex", may_hold=False, may_be_a_fault=False)
_BANNED = Loss("its robots.txt has begun to ban its pages", may_hold=False, may_be_a_fault=False)


def loss_by_status(outcome: Outcome) -> Loss | None:
    """For an answer that is no page. A failure of the server is no loss, since it has its own retries."""
    reason = f"its pages answer HTTP {outcome.http_status}"
    match outcome.result:
        case Result.GONE if outcome.http_status:
            return Loss(reason, weight=0.5)  # Sites often do delete a large section.
        case Result.REDIR_PERM:
            target = outcome.location
            if path_of(target) != path_of(outcome.url):
                target = target.partition("?")[0]  # The query of a sign-in page names the way back.
            stays = origin_of(target) == origin_of(outcome.url)
            return Loss(
                _SAME_PAGE, is_empty=False, label=target, location=outcome.location, may_be_a_fault=stays
            )
        case Result.BLOCKED:
            return _BANNED
        case Result.DENIED | Result.REDIR_TEMP:
            return Loss(reason, may_hold=False, may_be_a_fault=False)  # These have their own grace period.
    return None


def loss_of_text(url: str, old: Parse, new: Parse, neighbour: Parse) -> Loss | None:
    """A page is lost if it keeps under half of its own words. Those that a neighbour has too are the site's template."""
    template = _words(neighbour.title, neighbour.text, neighbour.other_text, old.other_text)
    old_words = _words(old.text)
    own_words = old_words - template or old_words
    path = path_of(url)
    new_text = new.text
    for echo in (url, unquote(url), path, unquote(path)):  # An error page may repeat what was asked for.
        new_text = new_text.replace(echo, " ")
    new_words = _words(new_text)
    kept = own_words & (new_words | _words(new.other_text))
    frame = _words(old.title, old.other_text)
    has_lost_its_body = new_words <= frame and not old_words <= frame
    is_kept = 2 * len(kept) >= len(own_words) > 0
    has_only_new_ids = bool(new_words) and _without_ids(new_words) == _without_ids(old_words)
    if (is_kept or has_only_new_ids) and not has_lost_its_body:
        return None
    words = new_words - template
    is_short = has_lost_its_body or 4 * len(words) < len(own_words)
    return Loss(
        "its pages have lost their text" if words <= frame else _SAME_PAGE,
        is_empty=is_short,
        label="" if new.title == old.title else new.title,
        words=_without_ids(words),
        old_words=hash(frozenset(old_words)),
        may_be_a_fault=is_short or new.title != old.title,
    )


def outage_reason(answers: Collection[Loss | None]) -> str | None:
    """If most of these pages are lost, and what took their place is short or alike: why. None stands for a good page."""
    losses = [loss for loss in answers if loss]
    lost = [
        loss
        for loss in losses
        if loss.is_empty or any(other is not loss and loss.is_like(other) for other in losses)
    ]
    if sum(loss.weight for loss in lost) > len(answers) - len(lost):
        return lost[0].reason
    return None if answers else "its pages do not answer"


def redirects_elsewhere(origin: str, answers: dict[str, Loss | None]) -> dict[str, str]:
    """If most of these pages redirect to one other origin: the target of each that does."""
    targets = {url: loss.location for url, loss in answers.items() if loss and loss.location}
    for other, count in Counter(map(origin_of, targets.values())).most_common(1):
        if other != origin and 2 * count > len(answers):
            return {url: target for url, target in targets.items() if origin_of(target) == other}
    return {}


def _without_ids(words: set[str]) -> frozenset[str]:
    return frozenset(word for word in words if len(word) < 4 or not any(map(str.isdigit, word)))


def _words(*texts: str) -> set[str]:
    return {word for text in texts for word in words_of(_TIMES.sub(" ", text[:_MAX_CHARS]))}
