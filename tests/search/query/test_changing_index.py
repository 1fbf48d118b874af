from crawlerd.operations.table import Search
from crawlerd.search.query.local import LocalSteps
from tests.support.web import Reply, html

URL = "http://a.test/"


def test_a_page_may_be_indexed_between_the_steps_of_a_search(sim, monkeypatch):
    sim.real_index = True
    sim.open().pages[URL] = Reply(html("Kettles boil water.", title="Kettles"))
    sim.inject(URL)
    look_up = LocalSteps.look_up

    def look_up_and_then_crawl(*arguments):
        vocabulary = look_up(*arguments)
        sim.crawl()
        return vocabulary

    monkeypatch.setattr(LocalSteps, "look_up", look_up_and_then_crawl)
    assert [hit.url for hit in Search("kettles", exact=True).run(sim.reads).hits] == [URL]
