"""Loopback servers that send exactly the bytes a test asks for, and log what they were asked."""

import asyncio
import inspect
import ipaddress
import threading
import time
from dataclasses import dataclass, field
from itertools import pairwise


@dataclass
class Reply:
    body: bytes | str = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    content_type: str | None = "text/html"
    delay_s: float = 0

    def encode(self):
        body = self.body.encode() if isinstance(self.body, str) else self.body
        headers = {"Content-Type": self.content_type, "Content-Length": len(body)} | self.headers
        lines = [
            f"{name}: {value}\r\n"
            for name, values in headers.items()
            for value in (values if isinstance(values, list) else [values])
            if value is not None
        ]
        return f"HTTP/1.1 {self.status} X\r\n{''.join(lines)}\r\n".encode("latin-1") + body


@dataclass
class Seen:
    """One request. A handler may write to `writer` itself and return None, which closes the connection."""

    path: str
    headers: dict
    started: float
    writer: asyncio.StreamWriter
    nth_on_connection: int
    ended: float = 0


def html(text="", links=(), title="", head=""):
    anchors = [(link, "link") if isinstance(link, str) else link for link in links]
    items = "".join(f'<li><a href="{href}">{anchor}</a>' for href, anchor in anchors)
    return f"<!doctype html><head><title>{title}</title>{head}</head><body><p>{text}</p><ul>{items}</ul>"


def redirect(location, status=301, **headers):
    return Reply(status=status, headers={"Location": location} | headers)


class Site:
    def __init__(self, address):
        self.address = address
        self.routes = {}
        self.fallback = Reply("missing", 404)
        self.log = []
        self.guesses = []  # The requests for a /sitemap.xml that the site lacks. They are not in `log`.
        self.origin = ""
        self.port = 0
        self.connections = set()

    def url(self, path="/"):
        return self.origin + path

    def add(self, path, *replies):
        """Each request takes the next reply or handler; the last one repeats."""
        self.routes[path] = list(replies)
        return self.url(path)

    def add_page(self, path, text=None, links=(), title="", head="", **reply):
        return self.add(
            path, Reply(html(f"page {self.url(path)}" if text is None else text, links, title, head), **reply)
        )

    def add_graph(self, graph):
        for name, targets in graph.items():
            self.add_page(
                f"/{name}", links=[(f"/{target}", f"to {target} from {name}") for target in targets]
            )

    def robots(self, text):
        self.add("/robots.txt", Reply(text, content_type="text/plain"))

    def paths(self):
        return [seen.path for seen in self.log if seen.path != "/robots.txt"]

    async def serve(self, reader, writer):
        self.connections.add(writer)
        try:
            for nth in range(1, 10**9):
                lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").split("\r\n")[:-2]
                headers = {name.lower(): value for name, value in (line.split(": ", 1) for line in lines[1:])}
                seen = Seen(lines[0].split()[1], headers, time.monotonic(), writer, nth)
                if seen.path == "/sitemap.xml" and seen.path not in self.routes:
                    self.guesses.append(seen)
                    replies = [Reply("missing", 404)]
                else:
                    self.log.append(seen)
                    replies = self.routes.get(seen.path, [self.fallback])
                reply = replies.pop(0) if len(replies) > 1 else replies[0]
                reply = reply(seen) if callable(reply) else reply
                reply = await reply if inspect.isawaitable(reply) else reply
                if reply and reply.delay_s:
                    await asyncio.sleep(reply.delay_s)
                seen.ended = time.monotonic()
                if reply is None:
                    return
                writer.write(reply.encode())
                await writer.drain()
        except (asyncio.IncompleteReadError, OSError, asyncio.CancelledError):
            return
        finally:
            self.connections.discard(writer)
            writer.close()


def gaps(*sites):
    """From the end of each request to the start of the next. Below 0, two overlapped."""
    log = sorted((seen for site in sites for seen in site.log + site.guesses), key=lambda seen: seen.started)
    return [after.started - (before.ended or before.started) for before, after in pairwise(log)]


def most_at_once(*sites):
    events = sorted(
        e
        for site in sites
        for s in site.log + site.guesses
        for e in ((s.started, 1), (s.ended or s.started, -1))
    )
    level = most = 0
    for _, step in events:
        level += step
        most = max(most, level)
    return most


class _NameServer(asyncio.DatagramProtocol):
    """Answers A and AAAA questions from a dict; any other name does not exist."""

    def __init__(self, names):
        self.names = names
        self.ttl_s = 0

    def connection_made(self, transport):
        self.transport = transport

    def datagram_received(self, data, peer):
        at, labels = 12, []
        while data[at]:
            labels.append(data[at + 1 : at + 1 + data[at]].decode().lower())
            at += 1 + data[at]
        kind = data[at + 1 : at + 3]
        known = self.names.get(".".join(labels)) or self.names.get(".".join(["*", *labels[1:]]))
        packed = ipaddress.ip_address(known).packed if known else b""
        fits = len(packed) == (4 if kind == b"\0\1" else 16)
        record = b"\xc0\x0c" + kind + b"\0\1" + self.ttl_s.to_bytes(4) + len(packed).to_bytes(2) + packed
        answer = record if fits else b""
        flags = b"\x81\x80" if known else b"\x81\x83"
        header = data[:2] + flags + b"\0\1" + int(fits).to_bytes(2) + bytes(4)
        self.transport.sendto(header + data[12 : at + 5] + answer, peer)


class Web:
    """Sites and a name server, on a thread of their own."""

    def __init__(self):
        self.names = {}
        self.loop = asyncio.new_event_loop()
        self._servers = {}
        self._count = 0
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()
        endpoint = self.loop.create_datagram_endpoint(lambda: _NameServer(self.names), ("127.0.0.1", 0))
        self._dns, self.dns_server = self.call(endpoint)
        self.nameserver = f"127.0.0.1:{self._dns.get_extra_info('sockname')[1]}"

    def call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result()

    def site(self, name=None, address=None, tls=None):
        """Each is on its own loopback address, so is a host of its own."""
        self._count += 1
        site = Site(address or f"127.0.{1 + self._count // 250}.{1 + self._count % 250}")
        self.start(site, tls)
        if name:
            self.names[name] = site.address
        host = name or (f"[{site.address}]" if ":" in site.address else site.address)
        site.origin = f"http{'s' if tls else ''}://{host}:{site.port}"
        return site

    def start(self, site, tls=None):
        server = self.call(asyncio.start_server(site.serve, site.address, site.port, ssl=tls, limit=1 << 20))
        self._servers[site] = server
        site.port = server.sockets[0].getsockname()[1]

    def stop(self, site):
        async def close():
            self._servers.pop(site).close()
            for writer in list(site.connections):
                writer.transport.abort()

        self.call(close())

    def close(self):
        async def finish():
            self._dns.close()
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

        for site in list(self._servers):
            self.stop(site)
        self.call(finish())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()


def chunked(body, size):
    pieces = [body[at : at + size] for at in range(0, len(body), size)]
    coded = b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in [*pieces, b""])
    return Reply(coded, headers={"Transfer-Encoding": "chunked", "Content-Length": None})


def chain_of(site, count, **reply):
    """Pages that all link to each other. Returns the first."""
    for n in range(count):
        site.add_page(f"/{n}", links=[f"/{m}" for m in range(count)], **reply)
    return site.url("/0")


def endless(content_type, piece, pause_s=0):
    """A handler whose body is `piece`, again and again."""

    async def send(seen):
        seen.writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: %s\r\n\r\n" % content_type)
        while True:
            seen.writer.write(piece)
            await seen.writer.drain()
            await asyncio.sleep(pause_s)

    return send
