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
    add(library, "r/diff/gate.py?id=a", "A walrus was added to this file today.", "Changes")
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
