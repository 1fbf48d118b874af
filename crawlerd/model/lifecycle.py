"""The life of a record. Only this module sets a record's status, its slot, or whether its page is live.

A record's state has three parts:

- `status` is what the URL last turned out to be.
- `slot` is where the record waits for its next visit.
- `live` says whether the stored page stands for the URL in the linkdb and the indexes.

`LEGAL_STATES` lists the combinations that exist, and `MOVES` lists the ways between them. Each function here
makes one move, by editing the copy of a record that it is given. A move that the tables lack raises `IllegalMove`.
Which move a visit's outcome calls for is decided in `core/update/outcomes.py`.
"""

import math
from enum import StrEnum
from typing import NamedTuple

from msgspec.structs import replace

from crawlerd.model.reasons import Reason
from crawlerd.model.records import CrawlDatum, Page, Slot, Status, rfc3339

FIRST = math.inf  # The sort value of a URL that is to be fetched next, whatever its score.
_BEFORE_ORPHAN = "before_orphan"  # A key of `CrawlDatum.state`.


class IllegalMove(Exception):
    """A fault in the program: it tried a move that the record's state does not allow."""


_ANY = frozenset(Slot)
_ADMITTED = _ANY - {Slot.REFUSED}
_FRONTIER = frozenset({Slot.NEW, Slot.RECRAWL, Slot.ASSET})
_TO_RANK = _FRONTIER | {Slot.LOW}
_RESUMED = frozenset({Slot.DUE, Slot.LOW})
_PAGE = frozenset({Status.FETCHED, Status.NOTMODIFIED, Status.DUPLICATE})
_NO_PAGE = frozenset(Status) - _PAGE

# For each status: the slots that the record may be in, and the values that `live` may have.
LEGAL_STATES: dict[Status, tuple[frozenset[Slot], set[bool]]] = {
    Status.UNFETCHED: (_ADMITTED, {False, True}),  # It is live after `inject --overwrite` of a stored page.
    Status.FETCHED: (_ADMITTED, {True}),
    Status.NOTMODIFIED: (_ADMITTED, {True}),
    Status.DUPLICATE: (_ADMITTED, {True}),
    Status.REDIR_TEMP: (_ADMITTED, {False, True}),  # It is live during the grace period.
    Status.REDIR_PERM: (_ADMITTED, {False}),
    Status.GONE: (_ADMITTED, {False}),
    Status.PARSE_FAILED: (_ADMITTED, {False}),
    Status.ORPHAN: (_ADMITTED, {False}),
    Status.BLOCKED: (_ANY, {False}),
}


class Move(StrEnum):
    MAKE_DUE = "make due"
    ENQUEUE = "enqueue"
    PUT_FIRST = "put first"
    PARK = "park"
    SCHEDULE = "schedule"
    RETRY_SOON = "retry soon"
    HOLD = "hold"
    RELEASE = "release"
    REFUSE = "refuse"
    READMIT = "readmit"
    ADMIT_IMPORT = "admit import"
    RESET = "reset"
    ACCEPT_PAGE = "accept page"
    DROP_PAGE = "drop page"
    REDIRECT_FOR_NOW = "redirect for now"
    ELECT = "elect"
    ORPHAN = "orphan"
    ADOPT = "adopt"


class Rule(NamedTuple):
    """A move that names no slots, or no statuses, to go to leaves that part of the state as it is."""

    from_slots: frozenset[Slot]
    to_slots: frozenset[Slot] = frozenset()
    to_statuses: frozenset[Status] = frozenset()


MOVES: dict[Move, Rule] = {
    # The way through the frontier and the due index.
    Move.MAKE_DUE: Rule(_ADMITTED, frozenset({Slot.LOW})),
    Move.ENQUEUE: Rule(_TO_RANK, _FRONTIER),
    Move.PUT_FIRST: Rule(_ADMITTED, frozenset({Slot.NEW})),
    Move.PARK: Rule(_TO_RANK, frozenset({Slot.LOW})),
    Move.SCHEDULE: Rule(_ADMITTED, frozenset({Slot.DUE})),
    Move.RETRY_SOON: Rule(_ADMITTED, frozenset({Slot.WAITING})),
    # What budgets, settings and the operator decide.
    Move.HOLD: Rule(_FRONTIER, frozenset({Slot.HELD})),
    Move.RELEASE: Rule(frozenset({Slot.HELD}), _RESUMED),
    Move.REFUSE: Rule(_ANY, frozenset({Slot.REFUSED}), frozenset({Status.BLOCKED})),
    Move.READMIT: Rule(frozenset({Slot.REFUSED}), _RESUMED, frozenset(Status)),
    Move.ADMIT_IMPORT: Rule(_ANY, frozenset({Slot.DUE})),
    Move.RESET: Rule(_ANY, frozenset({Slot.LOW}), frozenset({Status.UNFETCHED})),
    # What visits find.
    Move.ACCEPT_PAGE: Rule(_ADMITTED, to_statuses=frozenset({Status.FETCHED, Status.NOTMODIFIED})),
    Move.DROP_PAGE: Rule(_ADMITTED, to_statuses=_NO_PAGE),
    Move.REDIRECT_FOR_NOW: Rule(_ADMITTED, to_statuses=frozenset({Status.REDIR_TEMP})),
    # What other records cause.
    Move.ELECT: Rule(_ADMITTED, to_statuses=frozenset({Status.FETCHED, Status.DUPLICATE})),
    Move.ORPHAN: Rule(_ADMITTED, frozenset({Slot.HELD}), frozenset({Status.GONE, Status.ORPHAN})),
    Move.ADOPT: Rule(_ADMITTED, _RESUMED, frozenset(Status)),
}


