import pytest
from hypothesis import given, settings

from crawlerd.model.errors import UsageError
from crawlerd.operations.table import Complete
from crawlerd.plugins.urls.bans import Ban
from tests.support.fuzzing import pieces
from tests.support.sim import url_of

FOOTER = "Shrinkwrap. Call 555 0199 4321. Imprint"
PAGES = {
    "stash": "Use stash to put a change aside.",
    "stashing": "Stashing puts work aside.",
    "publish": "Run npm publish to upload a package. The shrinkwrap file goes too, all 555 bytes.",
    "install": "Run npm install to fetch a package.",
    "submodule": "A submodule is a repository within another.",
    "create": "Write CREATE TABLE IF NOT EXISTS items (id integer NOT NULL).",
    "table": "Create a table of contents.",
    "venv": "Type python -m venv here, or tar -xzf archive, or mount type:bind now.",
    "gcc": "Compile with gcc -O2 -Wall main data.",
    "anemia": "Anemia in alpha (+)- thalassemia.",
    "cats": "Cats, not dogs, purr.",
    "lions": "Cats such as lions roar.",
    "hamlet": "To be or not to be.",
    "cpp": "Templates in C++11.",
    "csharp": "Generics in C#.",
    "c": "Pointers in C.",
}


@pytest.fixture(scope="module")
def pages(shared_library):
    for name, text in PAGES.items():
        shared_library.add(name, text, footer=FOOTER)
    shared_library.add("de", "Die Häuser stehen leer.", lang="de")
    shared_library.add("fr", "Les chansons sont chantées.", lang="fr")
    shared_library.add("ru", "Новые книги и ёлка.", lang="ru")
    shared_library.add("ja", "パッケージを更新する方法", lang="ja")
    return shared_library.crawl()


@pytest.mark.parametrize(
    ("query", "found"),
    [
        pytest.param("npm upload", ["publish", "install"], id="any-word-and-all-first"),
        pytest.param("npm AND upload", ["publish"], id="and"),
        pytest.param("npm +upload", ["publish"], id="plus"),
        pytest.param("npm AND zeppelin", [], id="and-with-an-unknown-word"),
        pytest.param('"npm install" upload', ["install"], id="quotes"),
        pytest.param("npm -upload", ["install"], id="minus"),
        pytest.param("npm AND (NOT upload)", ["install"], id="not-in-brackets"),
        pytest.param("-lang:en -lang:de -lang:fr -lang:ru", ["ja"], id="only-filters-that-exclude"),
        pytest.param(
            "die chansons chantées", ["fr", "de"], id="one-word-is-no-stop-word-of-another-language"
        ),
        pytest.param("die und der chansons", ["fr"], id="several-are"),
        pytest.param("npm -install", ["publish"], id="minus-though-a-page-has-the-words-in-a-row"),
        pytest.param("compile -main", [], id="minus-in-a-command-that-has-no-such-option"),
        pytest.param("cats NOT dogs", ["lions"], id="not-though-a-page-has-it-in-lower-case"),
        pytest.param("npm -imprint", ["install", "publish"], id="a-footer-excludes-nothing"),
        pytest.param("what is a submodule", ["submodule"], id="stop-words-find-nothing"),
        pytest.param("stashing", ["stashing", "stash"], id="typed-form-first"),
        pytest.param("stash", ["stash", "stashing"], id="typed-form-first-again"),
        pytest.param('"stashing"', ["stashing"], id="quotes-keep-the-form"),
        pytest.param("repositories", ["submodule"], id="english-forms"),
        pytest.param("Haus", ["de"], id="german-forms"),
        pytest.param("chanter", ["fr"], id="french-forms"),
        pytest.param("книга", ["ru"], id="russian-forms"),
        pytest.param("кинги", ["ru"], id="russian-typo"),
        pytest.param("パッケージの更新", ["ja"], id="a-sentence-without-spaces"),
        pytest.param("C++", ["cpp"], id="c-plus-plus"),
        pytest.param("c#", ["csharp"], id="c-sharp"),
        pytest.param("C", ["c"], id="c"),
        pytest.param("?!", [], id="no-word"),
    ],
)
def test_what_a_query_finds(pages, query, found):
    assert pages.found(query) == found


def test_content_comes_before_footers_which_exclude_no_page(pages):
    assert pages.found("shrinkwrap")[0] == "publish"
    assert pages.search("shrinkwrap").total == len(PAGES)
    assert pages.found("C++ -shrinkwrap") == ["cpp"]


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("CREATE TABLE IF NOT EXISTS", "create"),
        ("NOT NULL", "create"),
        ("price numeric NOT NULL", "create"),
        ("python -m venv", "venv"),
        ("tar -xzf other", "venv"),
        ("gcc -Wall other", "gcc"),
        ("sudo gcc -g -Wall", "gcc"),
        ("mount type:bind", "venv"),
        ("type:bind", "venv"),
        ("docker mount type:bind elsewhere", "venv"),
        ("items WHERE id = 7 AND price > 3 AND NOT integer", "create"),
        ("alpha (+)- thalassemia", "anemia"),
        ('items (id "integer', "create"),
        ("to be or not to be", "hamlet"),
        ("OR lions AND", "lions"),
    ],
)
def test_pasted_text_finds_its_page(pages, query, first):
    assert pages.found(query)[0] == first
    assert pages.search(query).excluded == ()


