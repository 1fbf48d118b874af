import pytest

from crawlerd.model.records import Status
from tests.support.sim import url_of
from tests.support.web import Reply

PAGE = """<title>Title</title><meta name=description content="A summary">
<meta property="article:modified_time" content="2020-01-01">
<nav><a href="http://menu.test/">Menu</a></nav>
<main><p>Some words, and <a href="http://cited.test/">a source</a>.</p></main><footer>Call 555</footer>"""


@pytest.mark.parametrize(
    ("old", "new", "has_changed", "is_exported"),
    [
        ("Some words", "Other words", True, True),
        ("cited.test", "quoted.test", True, True),
        ("A summary", "A new summary", False, True),
        ("menu.test", "moved.test", False, False),
        ("555", "666", False, False),
        ("2020", "2021", False, False),
    ],
)
def test_who_hears_of_a_change(sim, old, new, has_changed, is_exported):
    url = url_of("a")
    sim.pages[url] = Reply(PAGE)
    sim.open().inject("a")
    sim.crawl()
    _, cursor = sim.export_since(None)
    indexed = sim.docs[url]
    sim.pages[url] = Reply(PAGE.replace(old, new))
    sim.visit("a")
    sim.settle()
    assert (sim.datum("a").status is Status.FETCHED) is has_changed
    assert (url in sim.export_since(cursor)[0]) is is_exported
    assert sim.docs[url]["version"] != indexed["version"]
    if new.endswith(".test"):
        assert [source for source, _ in sim.inlinks(f"http://{new}/")] == [url]
        assert sim.inlinks(f"http://{old}/") == []


@pytest.mark.parametrize(
    ("content_type", "one", "other"),
    [
        ("text/csv", "name,paid,owed\nAnn,100,\n", "name,paid,owed\nAnn,,100\n"),
        ("text/html", *(f"<table><tr><th>paid<th>owed<tr>{row}" for row in ("<td>100<td>", "<td><td>100"))),
        ("text/html", "<p>It is open.", "<p>It is <del>open</del>."),
    ],
)
@pytest.mark.parametrize("headers", [{}, {"Link": f"<{url_of('a')}>; rel=canonical"}])
def test_pages_that_differ_only_in_structure_are_no_duplicates(sim, headers, content_type, one, other):
    for name, body in {"a": one, "b": other, "copy": one}.items():
        sim.pages[url_of(name)] = Reply(body, content_type=content_type, headers=headers)
    sim.open().inject("a", "b", "copy")
    sim.crawl()
    sim.settle()
    assert set(sim.docs) == {url_of("a"), url_of("b")}
