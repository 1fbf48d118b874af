import pytest

from crawlerd.util.words import as_typed, spaced, word_parts

MARKS = ["\xad", "\u200b", "\u200c", "\u200d", "\u2060", "\ufeff", "\u200e", "\u202b", "\ufe0f", "\u200d\xad"]


@pytest.mark.parametrize("mark", MARKS, ids=ascii)
def test_a_word_is_whole_and_has_parts(mark):
    text = f"ein Garten{mark}schlauch"
    assert spaced(text) == as_typed(text) == "ein Gartenschlauch"
    assert word_parts(text) == ["ein Garten schlauch"]


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("می\u200cخواهم", id="persian"),
        pytest.param("क्\u200dष", id="devanagari"),
        pytest.param("👩\u200d🔬 ❤\ufe0f 1\ufe0f\u20e3", id="emoji"),
    ],
)
def test_marks_that_belong_to_the_spelling_are_stored(text):
    assert as_typed(text) == text


def test_a_persian_word_is_found_with_or_without_its_joiner():
    assert spaced("می\u200cخواهم") == "میخواهم"
    assert word_parts("می\u200cخواهم") == ["می خواهم"]


def test_an_accent_merges_across_a_mark():
    assert spaced("cafe\u200d\u0301") == "café"


@pytest.mark.parametrize("text", ["plain", "café", "\u200eedge\u200e \xad", "ภาษา\u200bไทย", "👩\u200d🔬"])
def test_no_parts_where_no_word_is_broken(text):
    assert word_parts(text) == []


def test_passages_have_context_and_do_not_overlap():
    text = "1 2 3 4 a\xadb 5 c\xadd 6 7 8 9 10 11 12 e\xadf\n\nnext"
    assert word_parts(text) == ["2 3 4 a b 5 c d 6 7 8", "10 11 12 e f"]
