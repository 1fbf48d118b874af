import pytest

from crawlerd.plugins.parsers.sections import sections_of
from crawlerd.search.query.outline import Outline
from tests.support.sim import url_of
from tests.support.web import Reply

FILLER = "<p>Nothing of note is said in this rather long sentence, which goes on for a while.</p>"
MANUAL = f"""<h1 id=top>Brewer</h1><p>A tool that makes drinks.</p>
<h2 id=install>Install</h2>{FILLER}<h3 id=install-linux>Linux</h3><p>Use the <b>package</b>, as <a href=/x>shown</a>.</p>
<h2 id=removal>Removal</h2>{FILLER}<h3 id=removal-linux>Linux</h3><p>Delete the package.</p>
<h2 id=examples>Examples</h2><pre># Not a heading
brewer --clean; brewer --clean; pot.fill(); pot.fill(); pot.pour(); pot.pour()</pre>
<h2 id=options>Options</h2><dl><dt>-C</dt><dd><p>Cools the drink.</p></dd>
<dt>-c</dt><dt>--clean</dt><dd><p>Rinses everything.</p></dd></dl>
<h2 id=api>API</h2><dl><dt id=brewer.pot>class brewer.pot(size)</dt><dd><p>A vessel.</p>
<dl><dt id=brewer.pot.fill>fill(<em>litres</em>)</dt><dd><p>Adds water.</p></dd></dl></dd></dl>
<h3 id=pour>pot.pour(cups, speed)</h3><p>Empties it.</p>
<h2 id=kinds>Kinds</h2><p>{"A category of categories. " * 9}</p>
<h2 id=pets>Pets</h2><table><tr><th>Pet<th>Drink<tr><td>cat<td>milk | cream<tr><td>cats<td>water</table>"""


def add(library, name, body, head=""):
    page = f"<!doctype html><html lang=en><meta charset=utf-8><title>{name}</title>{head}<main>{body}</main>"
    library.sim.pages[url_of(name)] = Reply(page)
    library.sim.inject(name)
    return library


@pytest.fixture(scope="module")
def manuals(shared_library):
    add(shared_library, "brewer", MANUAL)
    add(shared_library, "tips", "<h1>Tips</h1><p>" + "Run brewer --clean, and then call pot.fill. " * 5)
    add(shared_library, "index", "<dl><dt id=a>pot.fill, <a href=/x>API</a></dl>" + FILLER)
    return shared_library.crawl()


@pytest.mark.parametrize(
    ("query", "fragment", "headings", "snippet"),
    [
        ("install on linux", "#install-linux", ["Install", "Linux"], "Linux Use the package, as shown."),
        ("linux removal", "#removal-linux", ["Removal", "Linux"], "Linux Delete the package."),
        ("tool", "", [], "A tool that makes drinks."),
        ("cat", "#pets", ["Pets"], "cat milk | cream cats water"),
        (
            "pot.fill",
            "#brewer.pot.fill",
            ["API", "class brewer.pot(size)", "fill(litres)"],
            "fill(litres) Adds water.",
        ),
        ("pot.pour()", "#pour", ["API", "pot.pour(cups, speed)"], "pot.pour(cups, speed) Empties it."),
        ("brewer --clean", "#options", ["Options", "--clean"], "-c --clean Rinses everything."),
    ],
)
def test_a_hit_opens_at_the_answer(manuals, query, fragment, headings, snippet):
    hit = manuals.search(query).hits[0]
    assert (hit.link, hit.headings, hit.snippet) == (
        url_of("brewer") + fragment,
        ["Brewer", *headings],
        snippet,
    )


def test_a_page_that_is_sought_by_its_name_opens_at_the_top(manuals):
    hit = manuals.search("brewer").hits[0]
    assert (hit.link, hit.headings, hit.snippet) == (url_of("brewer"), [], "Brewer A tool that makes drinks.")


@pytest.mark.parametrize("query", ["pot.fill", "brewer --clean"])
def test_the_page_that_defines_a_name_comes_before_one_that_only_uses_it(manuals, query):
    assert manuals.found(query)[0] == "brewer"


@pytest.fixture(scope="module")
def references(manuals):
    add(
        manuals,
        "urn",
        "<h1>Urns</h1><dl><dt id=shop.Urn.top_up>top_up(litres)</dt><dd><p>Refills it.</p></dl>",
    )
    add(manuals, "chat", "<h1>Chat</h1><p>I wrote Urn.top_up once. Never type vat drain -f at night.</p>")
    for verb in ("drain", "stir"):
        body = f"""<h1>vat-{verb}(1)</h1><p>From the wiki</p><h2 id=name>Name</h2><p>Lets one {verb} a vat with ease.</p>
        <h2 id=flags>Flags</h2><dl><dt>-f</dt><dd><p>Forces it.</p><dt>--quietly</dt><dd><p>Says nothing.</p></dl>
        <h2 id=notes>Notes</h2><p>Try vat {verb} --quietly, and vat {verb} again.</p>"""
        add(manuals, f"vat-{verb}(1)", body)
    return manuals.crawl()


