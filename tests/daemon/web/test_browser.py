from tests.support.browsing import MARKUP, browser_tab, crawl_orchard, with_browser


@with_browser
async def test_a_visitor_searches_reads_and_watches(crawler, web):
    async with browser_tab() as tab:
        complaints, requests = [], []
        tab.on("dialog", lambda dialog: complaints.append(dialog.message) or dialog.dismiss())
        tab.on("console", lambda message: complaints.append(message.text))  # A breach of the CSP comes here.
        tab.on("pageerror", lambda error: complaints.append(error))
        tab.on("request", lambda request: requests.append(request.url))
        _, other = await crawl_orchard(crawler, web)
        [odd_url] = crawler.found("quince")

        async with crawler.running() as daemon:
            home = daemon.web.url
            await tab.goto(home)
            await tab.get_by_label("Query").fill("apple")
            await tab.keyboard.press("Enter")
            await tab.get_by_role("link", name="Next").click()
            await tab.get_by_text("page 2 of 2").wait_for()

            await tab.get_by_label("Host").fill(other.address)
            await tab.get_by_role("button", name="Search").click()
            await tab.get_by_text("1 result").wait_for()
            assert await tab.locator(".hits h2").inner_text() == MARKUP
            assert await tab.locator(".hits h2 a").get_attribute("href") == odd_url
            assert await tab.locator("cite").inner_text() == odd_url
            assert await tab.locator("mark").all_inner_texts() == ["apple"]
            assert await tab.locator("main :is(img, script, b, [onmouseover])").count() == 0

            await tab.get_by_role("link", name="Details").click()
            assert await tab.locator("h1").inner_text() == MARKUP
            assert MARKUP in await tab.locator("pre").inner_text()
            assert await tab.locator("#inlinks td").all_inner_texts() == [other.url(), MARKUP]
            assert await tab.locator("main :is(img, script, b, [onmouseover])").count() == 0

            await tab.get_by_role("link", name="Dashboard").click()
            assert await tab.locator("#urls").inner_text() == "15"
            await daemon.set_paused(True)
            await tab.locator("#state", has_text="paused").wait_for()
            assert await tab.locator(".plot polyline").count() == 4
            assert not await tab.get_by_text("does not answer").is_visible()
            assert complaints == []

        await tab.get_by_text("does not answer").wait_for()
        assert [url for url in requests if not url.startswith(home)] == []
