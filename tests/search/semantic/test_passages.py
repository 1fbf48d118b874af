from hypothesis import given
from hypothesis import strategies as st

from crawlerd.model.records import Parse
from crawlerd.search.semantic.passages import passages_of


def count(text):
    """A token for every four letters of a word."""
    return sum(-(-len(word) // 4) for word in text.split())


def texts(max_tokens, **fields):
    return [passage.text for passage in passages_of(Parse(**fields), count, max_tokens)]


def test_a_passage_is_the_title_the_headings_and_the_plain_text_of_a_section():
    markdown = "# Tale\n\nIt *began*.\n\n## End\n\nIt [ran](http://a.test/).\n\n### Moral\n\n- Use `x`."
    assert texts(40, title="Tale - Books", markdown=markdown) == [
        "Tale - Books It began.",
        "Tale - Books End It ran.",
        "Tale - Books End Moral Use x.",
    ]


def test_a_long_section_is_cut_between_sentences_into_parts_of_about_equal_length():
    assert texts(11, title="Tale", text="One two six. Ten red men. All ate jam! Then it ran.") == [
        "Tale One two six. Ten red men.",
        "Tale All ate jam! Then it ran.",
    ]


def test_a_page_with_only_a_title_has_one_passage_and_an_empty_page_has_none():
    assert texts(10, title="Tale", text=" \n") == ["Tale"]
    assert texts(10) == []


@given(st.text("ab .\n。", max_size=80), st.text("ab .\n", max_size=300))
def test_every_passage_fits_the_model_and_no_letter_is_lost(title, text):
    assert all(count(passage) <= 20 for passage in texts(20, title=title, text=text))
    assert "".join(texts(20, text=text)).replace(" ", "") == "".join(text.split())
