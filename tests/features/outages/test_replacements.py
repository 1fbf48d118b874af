import pytest

from tests.support.web import Reply, html, redirect

URLS = [f"http://a.test/{n}" for n in range(30)]


@pytest.mark.parametrize(
    "outage", [Reply(html("Back soon")), Reply(""), redirect("http://a.test/maintenance"), "with an id"]
)
def test_a_host_that_turns_into_one_page_keeps_its_documents_for_the_grace_period(sim, outage):
    sim.open(schedule__mode="fixed").add_graph(dict.fromkeys(URLS, ()))
    sim.inject(*URLS)
    sim.crawl()
    before = {url: doc["content"] for url, doc in sim.docs.items()}
    noisy = {
        url: Reply(html(f"Back soon. Request {1e9 + n:.0f}f at 10:{n:02}")) for n, url in enumerate(URLS)
    }
    sim.pages = noisy if outage == "with an id" else dict.fromkeys(URLS, outage)
    for days in (8, 1, 1, 1):
        sim.recrawl(days)
        assert {url: doc["content"] for url, doc in sim.docs.items()} == before
    assert "maintenance" in sim.row(URLS[0])["reason"]
    sim.recrawl(5)
    assert not any(doc["content"].startswith("page") for doc in sim.docs.values())


def test_a_few_pages_may_become_alike_and_all_may_change(sim):
    sim.open(schedule__mode="fixed").add_graph(dict.fromkeys(URLS, ()))
    sim.inject(*URLS)
    sim.crawl()
    for n, url in enumerate(URLS):
        sim.add_page(url, "sold out" if n % 8 == 0 else f"new {n}")
    sim.recrawl()
    assert sorted(doc["content"][:3] for doc in sim.docs.values()) == ["new"] * 26 + ["sol"]
