import pytest

from tests.support.sim import url_of


@pytest.fixture(scope="module")
def pages(shared_library):
    shared_library.add("de", "Ein Kessel.", lang="de")
    return shared_library.crawl(a="The kettle boils water.", b="A kettle of fish needs water.", c="Tea.")


@pytest.mark.parametrize("query", ['why "kettle boils fish" here', '"kettle boils fish"'])
def test_a_phrase_that_no_page_has_is_loosened(pages, query):
    assert sorted(pages.found(query)) == ["a", "b"]
    assert pages.search(query).notes == (
        "No page has the phrase “kettle boils fish”, so its words were searched for separately.",
    )
    assert pages.found(query, exact=True) == []


def test_many_loosened_phrases_get_few_notes(pages):
    notes = pages.search(" ".join(f'"kettle {number}"' for number in range(50))).notes
    assert notes[3:] == ("The same goes for 47 more of the phrases.",)


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ('"kettle boils" "fish tea"', ["a"]),
        ('"fish kettle" host:b.test', ["b"]),
        ('"kettle boils" host:b.test', []),
        ('"kettle boils" "of fish"', []),
        ('+"fish kettle"', []),
    ],
)
def test_nothing_else_is_loosened(pages, query, found):
    assert pages.found(query) == found


@pytest.mark.parametrize(
    ("query", "options", "note"),
    [
        (
            "kettle host:c.test",
            {},
            "The filter “host:c.test” removed all 2 hits. Search without it, or with host:a.test (1), host:b.test (1).",
        ),
        (
            "Kessel",
            {"filters": {"lang": "en", "type": "html"}},
            "The filter “lang:en” removed the only hit. Search without it, or with lang:de (1).",
        ),
        ("type:pdf", {}, "removed all 4 hits. Search without it, or with type:text/html (4)."),
        ("kettle date:1999", {}, "The filter “date:1999” removed all 2 hits. Search without it."),
        ("kettle lang:de type:pdf", {}, "Together, “lang:de”, “type:pdf” removed all 2 hits."),
        ("kettle -water", {}, "The exclusion “-water” removed all 2 hits."),
        ("kettle -lang:en", {}, "The exclusion “-lang:en” removed all 2 hits."),
        (
            "kettle AND tea",
            {},
            "No page has all that the query requires, but 3 pages have some of its words.",
        ),
        ("tea zeppelin", {"exact": True}, "An exact search needs every word as typed. 1 page has some"),
        ("zeppelin lang:de", {}, "No page has any of the words."),
        (":=", {}, "Search ignores punctuation and symbols, so “:=” leaves nothing to search for."),
        ("\x1b[\n\u202e" + "!" * 99, {}, f"so “[ {'!' * 78}…” leaves"),
    ],
)
def test_no_hits_come_with_the_cause_and_the_way_out(pages, query, options, note):
    results = pages.search(query, **options)
    (said,) = results.notes
    assert results.total == 0
    assert note in said


def test_an_empty_crawl_says_so(library):
    assert library.search("kettle").notes[0].startswith("There are no pages to search yet.")
    results = library.crawl(a="A kettle.").search("kettle")
    assert ([hit.url for hit in results.hits], results.notes) == ([url_of("a")], ())
