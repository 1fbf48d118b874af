"""Why a visit ended as it did. Code decides by the `Reason`, and the sentence beside it only explains."""

from enum import StrEnum


class Reason(StrEnum):
    """The values are stored, and most are also kinds of `report`."""

    OTHER = ""  # The status says all that code needs to know.
    ROBOTS = "robots"
    ACTS = "acts"
    NO_SESSION = "login"
    CLOSED = "closed"  # The URL is closed to the user whose session the crawl has.
    NOT_RENDERED = "not_rendered"
    TOO_LARGE = "too_large"
    LOW_SCORE = "low_score"
    DEAD_END = "redirect"  # The redirect leads to no page of the crawl.


# Formats 1 and 2 stored only the sentence. These are their words, so they never change.
_STORED_WORDS = {
    "cannot sign in: ": Reason.NO_SESSION,
    "closed to the signed-in user: ": Reason.CLOSED,
    "not rendered: ": Reason.NOT_RENDERED,
    "it looks like a link that acts": Reason.ACTS,
    "robots.txt line ": Reason.ROBOTS,
    "redirect loop, by way of ": Reason.DEAD_END,
    ", which is not followed: ": Reason.DEAD_END,
    "is not above generate.min_score": Reason.LOW_SCORE,
    "larger than fetch.max_bytes": Reason.TOO_LARGE,
}


def reason_in_old_sentence(sentence: str) -> Reason:
    if not sentence:
        return Reason.OTHER
    return next((reason for words, reason in _STORED_WORDS.items() if words in sentence), Reason.OTHER)
