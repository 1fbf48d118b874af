from hypothesis import given
from hypothesis import strategies as st

from crawlerd.model.records import CrawlDatum, Slot, Status
from crawlerd.store import keys
from crawlerd.store.crawldb import decode_datum, encode

SORTS = st.floats(min_value=0, allow_nan=False)


TIMES = st.floats(min_value=0, max_value=1e11)


@given(
    st.builds(
        CrawlDatum,
        status=st.sampled_from(Status),
        sort=SORTS,
        reason=st.text(),
        metadata=st.dictionaries(st.text(), st.text()),
        due_at=TIMES,
    )
)
def test_a_record_reads_back(datum):
    assert decode_datum(encode(datum)) == datum


@given(SORTS, SORTS, TIMES, TIMES)
def test_keys_sort_as_their_values(one, other, soon, late):
    first, second = (
        keys.slot_key("http://a.test/", CrawlDatum(slot=Slot.NEW, sort=sort)) for sort in (one, other)
    )
    assert (first < second) is (one > other)
    assert keys.split_frontier_key(first) == ("a.test", Slot.NEW, one, "http://a.test/")
    first, second = (
        keys.slot_key("http://a.test/", CrawlDatum(slot=Slot.DUE, due_at=at)) for at in (soon, late)
    )
    assert (first < second) is (soon < late)
    assert keys.split_due_key(first) == (soon, "http://a.test/")
