"""Pages that misbehave, and the lives of the browser's processes."""

import threading
from pathlib import Path

import psutil

from crawlerd.settings.schema import MIB
from tests.support.browsing import with_browser
from tests.support.harness import wait_for
from tests.support.rendering import browser_processes, data, shell


@with_browser
async def test_a_page_that_never_ends_costs_that_page_alone(crawler, web):
    stuck, plain = web.site(), web.site()
    stuck.add("/", shell("while (true) { alert(1); confirm(2); open('/window') }"))
    plain.add_page("/", "orchard")
    crawler.settings["render.timeout_s"] = 2
    await crawler.crawl(stuck.url(), plain.url())
    assert "render.timeout_s" in crawler.record(stuck.url()).reason
    assert stuck.paths() == ["/"]
    assert crawler.found("orchard") == [plain.url()]
    (problem,) = crawler.json("report")[0]["problems"]
    assert (problem["kind"], problem["example"]) == ("not_rendered", stuck.url())
    assert not browser_processes()


@with_browser
async def test_each_limit_stops_a_page_with_its_reason(crawler, site):
    pages = {
        "/memory": "const kept = []; while (true) kept.push(new Uint8Array(1 << 24).fill(1))",
        "/requests": "for (let n = 0; n < 100; n++) fetch(`/small?${n}`)",
        "/bytes": "for (let n = 0; n < 10; n++) fetch('/large')",
        "/dom": "show('word '.repeat(500_000))",
        "/broken": "missing()",
        "/noisy": """alert(1); prompt(2); print(); open('/window'); onbeforeunload = () => 'stay';
            Object.assign(document.createElement('a'), {href: '/file', download: 'x'}).click(); show('damson')""",
    }
    for path, code in pages.items():
        site.add(path, shell(code))
    site.add("/large", data("x" * 500_000))
    crawler.settings |= {
        "render.timeout_s": 100,
        "render.max_memory_bytes": 800 * MIB,
        "render.max_requests": 20,
        "render.max_bytes": MIB,
        "fetch.max_bytes": MIB,
    }
    await crawler.crawl(*map(site.url, pages))
    assert "render.max_memory_bytes" in crawler.record(site.url("/memory")).reason
    assert "render.max_requests" in crawler.record(site.url("/requests")).reason
    assert "render.max_bytes" in crawler.record(site.url("/bytes")).reason
    assert "DOM is larger than fetch.max_bytes" in crawler.record(site.url("/dom")).reason
    assert "missing is not defined" in crawler.record(site.url("/broken")).reason
    assert crawler.found("damson") == [site.url("/noisy")]
    assert not {"/window", "/file"} & set(site.paths())


@with_browser
async def test_a_page_whose_browser_dies_is_tried_again(crawler, site):
    def kill_browser(seen):
        for process in browser_processes():
            if "--remote-debugging-pipe" in process.cmdline() and "--type=" not in " ".join(
                process.cmdline()
            ):
                process.kill()
        return data("medlar", delay_s=1)

    site.add("/", shell("text('/data').then(show)"))
    site.add("/data", kill_browser, data("damson"))
    await crawler.crawl(site.url())
    assert crawler.found("damson") == [site.url()]
    assert not browser_processes()


@with_browser
def test_nothing_is_left_of_a_busy_browser_when_the_daemon_is_killed(crawler, site):
    is_running = threading.Event()
    site.add("/", shell("text('/started').then(() => { while (true); })"))
    site.add("/started", lambda seen: is_running.set() or data(""))
    daemon = crawler.start("crawl", site.url())
    assert is_running.wait(90)
    (worker,) = [each for each in psutil.Process(daemon.pid).children() if each in browser_processes()]
    folder = Path(worker.environ()["TMPDIR"])
    assert folder.exists()
    assert Path(f"/proc/{worker.pid}/ns/net").readlink() != Path("/proc/self/ns/net").readlink()
    daemon.kill()
    wait_for(lambda: not browser_processes() and not folder.exists())


@with_browser
async def test_a_browser_that_does_not_start_is_named_in_the_report(crawler, site):
    crawler.settings["render.browser"] = "false"
    await crawler.crawl(site.add("/", shell()))
    (problem,) = crawler.json("report")[0]["problems"]
    assert problem["kind"] == "not_rendered"
    assert "false does not start" in problem["reason"]
