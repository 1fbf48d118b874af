"""What a page's scripts can reach. Every target is a server of the test's own, in its own network namespace."""

import socket
import subprocess
from contextlib import ExitStack, suppress
from unittest.mock import patch

from crawlerd.features.render.page_loads import PageLoads
from tests.support.browsing import with_browser
from tests.support.rendering import data, script, shell
from tests.support.web import redirect

FORBIDDEN = "127.0.9.9"
WAYS_OUT = """
const tried = [];
const add = (tag, properties) => document.body.appendChild(Object.assign(document.createElement(tag), properties));
const code = text => URL.createObjectURL(new Blob([text], {type: "text/javascript"}));
for (const host of [FORBIDDEN, "forbidden.test"]) {
  const url = `http://${host}:8000/`, socket = `ws://${host}:8000/`;
  const inWorker = `fetch("${url}worker"); new WebSocket("${socket}"); new WebTransport("https://${host}:8000/");
    importScripts("${url}import");`;
  const ways = {
    fetch: () => fetch(url, {mode: "no-cors"}),
    keepalive: () => fetch(url, {mode: "no-cors", keepalive: true}),
    xhr: () => { const request = new XMLHttpRequest(); request.open("GET", url); request.send() },
    beacon: () => navigator.sendBeacon(url, "x"),
    events: () => new EventSource(url),
    script: () => add("script", {src: url}),
    module: () => import(url),
    style: () => add("style", {textContent: `@import "${url}"; body {background: url(${url})}`}),
    font: () => new FontFace("f", `url(${url})`).load(),
    image: () => add("img", {src: url}),
    video: () => add("video", {src: url, autoplay: true}),
    frame: () => add("iframe", {src: url}),
    inFrame: () => add("iframe", {srcdoc: `<script>fetch("${url}"); new WebSocket("${socket}")<\\/script>`}),
    object: () => add("object", {data: url}),
    worker: () => new Worker(code(inWorker)),
    sharedWorker: () => new SharedWorker(code(inWorker)),
    serviceWorker: () => ServiceWorkerContainer.prototype.register.call(navigator.serviceWorker, "/worker.js"),
    webSocket: () => new WebSocket(socket),
    webTransport: () => new WebTransport(`https://${host}:8000/`),
    webRtc: async () => {
      const turn = transport => ({urls: `turn:${host}:8000?transport=${transport}`, username: "a", credential: "b"});
      const peer = new RTCPeerConnection({iceServers: [{urls: `stun:${host}:8000`}, turn("udp"), turn("tcp")]});
      const other = new RTCPeerConnection();
      peer.createDataChannel("x");
      await peer.setLocalDescription();
      await other.setRemoteDescription(peer.localDescription);
      await other.setLocalDescription();
      await peer.setRemoteDescription(other.localDescription);
      for (const kind of [`udp 1 ${host} 8000 typ host`, `tcp 1 ${host} 8000 typ host tcptype passive`])
        await peer.addIceCandidate({candidate: `candidate:1 1 ${kind}`, sdpMid: "0"});
    },
    hints: () => ["prefetch", "preconnect", "dns-prefetch", "prerender", "modulepreload", "manifest", "icon"]
      .forEach(rel => add("link", {rel, href: url})),
    speculation: () => add("script", {type: "speculationrules",
      textContent: JSON.stringify({prefetch: [{urls: [url]}], prerender: [{urls: [url, "/guess"]}]})}),
    redirect: () => fetch("/bounce"),
    popup: () => open(url),
    ping: () => add("a", {href: "#here", ping: url}).click(),
    download: () => add("a", {href: url, download: "x"}).click(),
    form: () => add("form", {action: url}).submit(),
    ownForm: () => ["get", "post"].forEach(method => add("form", {action: "/change", method}).submit()),
    ownPost: () => ["POST", "PUT", "DELETE"].forEach(method => fetch("/change", {method})),
    ownBeacon: () => navigator.sendBeacon("/change", "x"),
    file: () => text(SECRET_FILE).then(leak => tried.push(leak)),
    fileScript: () => add("script", {src: SECRET_FILE}),
    leave: () => setTimeout(() => { location = url }, 1000),
  };
  for (const way of Object.values(ways)) {
    (async () => way())().catch(() => {});
    tried.push("");
  }
}
setTimeout(() => show(`tried${tried.length} ${tried.join("")} ${window.leaked}`), 2000);
"""


def has_heard(listener):
    with suppress(BlockingIOError):
        return listener.accept() if listener.type == socket.SOCK_STREAM else listener.recv(2000)
    return None


