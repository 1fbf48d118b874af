import pytest

from tests.support.semantic import PAGES, add_pages, found_by_meaning, need_model
from tests.support.web import Reply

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


async def test_the_end_of_a_long_page_and_a_comment_are_found_and_a_list_comes_after_its_page(crawler, site):
    urls = add_pages(crawler, site)
    filler = "".join(
        f"<h2>Item {number}</h2><p>{'Approved, notwithstanding. ' * 20}" for number in range(100)
    )
    end = "<h2 id=end>Other business</h2><p>Hives of bees make honey, and their keepers care for the queen."
    long = site.add("/long", Reply(f"<title>Minutes</title><main>{filler}{end}</main>"))
    comment = "<div class=comment><p>My violin needs new strings before the orchestra's concert.</div>"
    post = site.add(
        "/post",
        Reply(
            f"<title>Monday</title><article><p>{FILLER[:300]}</article><div id=comments><h2>Comments</h2>{comment}</div>"
        ),
    )
    quotes = "".join(
        f'<article><h2><a href="{path}">{title}</a></h2><p>{text}</article>'
        for path, (title, text) in PAGES.items()
    )
    archive = site.add("/archive", Reply(f"<main>{quotes}</main>"))
    await crawler.crawl(*urls, long, post, archive)
    assert found_by_meaning(crawler, "apiculture") == [long]
    with crawler.open() as crawl:
        assert crawl.search("apiculture")[0].link == f"{long}#end"
    assert found_by_meaning(crawler, "musical instrument") == [post]
    for query, url in zip(
        ["fix my vehicle", "pastry recipe", "outer space", "feeling sick"], urls, strict=True
    ):
        assert found_by_meaning(crawler, query)[0] == url
