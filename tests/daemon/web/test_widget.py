"""The search box in Chromium, against a server whose answers each test chooses. The guide's test uses the real one."""

import asyncio
import json
from contextlib import asynccontextmanager
from importlib.resources import files
from types import SimpleNamespace

from yarl import URL

from tests.support.browsing import MARKUP, browser_tab, with_browser
from tests.support.harness import eventually
from tests.support.web import Reply

WIDGET = (files("crawlerd.daemon.web") / "static" / "widget.js").read_text()
# The page takes letters as shortcuts, and gives every element styles that would ruin the box.
PAGE_SCRIPT = """
window.taken = [];
document.addEventListener("keydown", (event) => {
  if (event.target.localName !== "textarea" && "sf/".includes(event.key)) {
    taken.push(event.key);
    event.preventDefault();
  }
}, true);
"""
PAGE_STYLE = (
    "* { font-size: 5px; text-transform: uppercase } input, dialog { display: none } p { height: 200vh }"
)


def place(link, *headings, snippet="text", highlights=()):
    return {"link": link, "headings": headings, "snippet": snippet, "highlights": highlights}


def hit(title, best, *others):
    return {"url": best["link"].partition("#")[0], "title": title, "other_places": others, **best}


def answer(*hits, delay_s=0, **fields):
    body = json.dumps({"total": len(hits), "hits": hits, "page": 1, "pages": 1} | fields)
    return Reply(body, headers={"Access-Control-Allow-Origin": "*"}, delay_s=delay_s)


@asynccontextmanager
async def site_with_box(web, boxes="<crawlerd-search></crawlerd-search>", **options):
    """A page with a strict CSP, which loads the script twice. Put replies in `answers`, by query; the last repeats."""
    from playwright.async_api import expect

    site, server = web.site(), web.site()
    answers, asked, errors = {}, [], []

    def search(seen):
        asked.append(dict(URL(seen.path).query))
        replies = answers.get(asked[-1]["q"], [answer()])
        return replies.pop(0) if len(replies) > 1 else replies[0]

    server.fallback = search
    server.add("/under/widget.js", Reply(WIDGET, content_type="text/javascript; charset=utf-8"))
    site.add("/page.js", Reply(PAGE_SCRIPT, content_type="text/javascript"))
    site.add("/page.css", Reply(PAGE_STYLE, content_type="text/css"))
    site.add("/favicon.ico", Reply(status=204))
    policy = (
        f"default-src 'none'; script-src 'self' {server.origin}; connect-src {server.origin}; "
        "style-src 'self'; img-src 'self'; require-trusted-types-for 'script'"
    )
    tag = f'<script src="{server.url("/under/widget.js")}" defer></script>'
    page = (
        '<!doctype html><meta name=viewport content="width=device-width"><link rel=stylesheet href=/page.css>'
        f"<script src=/page.js></script>{tag}{tag}{boxes}<a href=/>Home</a><textarea></textarea>"
        "<p></p><h2 id=far>Far</h2><p></p>"
    )
    site.fallback = Reply(page, headers={"Content-Security-Policy": policy})
    async with browser_tab(**options) as tab:
        tab.on("console", lambda message: errors.append(message.text))
        tab.on("pageerror", lambda error: errors.append(str(error)))
        await tab.goto(site.url())
        yield SimpleNamespace(
            tab=tab,
            expect=expect,
            site=site,
            server=server,
            answers=answers,
            asked=asked,
            errors=errors,
            box=tab.get_by_role("combobox", name="Search").first,
            options=tab.get_by_role("option"),
            status=tab.get_by_role("status"),
            dialog=tab.get_by_role("dialog"),
        )


