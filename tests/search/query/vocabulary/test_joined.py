import pytest

PAGES = {
    "new": "Release 4.10.2 is out.",
    "old": "Release 2.10.4 is out.",
    "dump": "Run pg_dump, or json.dumps.",
    "restore": "Run pg_restore during the night, on a dump.",
    "night": "Sleep during the night.",
    "vector": "A std::vector lives in /usr/include, with --dry-run.",
    "apart": "A vector is not std. Include the usr, and run it dry.",
}


@pytest.fixture(scope="module")
def pages(shared_library):
    return shared_library.crawl(**PAGES)


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("4.10.2", ["new"]),
        ("2.10.4", ["old"]),
        ("pg_dump", ["dump"]),
        ("pg_dump()", ["dump"]),
        ("json.dump", ["dump"]),
        ("std::vector", ["vector"]),
        ("std::vectr", ["vector"]),
        ("/usr/include", ["vector"]),
        ("--dry-run", ["vector"]),
        ("pg_dump AND run", ["dump"]),
    ],
)
def test_joined_parts_are_sought_together(pages, query, found):
    assert pages.found(query) == found
    assert pages.search(query).notes == ()


def test_parts_that_no_page_joins_are_loosened_with_a_note(pages):
    assert pages.found("pg_during") == ["restore"]
    assert pages.search("pg_during").notes == (
        "No page has “pg_during”, so its parts were searched for separately.",
    )
    assert sorted(pages.found("vector.sleep")) == ["apart", "night", "vector"]
    assert pages.found("pg_during", exact=True) == []


def test_a_name_in_a_question_shuts_no_page_out(pages):
    assert sorted(pages.found("can I sleep at night with pg_dump?")) == ["dump", "night", "restore"]
