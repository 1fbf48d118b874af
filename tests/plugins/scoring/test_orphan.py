from tests.support.sim import url_of


def test_only_a_page_that_has_lost_its_links_is_orphaned_and_a_link_brings_it_back(sim):
    sim.open(scoring__chain=["opic", "orphan"], schedule__mode="fixed").add_graph(
        {"a": "bc", "b": "", "c": ""}
    )
    sim.inject("a")
    sim.crawl()
    sim.time_s += 400 * 86_400
    sim.settle()
    assert len(sim.docs) == 3
    sim.crawl()
    sim.add_page("a", links=["b"])
    for days, status in ((29, "notmodified"), (2, "gone"), (10, "orphan")):
        sim.recrawl(days)
        assert sim.row("c")["status"] == status
    assert set(sim.docs) == {url_of("a"), url_of("b")}
    sim.add_page("a", links=["c"])
    sim.recrawl(8)
    assert url_of("c") in sim.docs