@with_browser
async def test_a_visitor_searches_by_keyboard(web):
    async with site_with_box(web) as t:
        expect, press = t.expect, t.tab.keyboard.press
        t.answers["fs/s"] = [
            answer(
                hit(
                    "Files",
                    place(t.site.url("/files#far"), "Files", "Disks", "Mounting"),
                    place(t.site.url("/#far")),
                ),
                hit("Other", place(t.site.url("/other"))),
            )
        ]
        await t.tab.locator("textarea").press_sequentially("/")
        await press("Control+k")
        await expect(t.tab.locator("textarea")).to_have_value("/")
        await expect(t.dialog).to_have_count(0)

        home = t.tab.get_by_role("link", name="Home")
        await home.press("/")
        await expect(t.box).to_have_attribute("aria-expanded", "false")
        await t.tab.keyboard.type("fs/s")
        await expect(t.tab.get_by_role("group", name="Files").get_by_role("option")).to_have_count(2)
        await expect(t.options.first).to_have_accessible_name("Disks › Mounting text")
        await expect(t.box).to_have_attribute("aria-expanded", "true")
        await expect(t.status).to_have_text("2 pages")
        assert await t.tab.evaluate("taken") == []

        chosen = t.tab.get_by_role("option", selected=True)
        for key, path in [("ArrowUp", "/other"), ("ArrowDown", "/files#far"), ("ArrowDown", "/#far")]:
            await press(key)
            await expect(chosen).to_have_attribute("href", t.site.url(path))
            await expect(t.box).to_have_attribute("aria-activedescendant", await chosen.get_attribute("id"))
        await press("Home")
        await expect(chosen).to_have_count(0)
        assert await t.box.evaluate("input => input.selectionStart") == 0

        for stop in (t.tab.get_by_role("button", name="Close"), t.box):
            await press("Tab")
            await expect(stop).to_be_focused()
        await press("Escape")
        await expect(home).to_be_focused()
        await expect(t.box).to_have_attribute("aria-expanded", "false")

        for key in ("Control+k", "ArrowDown", "ArrowDown", "Enter"):
            await press(key)
        await expect(t.dialog).to_have_count(0)
        await expect(t.tab.locator("#far")).to_be_in_viewport()
        assert t.site.paths().count("/") == 1

        # Enter waits for the results of what was typed, and does not open an earlier query's.
        t.answers["next"] = [answer(hit("Next", place(t.site.url("/next"))), delay_s=0.2)]
        await press("/")
        await t.tab.keyboard.type("next")
        await press("Enter")
        await t.tab.wait_for_url(t.site.url("/next"))
        assert t.errors == []


@with_browser
async def test_answers_are_shown_as_text_and_in_order(web):
    async with site_with_box(web) as t:
        expect, link = t.expect, t.site.url("/a")
        marked = place(link, MARKUP, snippet=f"😀😀 apple {MARKUP}", highlights=[(3, 8), (4, 6)])
        t.answers["aple"] = [
            answer(
                hit(MARKUP, marked, place("javascript:alert(1)")),
                hit("Local", place("file:///a")),
                corrected="apple",
                corrections={"aple": "apple"},
                notes=[MARKUP],
                pages=2,
            ),
            answer(hit("Second", place(link)), page=2, pages=2, corrections={"aple": "apple"}),
            answer(),
        ]
        await t.box.fill("aple")
        await expect(t.tab.locator("mark")).to_have_text(["apple"])
        await expect(t.status).to_contain_text(f"Showing results for “apple”.{MARKUP}")
        await expect(t.tab.locator("crawlerd-search :is(img, script)")).to_have_count(0)
        await expect(t.tab.locator("crawlerd-search a")).to_have_count(1)
        async with t.tab.context.expect_page():
            await t.options.first.click(button="middle")

        await t.tab.get_by_role("option", name="Show more").click()
        await expect(t.options).to_contain_text([MARKUP, "Second"])
        await t.tab.get_by_role("button", name="Search for “aple” instead").click()
        await expect(t.status).to_contain_text("No results for “aple”")
        assert [(each.get("page"), each.get("exact")) for each in t.asked] == [
            (None, None),
            ("2", None),
            (None, "1"),
        ]

        t.answers["old"] = [answer(hit("Old", place(link)), delay_s=0.8)]
        t.answers["new"] = [answer(hit("New", place(link)))]
        await t.box.fill("old")
        await eventually(lambda: t.asked[-1]["q"] == "old")
        await t.box.fill("new")
        await expect(t.options).to_contain_text(["New"])
        await asyncio.sleep(1)
        await expect(t.options).to_contain_text(["New"])
        assert t.errors == []


