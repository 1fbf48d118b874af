import pytest

LONG = "Nothing of note is said in this rather long sentence, which goes on for a while. "


def shown(library, text, query):
    (hit,) = library.crawl(page=text).search(query).hits
    return hit.snippet, [hit.snippet[start:end] for start, end in hit.highlights]


def test_whole_sentences_from_the_best_one_on(library):
    text = f"A kettle. {LONG * 3}</p><p>{LONG}The kettles boil the water, e.g. for tea. {LONG * 3}"
    snippet, marked = shown(library, text, "the kettle and water")
    assert snippet == f"The kettles boil the water, e.g. for tea. {LONG}".strip()
    assert marked == ["kettles", "water"]


def test_an_abbreviation_ends_no_sentence(library):
    sentence = "Dr. J. Smith, i.e. Mrs. Smith, saw a zebra."
    assert shown(library, f"{LONG}{sentence}", "zebra")[0] == sentence


def test_a_long_sentence_is_cut_between_words(library):
    snippet, marked = shown(library, "before " * 100 + "needle " + "after " * 100, "needle")
    assert (snippet[:8], snippet[-7:], marked) == ("…before ", " after…", ["needle"])


@pytest.mark.parametrize(
    ("text", "query", "marked"),
    [
        ("Die ﬁne Straße in İstanbul", "istanbul strasse", ["Straße", "İstanbul"]),
        ("C is not C++", "c++", ["C++"]),
        ("قال مُحَمَّد ذلك", "محمد", ["مُحَمَّد"]),
        ("京と東。東京都に住む。", "東京都", ["東京都"]),
    ],
)
def test_a_word_is_marked_as_the_page_spells_it(library, text, query, marked):
    assert shown(library, text, query)[1] == marked
