from hypothesis import given
from hypothesis import strategies as st

from crawlerd.search.semantic.passages import MAX_PASSAGES, passages_of


def count(text):
    """A token for every four letters of a word."""
    return sum(-(-len(word) // 4) for word in text.split())


def test_passages_are_whole_sentences_of_about_equal_length_after_the_title():
    text = "One two six. Ten red men.\nAll ate jam! Then it ran."
    passages = passages_of("Tale", text, count, 11)
    assert passages == [(0, "Tale One two six. Ten red men."), (26, "Tale All ate jam! Then it ran.")]


def test_a_page_with_only_a_title_has_one_passage_and_an_empty_page_has_none():
    assert passages_of("Tale", " \n", count, 10) == [(0, "Tale")]
    assert passages_of("", "", count, 10) == []


def test_a_huge_page_costs_a_bounded_number_of_passages():
    assert len(passages_of("Tale", "word " * 20_000, count, 40)) == MAX_PASSAGES


@given(st.text("ab .\n。", max_size=80), st.text("ab .\n", max_size=300))
def test_every_passage_fits_the_model_and_no_letter_is_lost(title, text):
    assert all(count(passage.text) <= 20 for passage in passages_of(title, text, count, 20))
    joined = "".join(passage.text for passage in passages_of("", text, count, 20))
    assert "".join(joined.split()) == "".join(text.split())
