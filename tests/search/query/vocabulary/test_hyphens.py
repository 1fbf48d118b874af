import pytest

PAGES = {
    "hyphen": "Welcome. " * 40 + "Send an E-mail in UTF-8 to a co\u2011worker.",
    "solid": "The database is online, says the newsletter.",
    "both": "A check-out is quick.",
    "checkout": "The checkout is slow.",
    "apart": "We are not able to post it in 20-24 days.",
    "notable": "A notable year, 2024.",
}


@pytest.fixture(scope="module")
def pages(shared_library):
    shared_library.add("footer", "Plain.", footer="Our web-master has a helpdesk.")
    shared_library.add("named", "Nothing more.", title="Wi-Fi")
    shared_library.add("mentions", "Wi-Fi here, Wi-Fi there.", title="Wi-Fi and other Wi-Fi things")
    return shared_library.crawl(**PAGES)


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("email", ["hyphen"]),
        ("emails", ["hyphen"]),
        ("utf8", ["hyphen"]),
        ("coworker", ["hyphen"]),
        ("email AND send", ["hyphen"]),
        ("data-base", ["solid"]),
        ("data-bases", ["solid"]),
        ("on-line", ["solid"]),
        ("news-letter AND says", ["solid"]),
        ("checkout", ["checkout", "both"]),
        ("check-out", ["both", "checkout"]),
        ("webmaster", ["footer"]),
        ("help-desk", ["footer"]),
        ("wifi", ["named", "mentions"]),
        ("notable", ["notable"]),
        ("2024", ["notable"]),
        ("20-24", ["apart"]),
    ],
)
def test_solid_and_hyphenated_spellings_find_each_other(pages, query, found):
    assert pages.found(query) == found
    results = pages.search(query)
    assert (results.corrected, results.missing) == (None, ())


@pytest.mark.parametrize("word", ["email", "data-base"])
def test_what_must_be_as_typed_takes_no_other_spelling(pages, word):
    assert pages.found(word, exact=True) == []
    assert pages.found(f'"{word}"') == []
    assert pages.found(f"+{word}") == []


def test_the_snippet_shows_the_other_spelling(pages):
    (hit,) = pages.search("email").hits
    assert [hit.snippet[start:end] for start, end in hit.highlights] == ["E-mail"]
