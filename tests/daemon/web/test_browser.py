from tests.support.browsing import MARKUP, browser_tab, crawl_library, crawl_orchard, with_browser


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

            await tab.get_by_role("group", name="Host").get_by_role("link", name=other.address).click()
            await tab.get_by_text("1 result").wait_for()
            assert await tab.locator(".hits h2").inner_text() == MARKUP
            assert await tab.locator(".hits h2 a").get_attribute("href") == odd_url
            assert await tab.locator("cite").inner_text() == odd_url
            assert await tab.locator("mark").all_inner_texts() == ["apple"]
            assert await tab.locator("main :is(img, script, b, [onmouseover])").count() == 0

            await tab.get_by_role("link", name="Details").click()
            assert await tab.locator("h1").inner_text() == MARKUP
            assert MARKUP in await tab.locator("#text pre").inner_text()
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


@with_browser
async def test_completion_by_keyboard_and_pointer_and_a_phone_without_scripts(crawler, web):
    await crawl_library(crawler, web)
    async with browser_tab(viewport={"width": 360, "height": 640}) as tab, crawler.running() as daemon:
        complaints = []
        tab.on("console", lambda message: complaints.append(message.text))
        tab.on("pageerror", lambda error: complaints.append(error))
        await tab.goto(daemon.web.url + "?lang=en")
        box = tab.get_by_role("combobox", name="Query")
        options = tab.get_by_role("option")

        await box.fill("python publ")
        await tab.get_by_role("status").get_by_text("completions").wait_for()
        offered = await options.all_inner_texts()
        assert {"python publish", "python publisher"} <= set(offered)
        assert await box.get_attribute("aria-expanded") == "true"
        await box.press("ArrowUp")
        assert await box.input_value() == offered[-1]
        chosen = tab.get_by_role("option", selected=True)
        assert await box.get_attribute("aria-activedescendant") == await chosen.get_attribute("id")
        await box.press("Escape")
        assert (await box.input_value(), await options.count()) == ("python publ", 0)

        await box.press("ArrowDown")
        await options.first.wait_for()
        await box.press("ArrowDown")
        await box.press("Enter")
        await tab.wait_for_url(f"**/?q={offered[0].replace(' ', '+')}&lang=en")
        await box.fill("pack")
        await tab.get_by_role("option", name="package").click()
        await tab.wait_for_url("**/?q=package&lang=en")
        assert complaints == []

        plain = await tab.context.browser.new_page(java_script_enabled=False, viewport=tab.viewport_size)
        await plain.goto(daemon.web.url)
        await plain.get_by_role("textbox", name="Query").fill("תכנות")
        await plain.keyboard.press("Enter")
        await plain.get_by_text("1 result").wait_for()
        assert await plain.locator("#query:dir(rtl), .snippet:dir(rtl), cite:dir(ltr)").count() == 3
        await plain.get_by_text("How to search").click()
        assert await plain.evaluate("document.documentElement.scrollWidth") == 360
