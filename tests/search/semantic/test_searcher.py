import pytest

from tests.support.semantic import add_pages, need_model

need_model()

FILLER = "The committee met on Tuesday and approved the minutes of its last meeting. " * 60
CASES = {
    "fix my vehicle": ["/car"],
    "outer space": ["/stars"],
    "feeling sick with a high temperature": ["/flu"],
    "beekeeping": ["/minutes"],
    "fix my vehicle -brake": [],
    'outer space "hot oven"': ["/bread"],
    "fix my vehicle host:other.test": [],
    "xqzvw": [],
    "asdfghjkl blorf glimble": [],
    "собака": [],  # The model does not know the script, and another page is in it.
}


@pytest.mark.parametrize("shards", [1, 2])
async def test_pages_are_found_by_meaning_within_the_strict_parts_of_the_query(crawler, web, site, shards):
    crawler.shards = shards
    other = web.site()
    hives = "Hives of bees make honey, and their keepers care for the queen and the swarm. " * 12
    await crawler.crawl(
        *add_pages(crawler, site),
        other.add_page("/minutes", f"{FILLER}</p><p>{hives}", title="Minutes"),
        other.add_page("/russian", "Поезд отправляется с вокзала ровно в полдень.", title="Поезд"),
    )
    (crawler.directory / "crawlerd.toml").write_text("search.semantic = true")
    with crawler.open() as crawl:
        found = {query: ["/" + hit.url.rpartition("/")[2] for hit in crawl.search(query)] for query in CASES}
        assert {query: paths[:1] for query, paths in found.items()} == CASES
        assert found['outer space "hot oven"'] == ["/bread"]
        assert found["outer space"] == ["/stars"]
        completed = crawl.search("car")
        assert completed[0].corrected == "care"
        assert site.url("/car") in [hit.url for hit in completed]
        assert list(crawl.search("fix my vehicle", exact=True)) == []
        assert "honey" in crawl.search("apiculture and insects")[0].snippet
