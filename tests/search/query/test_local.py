import pytest

from tests.support.harness import eventually


async def test_the_snippet_shows_the_match(crawler, site):
    await crawler.crawl(site.add_page("/", "filler é " * 500 + "the needle is here " + "filler " * 500))
    (hit,) = crawler.json("search", "needle")
    (start, end), snippet = hit["highlights"][0], hit["snippet"]
    assert snippet[start:end] == "needle"
    assert len(snippet) <= 200


async def test_the_score_is_bm25_times_the_boost(crawler, site):
    crawler.settings["scoring.opic.mode"] = "nutch"
    scores = (90_000, 4, 1, 0.0001)
    await crawler.crawl(
        *(f"{site.add_page(f'/{n}', f'same {n}')}\tnutch.score={s}" for n, s in enumerate(scores))
    )
    with crawler.open() as crawl:
        hits = crawl.search("same")
    assert [hit.score / hits[2].score for hit in hits] == pytest.approx([300, 2, 1, 0.01], rel=1e-4)


@pytest.mark.slow
async def test_pages_and_later_anchors_reach_the_index_of_a_running_daemon(crawler, site):
    target = site.add_page("/target", "plain")
    async with crawler.running(target) as daemon:
        await eventually(lambda: crawler.found("plain") == [target])
        await daemon.perform(
            "inject", {"seeds": [{"url": site.add_page("/later", links=[("/target", "aardvark")])}]}
        )
        await eventually(lambda: crawler.found("aardvark plain") == [target])
