from crawlerd.operations.table import Search
from tests.support.web import Reply

PAGE = """<title>Seals</title><main><p>The walrus is large. <span data-nosnippet>Its <b>secret</b> is clams.</span></p>
<div data-nosnippet><p>A walrus spoiler.</p><p data-nosnippet>Another spoiler.</p></div><p>It has tusks.</p></main>"""


def test_marked_text_is_found_but_never_quoted(sim):
    sim.real_index = True
    sim.open().fallback = lambda url: Reply(PAGE)
    sim.inject("a")
    sim.crawl()
    for query in ("walrus", "secret", "spoiler"):
        (hit,) = Search(query).run(sim.reads).hits
        assert "The walrus is large." in hit.snippet
        assert "secret" not in hit.snippet
        assert "spoiler" not in hit.snippet
        assert "  " not in hit.snippet
