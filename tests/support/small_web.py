"""A small web with something of everything, in two editions."""

from tests.support.sim import url_of
from tests.support.web import Reply, redirect


def publish(sim, edition):
    sim.add_graph({"a": ["b", "c", "moved", "missing"], "b": ["d", "twin"], "c": ["twin2", "a"], "e": ["c"]})
    sim.add_page("d", f"edition {edition}", [("e", f"anchor {edition}")])
    sim.add_page("twin", "the same words")
    sim.add_page("twin2", "the same words")
    sim.pages[url_of("moved")] = redirect(url_of("e"))
    if edition > 1:
        sim.pages[url_of("twin")] = Reply(status=410)


def two_editions(sim, **settings):
    sim.real_index = True
    sim.open(**settings).inject("a")
    for edition in (1, 2):
        publish(sim, edition)
        sim.recrawl()
    return sim