@settings(max_examples=150, deadline=None)
@given(
    pieces("(", ")", '"', "-", "+", " ", "OR", "AND", "NOT", "host:", "date:", "title:", "npm", "the", "東")
)
def test_no_text_is_an_error(pages, text):
    results = pages.search(f"{text}.")
    assert len(results.hits) == min(results.total, 10)


def test_results_say_what_was_changed(pages):
    results = pages.search("NPM Pubish zeppelin -fetch")
    assert (results.corrected, results.corrections) == ("NPM publish zeppelin -fetch", {"Pubish": "publish"})
    assert (results.missing, results.excluded) == (("zeppelin",), ("fetch",))
    assert [(hit.url, hit.corrected, hit.language) for hit in results.hits] == [
        (url_of("publish"), results.corrected, "en")
    ]
    assert pages.search("repozitori").corrected == "repository"
    assert pages.search("npm publish").corrected is None


def test_a_word_is_suggested_as_a_page_writes_it(library):
    library.add("de", "Die Übersetzung ist größer.", lang="de")
    library.add("tr", "İSTANBUL, C# ve şehir", lang="tr")
    library.crawl()
    results = library.search("Ubersetzng istanbl größr")
    assert results.corrected == "übersetzung istanbul größer"
    assert results.corrections["Ubersetzng"] == "übersetzung"
    assert Complete("se").run(library.sim.reads) == ["şehir"]
    assert Complete("c").run(library.sim.reads) == ["c#"]


def test_an_arabic_word_is_found_with_and_without_its_article(library):
    library.add("with", "المدرسة", lang="ar")
    library.add("without", "مدرسة", lang="ar")
    library.crawl()
    assert library.found("مدرسة") == ["without", "with"]
    assert library.found("المدرسة") == ["with", "without"]


def test_results_say_why_a_filter_is_text(pages):
    results = pages.search("npm date:soon")  # No page has "date", but one has the near word "data".
    assert results.bad_filters == ("'soon' is not a date, such as 2024, 2024-03 or 2024-03-31",)
    assert (results.total, results.corrected) == (2, None)
    assert pages.search("type:bind").bad_filters == ("no page passes type:bind, but a page has that text",)


def test_only_the_last_word_is_completed(pages):
    assert pages.search("git submod").completions == {"submod": "submodule"}
    assert pages.found("git submod") == ["submodule"]
    assert pages.found("submod git") == []


def test_completions_go_with_the_words_before(pages):
    assert Complete("npm pu").run(pages.sim.reads) == ["npm publish"]
    assert Complete("pu").run(pages.sim.reads) == ["publish", "purr", "put", "puts"]
    assert Complete("table i").run(pages.sim.reads)[0] == "table if"
    assert Complete("npm -pu").run(pages.sim.reads) == []


@pytest.mark.parametrize("query", ["npm zeppelin", "pubish", "submod", "repositories"])
def test_an_exact_search_needs_every_word_as_typed(pages, query):
    assert pages.found(query)
    assert pages.found(query, exact=True) == []


@pytest.mark.parametrize("query", ["imprint", "555-0199-4321", '"555 0199"', "phone 4321"])
def test_a_footer_answers_if_no_content_does(pages, query):
    results = pages.search(query)
    assert (results.total, results.outside_content, results.corrected) == (len(PAGES), True, None)
    assert all(hit.highlights for hit in results.hits)


def test_a_query_cannot_escape_a_filter_that_is_given_apart(pages):
    assert pages.found("npm) OR (cats", filters={"host": "lions.test"}) == ["lions"]
    with pytest.raises(UsageError, match="not a date"):
        pages.search("npm", filters={"after": "soon"})


def test_each_count_is_what_its_filter_finds(pages):
    counts = pages.search("npm OR Haus", counts=True).counts
    assert counts["lang"] == {"en": 2, "de": 1}
    assert counts["type"] == {"text/html": 3}
    for name, values in counts.items():
        for value, count in values.items():
            assert pages.search("npm OR Haus", filters={name: value}).total == count


def test_no_word_of_a_deleted_page_is_suggested(library):
    library.add("kept", "plain")
    library.add("gone", "confidential")
    library.sim.visit("kept", "gone")
    library.sim.settle()
    assert library.search("confidentail").corrected == "confidential"
    library.sim.ban(Ban("url", url_of("gone")))
    library.sim.settle()
    assert library.search("confidentail").corrected is None
    assert Complete("confid").run(library.sim.reads) == []


def test_expansion_is_bounded(pages):
    """Each word is one slip from a word of the crawl."""
    query = " ".join(f"packag{first}" for first in "bcdfghjklmnopqrtuvwxz")
    assert len(pages.search(query).corrections) == 8