async def try_every_way_out(crawler, site, web, tmp_path):
    """The forbidden server is also the system's name server."""
    (tmp_path / "resolv.conf").write_text(f"nameserver {FORBIDDEN}\n")
    secret = tmp_path / "secret.js"
    secret.write_text("window.leaked = 'kumquat' // kumquat")
    web.names["forbidden.test"] = FORBIDDEN
    url = f"http://{FORBIDDEN}:8000/"
    headers = {
        "Link": f"<{url}>; rel=preconnect",
        "Content-Security-Policy-Report-Only": f"default-src 'none'; report-uri {url}",
    }
    code = f"const FORBIDDEN = '{FORBIDDEN}', SECRET_FILE = '{secret.as_uri()}';{WAYS_OUT}"
    site.add("/", shell(code, headers=headers))
    site.add("/bounce", redirect(url, 302))
    site.add("/worker.js", script(f"fetch('{url}'); new WebSocket('ws://{FORBIDDEN}:8000/')"))
    with ExitStack() as stack:
        subprocess.run(["mount", "--bind", tmp_path / "resolv.conf", "/etc/resolv.conf"], check=True)
        stack.callback(subprocess.run, ["umount", "/etc/resolv.conf"])
        listeners = [stack.enter_context(socket.create_server((FORBIDDEN, 8000)))]
        for port in (8000, 53):
            listeners.append(stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)))
            listeners[-1].bind((FORBIDDEN, port))
        noted = stack.enter_context(
            patch.object(PageLoads, "_note", autospec=True, side_effect=PageLoads._note)
        )
        await crawler.crawl(site.url())
        for listener in listeners:
            listener.setblocking(False)
        assert [has_heard(listener) for listener in listeners] == [None] * 3
    assert crawler.found("tried66") == [site.url()]
    assert crawler.found("kumquat") == []
    assert set(site.paths()) - {"/worker.js"} == {"/", "/bounce"}
    # A record keeps only its gravest problem, which here is the refused POST to the page's own site.
    assert any("not a public address" in call.args[1] for call in noted.call_args_list)
    assert "/change was not loaded" in crawler.record(site.url()).reason


@with_browser
async def test_the_switches_alone_keep_a_page_from_a_forbidden_server(
    crawler, site, web, tmp_path, monkeypatch
):
    """Not every machine lets the browser have a network namespace."""
    monkeypatch.setattr("crawlerd.features.render.browsers._own_network", list)
    await try_every_way_out(crawler, site, web, tmp_path)


@with_browser
async def test_a_page_cannot_reach_a_forbidden_server(crawler, site, web, tmp_path):
    await try_every_way_out(crawler, site, web, tmp_path)


@with_browser
async def test_loads_keep_to_robots_credentials_and_cors(crawler, web):
    own, stranger, other = web.site(), web.site(), web.site()
    own.robots("User-agent: *\nDisallow: /banned")
    own.add("/data", data("medlar"))
    own.add("/away", redirect(other.url("/open"), 302))
    own.add("/large", data("x" * 100_000))
    own.add("/worker.js", script("fetch('/data').then(r => r.text()).then(postMessage)"))
    other.add("/open", data("quince", headers={"Access-Control-Allow-Origin": "*"}))
    gather = "Promise.all(LOADS.map(load => load.catch(() => 'refused'))).then(all => show(all.join(' ')))"
    worker = "new Promise(done => new Worker('/worker.js').onmessage = event => done(event.data))"
    own_loads = f"[{worker}, ...['/away', '/banned', '/logout', '/large', '/excluded'].map(url => text(url))]"
    own.add("/", shell(gather.replace("LOADS", own_loads)))
    with_key = (
        f"text('{other.url('/open')}', {{headers: {{'X-Key': 'k', 'X-HTTP-Method-Override': 'DELETE'}}}})"
    )
    stranger.add("/", shell(gather.replace("LOADS", f"[text('{own.url('/data')}'), {with_key}]")))
    crawler.settings |= {
        "fetch.credentials": [{"origin": own.origin, "bearer": "secret"}],
        "fetch.allow_networks": [other.address],
        "fetch.max_bytes": 50_000,
        "scope.exclude": ["/excluded"],
        "render.concurrency": 1,
    }
    await crawler.crawl(own.url(), stranger.url())
    assert crawler.found('"medlar quince refused refused refused refused"') == [own.url()]
    assert crawler.found('"refused quince"') == [stranger.url()]
    assert not {"/banned", "/logout", "/excluded"} & set(own.paths())
    sent = {
        seen.headers.get("origin"): seen.headers.get("authorization")
        for seen in own.log
        if seen.path == "/data"
    }
    assert sent == {None: "Bearer secret", stranger.origin: None}
    names = {name for seen in other.log + stranger.log for name in seen.headers}
    assert "x-key" in names
    assert not names & {"authorization", "x-http-method-override"}
