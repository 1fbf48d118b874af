"""What a reader gets by scrolling, by opening sections and by waiting, and what a page may POST."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from crawlerd.model.records import Status
from tests.support.browsing import with_browser
from tests.support.rendering import data, shell

ROWS = """
let batch = 0, isLoading = false;
const more = async () => {
  if (isLoading || batch === LAST) return;
  isLoading = true;
  app.insertAdjacentHTML("beforeend", `<p style="height: 2000px">${await text(`/rows?${++batch}`)}</p>`);
  isLoading = false;
};
more();
"""
AT_THE_END = (
    "addEventListener('scroll', () => innerHeight + scrollY > document.body.scrollHeight - 50 && more());"
)
WHEN_SEEN = """
const whenSeen = (element, action) =>
  new IntersectionObserver(entries => entries.at(-1).isIntersecting && action()).observe(element);
"""
SENTINEL = "whenSeen(document.body.appendChild(document.createElement('hr')), more);"
IN_A_BOX = "app.style = 'height: 500px; overflow: auto'; app.onscroll = () => setTimeout(more, 200);"
IN_THE_MIDDLE = """
show("<p style='height: 5000px'>top<p id=lazy>Loading<p style='height: 5000px'>");
whenSeen(lazy, () => lazy.innerText = "a medlar in the middle");
"""
REUSED_ROWS = """
const draw = () => app.innerHTML = [...Array(30).keys()].map(n => `<p>entry${scrollY ? n + 1000 : n} of the list`).join("");
app.style.height = "9000px";
addEventListener("scroll", draw);
draw();
"""
SECTIONS = """
show("<button id=one aria-expanded=false>More</button><details id=two><summary>Yet more</summary></details>" +
  "<nav><button id=menu aria-expanded=false>Menu</button></nav><button id=buy>Buy</button>");
one.onclick = () => { location.hash = "/one"; one.after("a loquat") };
two.ontoggle = () => two.append("a persimmon");
menu.onclick = buy.onclick = () => fetch("/clicked");
"""
CLOSED_ROOT = """
show("<x-card id=card><b slot=name>rowan</b>berries</x-card>");
card.attachShadow({mode: "closed"}).innerHTML = "<p><slot></slot></p><p>of the <slot name=name></slot></p>";
"""
SERVICE_WORKER = """
navigator.serviceWorker.register("/sw.js").then(registration => registration.addEventListener("updatefound", show))
  .then(() => navigator.serviceWorker.ready).then(() => show("sloe"));
"""


def rows(seen):
    return data(f"batch{seen.path.partition('?')[2]} has a good many words, as a row of a feed would have")


@with_browser
async def test_a_page_gives_all_that_a_reader_would_see(crawler, site):
    feed = ROWS.replace("LAST", "4") + WHEN_SEEN
    pages = {
        "/end": (feed + AT_THE_END, "batch1 batch4"),
        "/sentinel": (feed + SENTINEL, "batch1 batch4"),
        "/box": (feed + IN_A_BOX, "batch1 batch4"),
        "/middle": (WHEN_SEEN + IN_THE_MIDDLE, "medlar"),
        "/reused": (REUSED_ROWS, "entry0"),
        "/sections": (SECTIONS, "loquat persimmon"),
        "/closed": (CLOSED_ROOT, '"berries of the rowan"'),
        "/worker": (SERVICE_WORKER, "sloe"),
    }
    site.robots("")
    site.fallback = rows
    crawler.settings |= {"dedup.mode": "off", "fetch.sitemaps": False}
    await crawler.crawl(*(site.add(path, shell(code)) for path, (code, _) in pages.items()))
    assert [path for path, (_, query) in pages.items() if site.url(path) not in crawler.found(query)] == []
    assert "/clicked" not in site.paths()


@with_browser
async def test_an_endless_page_is_stored_as_far_as_the_limits_let_it_grow(crawler, site):
    site.robots("")
    site.fallback = rows
    site.add("/requests", shell(ROWS.replace("LAST", "-1") + AT_THE_END))
    endless = "const more = () => app.innerHTML += `<p style='height: 2000px'>row${app.children.length}`;"
    site.add("/time", shell(f"show(''); app.style.minHeight = '2000px'; {endless} {AT_THE_END}"))
    crawler.settings |= {"render.max_requests": 5, "render.timeout_s": 5, "fetch.sitemaps": False}
    await crawler.crawl(site.url("/requests"), site.url("/time"))
    assert crawler.statuses(site) == {"/requests": Status.FETCHED, "/time": Status.FETCHED}
    assert crawler.found("batch5") == [site.url("/requests")]
    assert "/rows?6" not in site.paths()
    assert crawler.found("row2") == [site.url("/time")]
    assert "render.timeout_s" in crawler.record(site.url("/time")).reason


@with_browser
async def test_a_page_posts_only_where_it_is_allowed_and_only_to_its_own_origin(crawler, web):
    other = web.site()
    posts = f"""
    const post = (url, method = "POST") =>
      text(url, {{method, body: '{{"fruit": "açaí"}}', headers: {{"content-type": "application/json"}}}}).catch(() => "refused");
    Promise.all([post("/echo"), post("/banned"), post("/away"), post("{other.url()}"), post("/echo", "PUT")])
      .then(all => show(all.join(" ")));
    """
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            is_robots = self.path == "/robots.txt"
            self.answer(
                200, ("User-agent: *\nDisallow: /banned" if is_robots else shell(posts).body).encode()
            )

        def do_POST(self):
            received.append((self.command, self.path, self.headers["content-type"]))
            body = self.rfile.read(int(self.headers["content-length"]))
            self.answer(307 if self.path == "/away" else 200, body)

        def do_PUT(self):
            self.do_POST()

        def answer(self, status, body):
            self.send_response(status)
            self.send_header("Location", other.url())
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        origin = f"http://127.0.0.1:{server.server_port}"
        crawler.settings |= {
            "sites": [{"url": f"{origin}/allowed", "allow_post": True}],
            "fetch.allow_networks": [other.address],
            "fetch.sitemaps": False,
        }
        await crawler.crawl(f"{origin}/allowed", f"{origin}/plain")
        server.shutdown()
    assert crawler.found('"açaí refused refused refused refused"') == [f"{origin}/allowed"]
    assert sorted(received) == [("POST", "/away", "application/json"), ("POST", "/echo", "application/json")]
    assert other.paths() == []
