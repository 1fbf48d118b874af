"""The messages between the daemon and a browser's process."""

import asyncio

import msgspec
from msgspec import Struct

from crawlerd.plugins.protocols.base import Rendering
from crawlerd.util.child import framed, read_frame

OUT_OF_MEMORY = 76  # The exit status of a process whose browser has passed its limit.


class Resource(Struct):
    """A response for the browser. Its body has no content coding."""

    status: int
    headers: dict[str, str]
    body: bytes


class Open(Struct, tag=True):
    """To the browser: render this page."""

    url: str
    origin: str
    document: Resource


class Answer(Struct, tag=True):
    """To the browser: the result of a `Load`."""

    id: str
    resource: Resource | None  # None if it was refused, or has failed.


class Finish(Struct, tag=True):
    """To the browser: time is up, so give the page as it is."""


class Ready(Struct, tag=True):
    """From the browser: it has started, or has cleared away its last page."""


class Load(Struct, tag=True):
    """From the browser: the page makes a request."""

    id: str
    url: str
    headers: dict[str, str]
    is_static: bool  # It is a script or a style sheet.
    method: str = "GET"
    body: bytes | None = None  # Of a POST. None if the browser does not give it, or it is too large.


class Settled(Struct, tag=True):
    """From the browser: the page is whole as it opens. What it loads from now on, it loads for being scrolled or opened."""


class Rendered(Struct, tag=True):
    """From the browser: the page is done."""

    rendering: Rendering
    script_error: str = ""  # The first exception that the page did not catch.


class Failed(Struct, tag=True):
    """From the browser: it cannot start, or cannot give the page."""

    reason: str


Message = Open | Answer | Finish | Ready | Load | Settled | Rendered | Failed
_decode = msgspec.msgpack.Decoder(Message).decode


def send(writer: asyncio.StreamWriter, message: Message) -> None:
    if not writer.is_closing():
        writer.write(framed(message))


async def receive(reader: asyncio.StreamReader) -> Message | None:
    """None once the other side has gone."""
    try:
        message: Message = _decode(await read_frame(reader))
    except (EOFError, ConnectionError):
        return None
    return message
