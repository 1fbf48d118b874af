from tests.support.web import Reply

PAGE = "<nav>menu</nav><main><p>chosen words</p></main><aside id=box>boxed words</aside>"


async def test_a_selector_that_matches_nothing_is_counted_until_reparse_applies_a_better_one(crawler, site):
    site.add("/", Reply(PAGE))
    crawler.settings["sites"] = [{"url": site.url(), "main": "#nowhere"}]
    assert (await crawler.crawl(site.url()))["unmatched"] == {"sites[0].main": 1}
    assert crawler.json("export")[0]["text"] == "chosen words"
    crawler.cli("reparse")
    assert crawler.status()["unmatched"] == {"sites[0].main": 1}

    crawler.settings["sites"] = [{"url": site.url(), "main": "#box"}]
    crawler.cli("reparse")
    assert crawler.status()["unmatched"] == {}
    assert crawler.json("export")[0]["text"] == "boxed words"