def is_legal(status: Status, slot: Slot, live: bool) -> bool:
    slots, lives = LEGAL_STATES[status]
    return slot in slots and live in lives


def _move(
    datum: CrawlDatum,
    move: Move,
    slot: Slot | None = None,
    status: Status | None = None,
    live: bool | None = None,
) -> None:
    """Set the given parts of the state, if `MOVES` and `LEGAL_STATES` allow it."""
    rule = MOVES[move]
    allowed = datum.slot in rule.from_slots
    if slot is not None:
        allowed = allowed and slot in rule.to_slots
    if status is not None:
        allowed = allowed and status in rule.to_statuses
    new_status = datum.status if status is None else status
    new_slot = datum.slot if slot is None else slot
    new_live = datum.live if live is None else live
    # A plugin may have put the record into a state that the table lacks, and that must not stop the crawl.
    if not is_legal(new_status, new_slot, new_live) and is_legal(datum.status, datum.slot, datum.live):
        allowed = False
    if not allowed:
        raise IllegalMove(
            f"cannot {move} from ({datum.status}, {datum.slot.name}, live={datum.live}) "
            f"to ({new_status}, {new_slot.name}, live={new_live})"
        )
    datum.status = new_status
    datum.slot = new_slot
    datum.live = new_live


def _resumed_slot(datum: CrawlDatum) -> Slot:
    """A record that has been fetched waits for its due time. Any other is due at once."""
    return Slot.DUE if datum.fetched_at else Slot.LOW


def _restore(datum: CrawlDatum, move: Move, status: Status, was_live: bool) -> None:
    """Go back to a saved status. The page may have been lost since, or a plugin may have set the status."""
    live = was_live and datum.page is not None
    if not is_legal(status, Slot.DUE, live):
        live = False
        if status in _PAGE:
            status = Status.UNFETCHED
    _move(datum, move, _resumed_slot(datum), status, live)


def make_due(datum: CrawlDatum, now: float) -> None:
    """Saving the record then gives it a sort value, and with that a place in the frontier."""
    _move(datum, Move.MAKE_DUE, Slot.LOW)
    datum.due_at = min(datum.due_at, now)


def enqueue(datum: CrawlDatum, sort: float) -> None:
    _move(datum, Move.ENQUEUE, Slot.RECRAWL if datum.fetched_at else Slot.NEW)
    datum.sort = sort


def enqueue_asset(datum: CrawlDatum) -> None:
    """Assets have no score. Those that have not failed go first."""
    _move(datum, Move.ENQUEUE, Slot.ASSET)
    datum.sort = 1 / (1 + datum.retries)


def put_first(datum: CrawlDatum, now: float) -> None:
    """The URL is fetched next on its host, whatever its score and whatever budget it is over."""
    _move(datum, Move.PUT_FIRST, Slot.NEW)
    datum.sort = FIRST
    datum.due_at = now


def park(datum: CrawlDatum) -> None:
    """Take a due record out of the frontier. Saving it ranks it again, and puts it back if it is worth enough."""
    _move(datum, Move.PARK, Slot.LOW)


def schedule(datum: CrawlDatum, due_at: float) -> None:
    _move(datum, Move.SCHEDULE, Slot.DUE)
    datum.due_at = due_at


def retry_soon(datum: CrawlDatum, due_at: float) -> None:
    """Unlike a scheduled visit, a short retry is part of the present `crawl`, and a new run makes it at once."""
    _move(datum, Move.RETRY_SOON, Slot.WAITING)
    datum.due_at = due_at


def hold(datum: CrawlDatum, reason: str) -> None:
    """The record keeps its status, but is not fetched until the settings, the scope or its depth change."""
    _move(datum, Move.HOLD, Slot.HELD)
    datum.reason = reason


def release(datum: CrawlDatum) -> None:
    _move(datum, Move.RELEASE, _resumed_slot(datum))
    datum.reason = ""


