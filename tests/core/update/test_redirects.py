from tests.support.sim import url_of
from tests.support.web import redirect


def test_a_redirect_is_a_sole_outlink_at_the_same_depth_and_passes_anchors(sim):
    sim.open(scoring__depth__max=2).add_page("a", links=[("old", "the handbook")])
    sim.pages[url_of("old")] = redirect(url_of("new"))
    sim.add_page("new")
    sim.inject("a")
    sim.crawl()
    assert sim.column("status") == {"a": "fetched", "old": "redir_perm", "new": "fetched"}
    assert sim.row("new")["depth"] == 2
    assert sim.docs[url_of("new")]["anchor"] == ["the handbook"]


def test_redirect_chains_and_loops_end_with_a_reason(sim):
    sim.open().pages |= {url_of(f"r{n}"): redirect(url_of(f"r{n + 1}"), 302) for n in range(30)}
    sim.pages |= {url_of("x"): redirect(url_of("y")), url_of("y"): redirect(url_of("x"))}
    sim.inject("r0", "x")
    assert len(sim.crawl()) == 11 + 2
    assert "more than 10 redirects" in sim.row("r10")["reason"]
    assert "loop" in sim.row("y")["reason"]
    sim.inject("r10")
    assert url_of("r11") in sim.crawl()
