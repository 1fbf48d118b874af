import pytest

from crawlerd.search.query.tokens import placed_words, words


@pytest.mark.parametrize(
    ("written", "typed"),
    [
        ("İstanbul", "istanbul"),
        ("ISPARTA ırmak", "ısparta irmak"),
        ("ΟΔΟΣ", "οδος"),
        ("οδός", "ΟΔΟΣ"),
        ("Ἀθῆναι", "αθηναι"),
        ("STRAẞE Straße", "strasse STRASSE"),
        ("Ёлка моло\u0301ко", "елка молоко"),
        ("שָׁלוֹם", "שלום"),
        ("مُحَمَّد", "محمد"),
        ("أحمد كتـــاب", "احمد كتاب"),
        ("کتاب فارسی ۱۲۳", "كتاب فارسي 123"),
        ("ज़िंदगी", "जिंदगी"),
        ("Việt Nam", "viet nam"),
        ("Ｃ＋＋", "c++"),
        ("page.c#top notepad++", "page c top notepad"),
    ],
)
def test_spellings_of_one_word(written, typed):
    assert words(written) == words(typed)
    assert [word for _, _, word in placed_words(written)] == words(written)


@pytest.mark.parametrize("spellings", ["C C++ C#", "мой мои", "काम कम", "か が"])
def test_different_words(spellings):
    assert len({tuple(words(spelling)) for spelling in spellings.split()}) == len(spellings.split())