def refuse(datum: CrawlDatum, reason: str) -> None:
    """The URL is out of scope, filtered or banned. Its state is saved, in case the rules change back."""
    if datum.slot is not Slot.REFUSED:
        datum.before_refusal = datum.status, datum.live, datum.reason
    _move(datum, Move.REFUSE, Slot.REFUSED, Status.BLOCKED, live=False)
    datum.reason = reason


def readmit(datum: CrawlDatum) -> None:
    status, was_live, reason = datum.before_refusal or (Status.UNFETCHED, False, "")
    _restore(datum, Move.READMIT, status, was_live)
    datum.reason = reason
    datum.before_refusal = None


def admit_import(datum: CrawlDatum) -> None:
    """An archive has a response for the URL. The record stays from now on, even if it is out of scope."""
    _move(datum, Move.ADMIT_IMPORT, Slot.DUE)
    datum.kept = True
    datum.before_refusal = None


def reset(datum: CrawlDatum, now: float) -> None:
    """The record is as good as new, and due. A stored page stays live until it is fetched again."""
    _move(datum, Move.RESET, Slot.LOW, Status.UNFETCHED)
    datum.due_at = min(datum.due_at, now)
    datum.reason = ""
    datum.stored_cause = Reason.OTHER
    datum.moved_to = ""
    datum.before_refusal = None
    end_failures(datum)


def accept_page(datum: CrawlDatum, page: Page, status: Status = Status.FETCHED) -> None:
    _move(datum, Move.ACCEPT_PAGE, status=status, live=True)
    datum.page = page
    datum.moved_to = ""


def drop_page(datum: CrawlDatum, status: Status, moved_to: str = "") -> None:
    """The URL gives no page. A stored one stays on disk, but leaves the linkdb and the indexes."""
    _move(datum, Move.DROP_PAGE, status=status, live=False)
    datum.moved_to = moved_to


def redirect_for_now(datum: CrawlDatum, target: str) -> None:
    """A live page redirects temporarily. It stays live during the grace period."""
    _move(datum, Move.REDIRECT_FOR_NOW, status=Status.REDIR_TEMP)
    datum.moved_to = target


def forget_page(datum: CrawlDatum, reason: str, now: float) -> None:
    """The stored copy cannot be read. If the record relied on it, the URL is fetched afresh."""
    datum.page = None
    datum.response = None
    datum.visit = None
    if datum.slot is Slot.REFUSED:
        datum.before_refusal = None
    elif datum.live or datum.status is Status.PARSE_FAILED:
        drop_page(datum, Status.UNFETCHED, datum.moved_to)
        make_due(datum, now)
        datum.reason = reason


def as_of(datum: CrawlDatum, now: float) -> CrawlDatum:
    """The record itself; or, if the date of its page's `unavailable_after` has passed, a copy that is `noindex`."""
    page = datum.page
    if page is None or not 0 < page.expires_at <= now:
        return datum
    datum = datum.copy()
    datum.page = replace(page, noindex=True, export_digest="")
    if datum.live and not datum.retries:
        datum.reason = unavailable_reason(page.unavailable_at)
    return datum


def unavailable_reason(time_s: float) -> str:
    return f"it asks not to be indexed after {rfc3339(time_s)} (unavailable_after)"


def end_failures(datum: CrawlDatum) -> None:
    datum.retries = 0
    datum.failing_since = 0.0


def set_duplicate_of(datum: CrawlDatum, keeper: str) -> None:
    """`keeper` is the URL that is searchable in this one's place, or empty if there is none."""
    datum.duplicate_of = keeper
    if keeper and datum.status in _PAGE:
        _move(datum, Move.ELECT, status=Status.DUPLICATE)
        reason = f"duplicate of {keeper}"
    elif datum.status is Status.DUPLICATE:
        _move(datum, Move.ELECT, status=Status.FETCHED)
        reason = ""
    else:
        return
    if not datum.retries:  # While a page fails, its reason says why.
        datum.reason = reason


def orphan(datum: CrawlDatum, status: Status, reason: str) -> None:
    """No page links to the URL any more. Its state is saved, in case a link comes back."""
    datum.state.setdefault(_BEFORE_ORPHAN, (datum.status.value, datum.live, datum.reason, datum.moved_to))
    _move(datum, Move.ORPHAN, Slot.HELD, status, live=False)
    datum.moved_to = ""
    datum.reason = reason


def is_orphaned(datum: CrawlDatum) -> bool:
    return _BEFORE_ORPHAN in datum.state


def adopt(datum: CrawlDatum) -> None:
    """An orphan is wanted again. It gets its saved state back, unless a visit has given it a newer one."""
    status, was_live, reason, moved_to = datum.state.pop(_BEFORE_ORPHAN)
    if datum.status in (Status.GONE, Status.ORPHAN):
        _restore(datum, Move.ADOPT, Status(status), was_live)
        datum.reason = reason
        datum.moved_to = moved_to
