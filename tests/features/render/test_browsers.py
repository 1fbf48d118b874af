"""Pages that misbehave, and the lives of the browser's processes."""

import os
import shutil
import threading
from pathlib import Path

import psutil

from crawlerd.features.render import browsers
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
async def test_a_page_whose_tab_crashes_is_tried_again(crawler, site, caplog):
    def kill_tab(seen):
        for process in browser_processes():
            # A renderer may keep the command line of the process that it was forked from.
            if any(
                name.read_text() == "Compositor\n"
                for name in Path(f"/proc/{process.pid}/task").glob("*/comm")
            ):
                process.kill()
        return data("medlar", delay_s=1)

    caplog.set_level("INFO")
    site.add("/", shell("text('/data').then(show)"))
    site.add("/data", kill_tab, data("damson"))
    await crawler.crawl(site.url())
    assert crawler.found("damson") == [site.url()]
    assert "tab crashed" in caplog.text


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


def fake_browser(path, code):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{code}\n")
    path.chmod(0o755)


def break_system_browsers(folder, monkeypatch):
    """Each fails in its own way, and hides any real program of its name."""
    for name, code in {
        "chromium-headless-shell": "echo 'libnss3.so: cannot open shared object file' >&2; exit 127",
        "chromium-browser": "printf '[1:FATAL:host.cc(9)] No usable sandbox!\\n#0 0x55 frame\\n' >&2; exit 1",
        "google-chrome": "exit 3",
    }.items():
        fake_browser(folder / name, code)
    (folder / "chromium").symlink_to("chromium-headless-shell")
    (folder / "google-chrome-stable").symlink_to("google-chrome")
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    monkeypatch.delenv("INVOCATION_ID", raising=False)


@with_browser
async def test_each_browser_that_does_not_start_gives_its_own_error(
    crawler, site, tmp_path, monkeypatch, caplog
):
    break_system_browsers(tmp_path / "bin", monkeypatch)
    monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", str(tmp_path / "none"))
    await crawler.crawl(site.add("/", shell()))
    assert [message for message in caplog.messages if message.startswith(str(tmp_path))] == [
        f"{tmp_path}/bin/chromium-headless-shell does not start: libnss3.so: cannot open shared object file",
        f"{tmp_path}/bin/chromium-browser does not start: No usable sandbox!",
        f"{tmp_path}/bin/google-chrome does not start: it exited with status 3",
    ]
    (problem,) = crawler.json("report")[0]["problems"]
    assert problem["kind"] == "not_rendered"
    assert "libnss3.so" in problem["reason"]


@with_browser
async def test_a_browser_that_hangs_at_its_start_is_quoted(crawler, site, tmp_path, monkeypatch):
    long_line = "head -c 1000000 /dev/zero | tr '\\0' x; echo"
    fake_browser(tmp_path / "chromium", f"({long_line}; echo 1; echo 2; echo No keyring) >&2; sleep 100")
    monkeypatch.setattr(browsers, "_START_TIMEOUT_S", 4)
    crawler.settings["render.browser"] = str(tmp_path / "chromium")
    await crawler.crawl(site.add("/", shell()))
    assert "it is not ready after 4 s: 1 2 No keyring" in crawler.record(site.url()).reason
    assert not browser_processes()


@with_browser
async def test_a_named_browser_is_the_only_one_and_a_service_gets_advice(
    crawler, site, tmp_path, monkeypatch
):
    break_system_browsers(tmp_path / "bin", monkeypatch)
    monkeypatch.setenv("INVOCATION_ID", "0123")
    crawler.settings["render.browser"] = "chromium-browser"
    await crawler.crawl(site.add("/", shell()))
    reason = crawler.record(site.url()).reason
    assert "No usable sandbox! (under systemd, add the drop-in browser.conf)" in reason
    assert "libnss3.so" not in reason


@with_browser
async def test_playwrights_own_chromium_is_tried_after_the_others(crawler, site, tmp_path, monkeypatch):
    own = tmp_path / "cache/ms-playwright/chromium-1260/chrome-linux64/chrome"
    fake_browser(own, f'exec {shutil.which("chromium")} "$@"')
    break_system_browsers(tmp_path / "bin", monkeypatch)
    monkeypatch.delenv("PLAYWRIGHT_BROWSERS_PATH", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    await crawler.crawl(site.add("/", shell("show('damson')")))
    assert crawler.found("damson") == [site.url()]


TELL_AND_STORE = """
const store = () => {
  localStorage.left = sessionStorage.left = window.name = "quince";
  document.cookie = "left=quince; path=/; max-age=999";
};
(async () => {
  const bases = (await indexedDB.databases()).map(each => each.name);
  const found = [localStorage.left, sessionStorage.left, window.name, document.cookie, ...bases, ...await caches.keys()];
  show(`damson ${found.join(" ")} history${history.length} ${innerWidth}x${innerHeight}`);
  store();
  onpagehide = store;
  indexedDB.open("quince");
  caches.open("quince");
  history.pushState(0, "", location.href);
})();
"""


@with_browser
async def test_a_page_finds_nothing_that_an_earlier_page_has_left(crawler, web):
    site, other = web.site(), web.site()
    urls = []
    for each, path in [(site, "/1"), (site, "/2"), (site, "/3"), (other, "/1")]:
        urls.append(each.add(path, shell(TELL_AND_STORE)))
    crawler.settings |= {"dedup.mode": "off", "render.concurrency": 1}
    await crawler.crawl(*urls)
    assert crawler.found("quince") == []
    assert sorted(crawler.found("damson history2 1280x1600")) == sorted(urls)


@with_browser
async def test_a_page_that_hangs_as_it_is_left_costs_the_next_page_nothing(crawler, site):
    site.add("/", shell("show('<a href=/next>medlar</a>'); onpagehide = () => { while (true); }"))
    site.add("/next", shell("show('damson')"))
    crawler.settings["render.concurrency"] = 1
    await crawler.crawl(site.url())
    assert crawler.found("damson") == [site.url("/next")]
    assert site.paths().count("/next") == 1
