import itertools
import random
import re

import pytest

from crawlerd.model import lifecycle
from crawlerd.model.lifecycle import MOVES, IllegalMove, Move, is_legal
from crawlerd.model.records import CrawlDatum, Page, Slot, Status
from tests.support.harness import ROOT

PAGE = Page(1.0, "payload", "parse", "signature")
MAKE = {
    Move.MAKE_DUE: lambda datum: lifecycle.make_due(datum, 5.0),
    Move.ENQUEUE: lambda datum: lifecycle.enqueue(datum, 1.0),
    Move.PUT_FIRST: lambda datum: lifecycle.put_first(datum, 5.0),
    Move.PARK: lifecycle.park,
    Move.SCHEDULE: lambda datum: lifecycle.schedule(datum, 5.0),
    Move.RETRY_SOON: lambda datum: lifecycle.retry_soon(datum, 5.0),
    Move.HOLD: lambda datum: lifecycle.hold(datum, "budget"),
    Move.RELEASE: lifecycle.release,
    Move.REFUSE: lambda datum: lifecycle.refuse(datum, "scope"),
    Move.READMIT: lifecycle.readmit,
    Move.ADMIT_IMPORT: lifecycle.admit_import,
    Move.RESET: lambda datum: lifecycle.reset(datum, 5.0),
    Move.ACCEPT_PAGE: lambda datum: lifecycle.accept_page(datum, PAGE),
    Move.DROP_PAGE: lambda datum: lifecycle.drop_page(datum, Status.GONE),
    Move.REDIRECT_FOR_NOW: lambda datum: lifecycle.redirect_for_now(datum, "http://b.test/"),
    Move.ELECT: lambda datum: lifecycle.set_duplicate_of(datum, "http://b.test/"),
    Move.ORPHAN: lambda datum: lifecycle.orphan(datum, Status.ORPHAN, "no links"),
    Move.ADOPT: lambda datum: lifecycle.is_orphaned(datum) and lifecycle.adopt(datum),
}


def state(datum):
    return datum.status, datum.slot, datum.live


def fetched(slot=Slot.DUE):
    return CrawlDatum(Status.FETCHED, slot, page=PAGE, live=True, fetched_at=1.0)


def refused():
    return CrawlDatum(Status.BLOCKED, Slot.REFUSED)


@pytest.mark.parametrize(
    ("datum", "move"),
    [
        pytest.param(refused(), Move.MAKE_DUE, id="a-refused-url-is-never-due"),
        pytest.param(refused(), Move.PUT_FIRST, id="nor-first"),
        pytest.param(refused(), Move.ACCEPT_PAGE, id="nor-live"),
        pytest.param(fetched(), Move.ENQUEUE, id="a-page-is-due-before-it-is-queued"),
        pytest.param(fetched(), Move.HOLD, id="only-generate-holds-a-url"),
        pytest.param(fetched(), Move.RELEASE, id="only-a-held-url-is-released"),
        pytest.param(fetched(), Move.READMIT, id="only-a-refused-url-is-readmitted"),
    ],
)
def test_an_illegal_move_raises_and_changes_nothing(datum, move):
    before = datum.copy()
    with pytest.raises(IllegalMove, match=f"cannot {move} from"):
        MAKE[move](datum)
    assert datum == before


def test_a_move_cannot_end_in_a_state_that_does_not_exist():
    with pytest.raises(IllegalMove):
        lifecycle.drop_page(fetched(), Status.FETCHED)
    with pytest.raises(IllegalMove):
        lifecycle.accept_page(fetched(), PAGE, Status.GONE)


def test_any_series_of_moves_raises_or_stays_in_legal_states():
    assert MAKE.keys() == MOVES.keys() == set(Move)
    dice = random.Random(1)
    datum = CrawlDatum()
    made = set()
    for move in dice.choices(list(Move), k=5000):
        if datum.slot in MOVES[move].from_slots:
            MAKE[move](datum)
            made.add(move)
        assert is_legal(*state(datum))
        assert datum.page is not None or not datum.live
    assert made == set(Move)


@pytest.mark.parametrize(("status", "live"), list(itertools.product(Status, [False, True])))
def test_a_state_that_a_plugin_made_up_does_not_stop_the_crawl(status, live):
    datum = CrawlDatum(status, Slot.DUE, page=PAGE, live=live)
    lifecycle.make_due(datum, 5.0)
    lifecycle.refuse(datum, "scope")
    lifecycle.readmit(datum)
    assert is_legal(*state(datum))


def test_a_refusal_is_undone():
    datum = fetched()
    lifecycle.refuse(datum, "scope")
    lifecycle.refuse(datum, "filter")
    lifecycle.readmit(datum)
    assert datum == fetched()


def test_an_orphan_whose_page_was_lost_comes_back_unfetched():
    datum = fetched()
    lifecycle.orphan(datum, Status.GONE, "no links")
    lifecycle.forget_page(datum, "damaged", 5.0)
    lifecycle.adopt(datum)
    assert datum.status is Status.UNFETCHED
    assert not datum.live


def test_no_other_module_sets_a_records_state():
    assignment = re.compile(
        r"\.(slot|live)\b(, [\w.]+)* = |datum\.status\b(, [\w.]+)* = |replace\(.*\b(slot|live)="
    )
    setters = {path.name for path in (ROOT / "crawlerd").rglob("*.py") if assignment.search(path.read_text())}
    assert setters == {"lifecycle.py"}