@pytest.mark.parametrize(
    ("query", "page", "fragment", "last_heading"),
    [
        ("shop.Urn.top_up", "urn", "#shop.Urn.top_up", "top_up(litres)"),
        ("Urn.top_up()", "urn", "#shop.Urn.top_up", "top_up(litres)"),
        ("vat drain -f", "vat-drain(1)", "#flags", "-f"),
        ("vat stir --quie", "vat-stir(1)", "#flags", "--quietly"),
        ("vat stirr --quietly", "vat-stir(1)", "#flags", "--quietly"),
    ],
)
def test_a_name_leads_to_its_definition_however_that_is_written(
    references, query, page, fragment, last_heading
):
    results = references.search(query)
    hit = results.hits[0]
    assert (hit.link, hit.headings[-1], results.notes) == (url_of(page) + fragment, last_heading, ())


def test_a_manual_page_opens_at_the_top_with_more_than_its_byline(references):
    hit = references.search("vat drain", sections=True).hits[0]
    assert hit.link == url_of("vat-drain(1)")
    assert hit.markdown.endswith("Lets one drain a vat with ease.")


def test_markdown_and_other_places_come_on_request(manuals):
    plain = manuals.search("package").hits[0]
    assert (plain.markdown, plain.other_places) == (None, ())
    hit = manuals.search("package", sections=True, other_places=3).hits[0]
    assert hit.markdown == "### Linux\n\nDelete the package."
    assert [place.link for place in hit.other_places] == [url_of("brewer") + "#install-linux"]


@pytest.mark.parametrize(
    ("head", "body"),
    [
        ("<meta name=robots content=nosnippet>", "<h2 id=a>The secret</h2><p>A zebra has a secret.</p>"),
        (
            "<meta name=robots content=max-snippet:12>",
            "<h2 id=a>All about the secret</h2><p>A zebra has a secret.</p>",
        ),
        (
            "",
            "<h2 id=a data-nosnippet>The secret</h2><p>A zebra <span data-nosnippet>has a <b>secret</b></span>.</p>",
        ),
        (
            "",
            "<h2 id=a>A zebra</h2><table data-nosnippet><tr><th>One<th>Two<tr><td>a<td><i>secret</i></table>",
        ),
        ("", f"<h2 id=a>A</h2><p>A zebra. <span data-nosnippet>{'It is a secret. ' * 300}</span></p>"),
    ],
    ids=["nosnippet", "max-snippet", "heading-and-span", "table", "longer-than-a-section"],
)
def test_nothing_shows_what_the_page_keeps_out_of_snippets(library, head, body):
    add(library, "page", f"<h1>Animals</h1>{body}", head).crawl()
    (hit,) = library.search("zebra", sections=True, other_places=3).hits
    assert hit.link == url_of("page") + "#a"
    assert "secret" not in str(hit)


@pytest.mark.parametrize(
    ("before", "after", "start"),
    [
        (FILLER * 400 + "<p>", "</p>" + FILLER * 400, "Nothing"),
        ("<pre>" + "# A comment in code\n" * 2000, "\nmore" * 5000 + "</pre>", "```\n"),
        ("<table><tr><th>A<th>B" + "<tr><td>one<td>two" * 2000 + "<tr><td>", "<td>x</table>", "| A | B |"),
    ],
    ids=["prose", "code", "table"],
)
def test_the_answer_is_found_deep_in_a_stretch_without_headings(library, before, after, start):
    add(library, "page", f"<h1>Animals</h1><h2 id=a>All</h2>{before}A zebra.{after}").crawl()
    (hit,) = library.search("zebra", sections=True).hits
    assert (hit.link, hit.headings) == (url_of("page") + "#a", ["Animals", "All"])
    assert hit.snippet.count("A zebra.") == 1
    assert hit.markdown.startswith(start)


def test_the_parts_of_a_page_give_the_sections_of_the_whole(manuals):
    sim = manuals.sim
    parse = sim.reducer.tx.reader.parse(sim.store.crawldb.get(url_of("brewer")).page)
    outline = Outline(parse)
    assert [each for part in range(len(outline.starts)) for each in outline.sections(part)] == sections_of(
        parse
    )


def test_a_hit_in_a_pdf_opens_at_its_page(library):
    pages = "".join(
        f"{3 + at} 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 300 300]/Contents {5 + at} 0 R>>endobj\n"
        f"{5 + at} 0 obj<<>>stream\nBT /F1 12 Tf 20 150 Td ({text}) Tj ET\nendstream endobj\n"
        for at, text in enumerate(["Lions hunt.", "Zebras graze."])
    )
    head = "%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n2 0 obj<</Type/Pages/Count 2/Kids[3 0 R 4 0 R]>>endobj\n"
    library.sim.pages[url_of("file")] = Reply(
        f"{head}{pages}trailer<</Root 1 0 R>>", content_type="application/pdf"
    )
    library.sim.inject("file")
    (hit,) = library.crawl().search("zebra").hits
    assert (hit.link, hit.snippet) == (url_of("file") + "#page=2", "Zebras graze.")


def test_words_in_one_section_rank_above_scattered_ones(library):
    add(library, "apart", f"<h2>A</h2><p>Copper.</p>{FILLER}<h2>B</h2><p>Kettle.</p>")
    add(library, "together", f"<h2>A</h2><p>A kettle that is made of fine copper.</p><h2>B</h2>{FILLER}")
    library.crawl()
    assert library.found("copper kettle") == ["together", "apart"]
    assert library.found("copper kettle", limit=1, offset=1) == ["apart"]
