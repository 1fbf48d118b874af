import pytest

from tests.support.web import Reply

HOME = "http://a.test/"
TEXT = "".join(
    f"The {word} gate opens for a walrus.\n" for word in ["red", "blue", "green", "old", "new", "far", "near"]
)


def add(library, path, text, title=""):
    library.add(HOME + path, f"<pre>{text}</pre>", title)


def paths(library, query, **options):
    return [hit.url.removeprefix(HOME) for hit in library.search(query, **options).hits]


@pytest.fixture
def repository(library):
    add(library, "r/tree/gate.py", TEXT + "Nothing else is of interest here.\n" * 30, "gate.py")
    for revision in "abc":
        add(library, f"r/tree/gate.py?id={revision}", f"{TEXT}walrus {revision}", "gate.py")
    library.sim.pages[f"{HOME}r/plain/gate.py"] = Reply(TEXT, content_type="text/plain")
    library.sim.inject(f"{HOME}r/plain/gate.py")
    add(
        library, "r/diff/gate.py?id=3af2507d0d57de16ae8a", "A walrus was added to this file today.", "Changes"
    )
    for name in ("one", "two"):
        add(library, f"r/tree/{name}.py", f"A walrus. {f'Only {name} has these words. ' * 90}", name)
    return library.crawl()


def test_a_file_has_two_places_and_its_own_page_has_one_of_them(repository):
    found = paths(repository, "walrus")
    assert found[1] == "r/tree/gate.py"
    assert set(found[2:4]) == {"r/tree/one.py", "r/tree/two.py"}
    assert len(set(found)) == 8
    scores = [hit.score for hit in repository.search("walrus").hits]
    assert scores == sorted(scores, reverse=True)
    assert [paths(repository, "walrus", limit=1, offset=place)[0] for place in range(8)] == found


@pytest.mark.parametrize("shares_text", [True, False])
def test_distinct_pages_with_one_name_keep_their_places(library, shares_text):
    for name in ("ant", "bee", "cat", "dog"):
        if shares_text:
            add(library, f"shop/{name}/specs", TEXT, f"Gate {name}")
        else:
            add(library, f"shop/{name}/specs", TEXT.replace("gate", name), "Shop")
    add(library, "about", "A walrus. " + "Other words. " * 90)
    assert paths(library.crawl(), "walrus")[-1] == "about"


def own_text(name, sentences):
    return "".join(f"The {name} {'very ' * count}often meets a walrus.\n" for count in range(sentences))


def assert_places_are_kept(library):
    add(library, "about", "A walrus. " + "Other words. " * 900)
    found = paths(library.crawl(), "walrus")
    assert len(found) >= 5
    assert found[-1] == "about"


NAMES = ["ant", "bee", "cat", "dog"]


@pytest.mark.parametrize("parameter", ["page=2", "hl=de", "ref=menu"])
def test_a_parameter_does_not_make_a_page_a_view_of_its_neighbour(library, parameter):
    add(library, "users/elk/posts", own_text("elk", 5), "Posts of elk")
    for name in NAMES:
        add(library, f"users/{name}/posts?{parameter}", own_text(name, 5), f"Posts of {name}")
    assert_places_are_kept(library)


@pytest.mark.parametrize("template_lines", [4, 30])
def test_untitled_files_that_share_a_template_keep_their_places(library, template_lines):
    for name in NAMES:
        text = f"# {name}\n\n{own_text(name, 1)}{own_text('licence', template_lines)}"
        library.sim.pages[f"{HOME}pkg/{name}/README.md"] = Reply(text, content_type="text/plain")
        library.sim.inject(f"{HOME}pkg/{name}/README.md")
    assert_places_are_kept(library)


@pytest.mark.parametrize("path", ["item?lang=en&id={}", "shop/en/item?id={}", "shop/{}/item"])
def test_items_that_share_a_title_and_a_template_keep_their_places(library, path):
    for name in NAMES:
        add(library, path.format(name), TEXT + own_text(name, 2), "Shop")
    assert_places_are_kept(library)


def test_real_pages_among_mostly_empty_ones_keep_their_places(library):
    for number in range(7):
        add(library, f"item/{number}/reviews", "Nobody has written a review yet.", "Reviews")
    library.crawl()
    for number, name in enumerate(NAMES, 10):
        add(library, f"item/{number}/reviews", own_text(name, 5), f"Reviews of {name}")
    assert_places_are_kept(library)


def test_near_equal_versions_of_a_page_have_two_places(library):
    for name in NAMES:
        add(library, f"docs/{name}/gates", own_text("gate", 20) + own_text(name, 1), "Gates")
    add(library, "about", "A walrus. " + "Other words. " * 900)
    assert paths(library.crawl(), "walrus")[2] == "about"


def test_markdown_source_is_a_view_of_its_formatted_page(library):
    for folder in ("raw", "plain", "source"):
        url = f"{HOME}{folder}/gate.md"
        library.sim.pages[url] = Reply(f"# {folder}\n{TEXT * 2}", content_type="text/markdown")
        library.sim.inject(url)
    add(library, "tree/gate.md", TEXT + "Nothing else is of interest here.\n" * 30, "Gates - Repository")
    assert "tree/gate.md" in paths(library.crawl(), "walrus")[:2]
