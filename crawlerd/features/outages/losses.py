"""Whether an answer has lost a page, and whether a sample's losses amount to an outage. No I/O."""

import re
from collections.abc import Collection
from typing import NamedTuple
from urllib.parse import unquote

from crawlerd.model.records import Outcome, Parse, Result
from crawlerd.plugins.urls.parts import path_of
from crawlerd.util.words import words_apart, words_of

_MAX_CHARS = 50_000
_FEW_WORDS = 3
_TIMES = re.compile(r"\b\d\d?:\d\d\S*")
_SAME_PAGE = "its pages have turned into one and the same page, as for maintenance or a password"


class Loss(NamedTuple):
    """What has taken a page's place."""

    reason: str  # What `status` says if the whole site answers so.
    weight: float = 1.0  # How much the loss counts towards an outage.
    may_hold: bool = True
    is_empty: bool = True  # If not, the loss counts only when another page's is like it.
    label: str = ""  # The redirect's target, or the page's title if that has changed.
    words: frozenset[str] = frozenset()  # The new text, less the site's template.
    location: str = ""  # The target of a permanent redirect.

    def is_like(self, other: "Loss") -> bool:
        if self.label and self.label == other.label:
            return True
        return 2 * words_apart(self.words, other.words) < max(len(self.words), len(other.words))


# These two are the site's own wish, so they are obeyed at once. An outage only has them looked at again sooner.
NOINDEX = Loss("its pages have begun to say noindex", may_hold=False)
_BANNED = Loss("its robots.txt has begun to ban its pages", may_hold=False)
DEAD_END = Loss("its pages redirect to URLs that give no page")


def loss_by_status(outcome: Outcome) -> Loss | None:
    """For an answer that is no page. A failure of the server is no loss, since it has its own retries."""
    reason = f"its pages answer HTTP {outcome.http_status}"
    match outcome.result:
        case Result.GONE if outcome.http_status:
            return Loss(reason, weight=0.5)  # Sites often do delete a large section.
        case Result.REDIR_PERM:
            target = outcome.location
            if path_of(target) != path_of(outcome.url):
                target = target.partition("?")[0]  # The query of a gate page names the way back.
            return Loss(_SAME_PAGE, is_empty=False, label=target, location=outcome.location)
        case Result.BLOCKED:
            return _BANNED
        case Result.DENIED | Result.REDIR_TEMP:
            return Loss(reason, may_hold=False)  # These have their own grace period.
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
    is_empty = has_lost_its_body or new.noindex or len(words - frame) <= min(_FEW_WORDS, len(own_words) / 4)
    title = _without_ids(_words(new.title) - _words(unquote(path)))
    return Loss(
        "its pages have lost their text" if words <= frame else _SAME_PAGE,
        is_empty=is_empty,
        label="" if title <= _words(old.title) else " ".join(sorted(title)),
        words=_without_ids(words),
    )


def outage_reason(answers: Collection[Loss | None]) -> str:
    """If most of these pages are lost, and what took their place is empty or alike: why. None stands for a good page."""
    losses = [loss for loss in answers if loss]
    lost = [
        loss
        for loss in losses
        if loss.is_empty or any(other is not loss and loss.is_like(other) for other in losses)
    ]
    if sum(loss.weight for loss in lost) > len(answers) - len(lost):
        return lost[0].reason
    return "" if answers else "its pages do not answer"


def _without_ids(words: set[str]) -> frozenset[str]:
    return frozenset(word for word in words if len(word) < 4 or not any(map(str.isdigit, word)))


def _words(*texts: str) -> set[str]:
    return {word for text in texts for word in words_of(_TIMES.sub(" ", text[:_MAX_CHARS]))}
