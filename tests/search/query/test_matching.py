import pytest

FILLER = "Some more text fills this page up. " * 3


def test_near_words_rank_higher(library):
    library.crawl(apart=f"Red things. {FILLER} Wine too.", near=f"Things too. {FILLER} Red sweet wine.")
    assert library.found("red wine") == ["near", "apart"]


def test_a_title_or_a_heading_ranks_higher(library):
    library.add("text", f"Growing good tomatoes. {FILLER}", title="First of many pages")
    library.add("heading", f"<h2>Growing good tomatoes</h2> {FILLER}", title="Second of many pages")
    library.add("title", f"Growing good tomatoes. {FILLER}", title="Third page on tomatoes")
    assert library.crawl().found("tomatoes")[-1] == "text"


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("scope", "scope"),
        ("what is a scope", "scope"),
        ("scopes", "scope"),
        ("create table", "table"),
        ("create table as", "as"),
        ("util.spawn", "section"),
    ],
)
def test_a_name_finds_its_page_first(library, query, first):
    library.add("scope", f"A scope groups packages. {FILLER}", title="Scope | Manual")
    library.add("table", f"Makes a table as you like. {FILLER}", title="7.1. CREATE TABLE")
    library.add("as", f"Makes a table from a query. {FILLER}", title="CREATE TABLE AS")
    library.add(
        "section", f"<h1>Reference</h1>{FILLER}<h2>util.spawn — Processes</h2>{FILLER}", title="Reference"
    )
    library.add("index", "A scope, scopes, create table as, util.spawn. " * 5, title="Scope and table index")
    assert library.crawl().found(query)[0] == first


def test_a_description_an_author_and_a_sites_fields_are_searched(library):
    library.sim.settings["sites"] = [{"url": "http://shop.test/", "fields": {"sku": "footer"}}]
    library.sim.open()
    head = '<meta name=description content="A sturdy kettle."><meta name=author content="Okonkwo">'
    library.add("shop", "Buy it.", head=head, footer="KX9000")
    library.crawl(other="Something else.")
    for word in ("kettle", "Okonkwo", "KX9000"):
        results = library.search(word)
        assert (results.total, results.outside_content) == (1, False)
        assert word in results.hits[0].snippet


def test_a_hits_place_does_not_depend_on_the_page_of_hits(library):
    for number in range(70):
        library.add(
            f"p{number}", f"{'word ' * (1 + number % 9)} {'filler ' * number}", title="word " * (number % 2)
        )
    library.sim.visit(*(f"p{number}" for number in range(70)))
    library.sim.settle()
    paged = [name for offset in range(0, 70, 10) for name in library.found("word", offset=offset)]
    assert paged == library.found("word", limit=70)


def test_a_file_extension_is_no_part_of_a_name(library):
    library.add("http://docs.test/tax.html", f"Tax forms, as PDF or HTML. {FILLER}", title="Forms")
    library.add("http://docs.test/guide", f"On HTML forms. {FILLER}", title="Writing HTML forms well")
    assert library.crawl().found("html forms")[0] == "docs.test/guide"


def test_a_name_with_a_word_from_the_path_finds_its_page_first(library):
    wanted = "http://docs.test/kitchen/kettles.html"
    library.add(wanted, f"In the kitchen, kettles boil water. {FILLER * 20}", title="Kettles")
    library.add("http://docs.test/garden/kettles.html", f"Not for the kitchen. {FILLER}", title="Kettles")
    library.add("shop", "Kitchen kettles, and more kitchen kettles. " * 3, title="Shop")
    assert library.crawl().found("kitchen kettles")[0] == wanted.removeprefix("http://")


def test_a_question_takes_no_forms_from_another_language(library):
    for name in ("one", "two"):
        library.add(name, "Plain words.")
    library.add("english", "The pattern changed.")
    library.add("french", "Changez le motif.", lang="fr")
    library.add("german", "Die Pakete sind da.", lang="de")
    library.crawl()
    assert library.found("how do I change it") == ["english"]
    assert sorted(library.found("change")) == ["english", "french"]
    assert library.found("wo ist das Paket") == ["german"]
    # A name's stop words do not take the main language's forms away.
    assert library.found("von dem Busch patterns") == ["english"]


def test_comments_and_footers_are_found_though_another_page_has_the_word(library):
    library.add("post", "Ripe.</p><div class=comment><p>Try a kettle.</div>")
    library.add("shop", "Buy it.", footer="Ask for a kettle.")
    library.add("menu", "Nothing.", footer='<a href="http://elsewhere.test/">kettle</a>')
    hits = library.crawl().search("kettle").hits
    assert [hit.snippet for hit in hits] == ["Try a kettle.", "Ask for a kettle."]


def test_a_snippet_is_no_longer_than_its_page_allows(library):
    library.add(
        "a",
        f"{'Some words ' * 12} kettle {'and more ' * 12}",
        head="<meta name=robots content=max-snippet:50>",
    )
    snippet = library.crawl().search("kettle").hits[0].snippet
    assert len(snippet) <= 50
    assert "kettle" in snippet


def test_a_post_is_found_by_the_date_in_its_header(library):
    library.add("post", '</p><header><h1>Kettles</h1><time datetime="2020-03-04">March</time></header>')
    assert library.crawl(other="Kettles").found("kettles date:2020") == ["post"]
