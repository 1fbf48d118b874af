"""What a protocol plugin is given, and what it gives back."""

import re
import typing
from collections.abc import Callable, Iterable, Mapping
from enum import Enum, auto

from msgspec import Struct, field

from crawlerd.model.reasons import Reason
from crawlerd.plugins.protocols.cookies import CookieJar
from crawlerd.plugins.protocols.download import Download

WEB_SCHEMES = ("http", "https")
HEAD_BYTES = 1024  # Enough of a body to tell its type.
_SINGLE_HEADERS = frozenset({"location", "etag", "last-modified", "retry-after"})
_LIST_ITEM = re.compile(r'(?:[^,"]|"[^"]*"?)+')
_MEDIA_TYPE = re.compile(r"\s*([-\w.+*]+/[-\w.+*]+)\s*(?:;|\Z)")
_CHARSET = re.compile(r";\s*charset=[^;]+", re.I)
_MAX_CONTENT_TYPE_CHARS = 500


class Request(Struct):
    """What a protocol is to fetch, and within which limits."""

    url: str
    addresses: tuple[str, ...]  # Resolved and allowed by the address policy. Dial no other.
    max_bytes: int
    headers: dict[str, str] = {}
    # Given the headers and the first HEAD_BYTES of a successful body: why not to read on, if so.
    unwanted: Callable[[Mapping[str, str], bytes], str | None] | None = None
    # Write the body through this, so that a large one goes to disk. A protocol may also keep it in memory.
    download: Download = field(default_factory=Download)
    last_for_now: bool = False  # The connection will not be wanted again soon.
    anonymous: bool = False  # Send no credentials and no cookies, and keep no cookies.
    method: str = "GET"
    body: bytes | None = None
    cookies: CookieJar | None = None  # The cookies of a visit or a session. Send them, and add new ones.


class Rendering(Struct, gc=False):
    """What a browser made of a response."""

    dom: bytes  # As HTML in UTF-8.
    url: str  # The page's address in the end. Scripts can change it without leaving the page.
    has_routes: bool = False  # The page's scripts watch the fragment of its address.
    location: str = ""  # Where the scripts tried to take the browser, if anywhere.
    note: str = ""  # What the page could not load, and why.
    missing_url: str = ""  # The page's own data, if the server has none. This is not stored.
    loaded: list[str] = []  # With `fetch.assets`: the URLs that the page loaded.
    cause: Reason = Reason.OTHER  # Of the problem in `note`.
    # If a request to the page's own site has failed: the small answers that did come. This is not stored.
    partial_data: list[bytes] | None = None


class Response(Struct, gc=False):
    """An answer in HTTP's terms, whatever the protocol."""

    status: int
    headers: dict[str, str]  # Names in lower case, values as Latin-1.
    body: bytes  # As sent, with any content coding: the result of `Download.finish`.
    head: bytes = b""  # The status line and headers as they are to be archived; made up if empty.
    address: str = ""
    cut: str = ""  # Why the body is not whole, if it is not.
    latency_s: float = 0.0  # Until the headers came. That says more of a server's load than the whole time.
    rendering: Rendering | None = None  # Protocols leave this alone. It is parsed in place of the body.

    @property
    def memory_bytes(self) -> int:
        """The headers are held twice: as they were sent, and parsed."""
        dom_bytes = 0 if self.rendering is None else len(self.rendering.dom)
        return len(self.body) + 2 * len(self.head) + dom_bytes

    def add_header(self, name: str, value: str) -> None:
        if name in self.headers and name not in _SINGLE_HEADERS:
            # Each X-Robots-Tag may name its own agent, so each keeps a line of its own.
            separator = "\n" if name == "x-robots-tag" else ", "
            value = self.headers[name] + separator + value
        if name == "content-type" and "," in value:
            value = _one_content_type(value)
        self.headers[name] = value


def _one_content_type(listed: str) -> str:
    """The last valid type counts, and keeps the charset of an equal one before it, as in the Fetch standard."""
    chosen = essence = charset = ""
    for item in _LIST_ITEM.findall(listed[-_MAX_CONTENT_TYPE_CHARS:]):
        found = _MEDIA_TYPE.match(item)
        if not found or found[1] == "*/*":
            continue
        if found[1].lower() != essence:
            essence = found[1].lower()
            charset = ""
        chosen = item.strip()
        if own := _CHARSET.search(chosen):
            charset = own[0]
        else:
            chosen += charset
    return chosen or listed[:_MAX_CONTENT_TYPE_CHARS]


def archived_response(status: int, status_line: bytes, headers: Iterable[tuple[bytes, bytes]]) -> Response:
    """A response with no body yet, whose head is fit to be stored."""
    response = Response(status, {}, b"")
    lines = [status_line]
    for raw_name, raw_value in headers:
        name = raw_name.decode("latin-1").lower()
        if name == "set-cookie":  # A session cookie is a credential.
            raw_value = b"(withheld)"
        elif name == "transfer-encoding":  # The chunks are already joined.
            raw_name = b"X-Crawler-" + raw_name
        lines.append(raw_name + b": " + raw_value)
        response.add_header(name, raw_value.decode("latin-1"))
    response.head = b"\r\n".join(lines) + b"\r\n\r\n"
    return response


class Trouble(Enum):
    """Why a request gave no response."""

    FORBIDDEN = auto()  # By the address policy.
    MISCONFIGURED = auto()  # No such name, or a bad certificate: a quick retry will not help.
    UNREACHABLE = auto()  # Refused, or no answer in time.
    HUNG_UP = auto()  # Closed before answering, as a kept-alive connection may be.
    BROKEN = auto()  # The answer began, but was malformed, cut or too slow.


class FetchError(Exception):
    def __init__(self, trouble: Trouble, reason: str) -> None:
        super().__init__(reason)
        self.trouble = trouble


class Protocol(typing.Protocol):
    """Fetches the URLs of some schemes, on the event loop.

    A protocol is made before the loop runs, so it opens its connections on first use.
    """

    schemes: tuple[str, ...]
    networked: bool  # If so, robots.txt, name resolution and the address policy apply.

    async def fetch(self, request: Request) -> Response:
        """Make exactly one request, within `fetch.timeout_s`. Raises FetchError."""

    async def close(self) -> None: ...
