"""Pages that repeat another page rank below it, and are still found."""

from tests.support.web import Reply

HOME = "http://a.test/"
OPENING = "A walrus opens the gate with its tusks."


def paths(library, query):
    return [hit.url.removeprefix(HOME) for hit in library.search(query).hits]


def add_post_and_archive(library):
    library.add(f"{HOME}post", f"{OPENING} {'Then the day goes on as ever. ' * 40}", "Monday")
    library.add(f"{HOME}other", "A seal sleeps on the ice all day long. " * 20, "Tuesday")
    entries = (
        f"<article><h2><a href=/post>Monday</a></h2><p>{OPENING}</p></article>"
        "<article><h2><a href=/other>Tuesday</a></h2><p>A seal sleeps.</p></article>"
    )
    library.sim.pages[f"{HOME}archive"] = Reply(f"<title>Weekly notes</title><main>{entries}</main>")
    library.sim.inject(f"{HOME}archive")
    return library.crawl()


def test_a_long_post_comes_before_the_short_list_that_quotes_it(library):
    add_post_and_archive(library)
    assert paths(library, OPENING)[:2] == ["post", "archive"]
    assert paths(library, "walrus tusks") == ["post", "archive"]


def test_a_list_is_found_first_by_its_name(library):
    assert paths(add_post_and_archive(library), "weekly notes")[0] == "archive"


def test_a_page_comes_before_its_earlier_revision(library):
    library.add(f"{HOME}gate", f"{OPENING} It is shut again at night.", "Gate")
    library.add(f"{HOME}gate?version=1", f"{OPENING} It is shut at night.", "Gate")
    library.add(f"{HOME}other", "A seal sleeps on the ice all day long. " * 9, "Seal")
    assert paths(library.crawl(), "walrus") == ["gate", "gate?version=1"]
