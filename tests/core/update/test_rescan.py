from tests.support.sim import G, url_of


def test_rules_apply_to_what_is_known_and_can_be_undone(sim):
    sim.open().add_graph(G)
    sim.inject("a")
    sim.crawl()
    sim.open(scope__exclude=["//d"]).settle()
    assert sim.row("d")["status"] == "blocked"
    assert url_of("d") not in sim.docs
    assert sim.inlinks("e") == []
    assert sim.open(scope__exclude=[]).crawl() == []
    assert sim.row("d")["status"] == "fetched"
    assert url_of("d") in sim.docs
    assert sim.inlinks("e") == [(url_of("d"), "link")]


def test_a_new_seed_admits_links_that_were_out_of_scope(sim):
    sim.open(scope__mode="host").add_page("a", links=["http://b.test/deep"])
    sim.inject("a")
    sim.crawl()
    sim.inject("b")
    assert "http://b.test/deep" in sim.crawl()