@with_browser
async def test_an_input_method_keeps_its_text_and_its_keys(web):
    async with site_with_box(web) as t:
        t.answers["に"] = t.answers["日本"] = [answer(hit("Japan", place(t.site.url("/japan"))))]
        browser = await t.tab.context.new_cdp_session(t.tab)
        await t.box.focus()
        for text in ("n", "に"):
            await browser.send(
                "Input.imeSetComposition", {"text": text, "selectionStart": 1, "selectionEnd": 1}
            )
        await t.expect(t.options).to_have_count(1)
        await t.box.dispatch_event("keydown", {"key": "Enter", "isComposing": True})
        await browser.send("Input.insertText", {"text": "日本"})
        await t.expect(t.box).to_have_value("日本")
        await eventually(lambda: t.asked[-1]["q"] == "日本")
        assert t.tab.url == t.site.url()


@with_browser
async def test_each_failure_is_told_and_overcome(web):
    async with site_with_box(web) as t:
        expect = t.expect
        found = answer(hit("Found", place(t.site.url("/a"))))
        t.answers["busy"] = [Reply("{}", 429, found.headers), found]
        await t.box.fill("busy")
        await expect(t.status).to_contain_text("busy")
        await expect(t.options).to_have_count(1)

        t.answers["away"] = [found]
        await t.tab.context.set_offline(True)
        await t.box.fill("away")
        await expect(t.status).to_contain_text("offline")
        await expect(t.options).to_have_count(0)
        await t.tab.context.set_offline(False)
        # With loopback as its only network, Chromium never says that it is online.
        await t.tab.evaluate("dispatchEvent(new Event('online'))")
        await expect(t.options).to_have_count(1)

        t.answers["cors"] = [Reply(found.body)]
        await t.box.fill("cors")
        await expect(t.status).to_contain_text("not set up for this site")
        assert f'Add "{t.site.origin}" to web.search_origins' in t.errors[-1]

        web.stop(t.server)
        await t.tab.evaluate("Object.defineProperty(navigator, 'onLine', {value: true})")
        await t.box.fill("away")
        await expect(t.status).to_contain_text("not available")
        web.start(t.server)
        await t.tab.get_by_role("button", name="Try again").click()
        await expect(t.options).to_have_count(1)


@with_browser
async def test_two_boxes_on_a_dark_phone(web):
    boxes = (
        '<crawlerd-search data-close="Zu"></crawlerd-search>'
        '<crawlerd-search host="example.org" path="/docs/"></crawlerd-search>'
    )
    size = {"width": 360, "height": 640}
    async with site_with_box(
        web, boxes, viewport=size, is_mobile=True, has_touch=True, color_scheme="dark"
    ) as t:
        await t.expect(t.box).to_have_css("font-size", "16px")
        await t.box.tap()
        panel = t.dialog.locator(".panel")
        assert await panel.bounding_box() == {"x": 0, "y": 0, **size}
        await t.expect(panel).to_have_css("background-color", "rgb(26, 32, 42)")
        await t.tab.evaluate("document.body.style.setProperty('--crawlerd-scheme', 'light')")
        await t.expect(panel).to_have_css("background-color", "rgb(255, 255, 255)")
        await t.tab.get_by_role("button", name="Zu").tap()

        await t.tab.get_by_role("combobox").last.fill("pump")
        await t.expect(t.status).to_contain_text("No results")
        assert t.asked == [
            {"q": "pump", "host": "example.org", "url": "/docs/", "fixed": "1", "places": "2", "counts": "0"}
        ]
        assert t.server.paths()[-1].startswith("/under/search.json?")

        await t.tab.locator("crawlerd-search").last.evaluate("box => box.hidden = true")
        await t.expect(t.tab.locator("dialog[open]")).to_have_count(0)
