"""The control socket: HTTP and JSON, so `curl --unix-socket` works."""

import asyncio
import grp
import logging
import os
import socket
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

import msgspec
import uvloop
from aiohttp import web

from crawlerd.model.errors import CrawlerdError, UsageError, describe
from crawlerd.model.results import Row
from crawlerd.operations.base import UnknownOperation
from crawlerd.operations.table import GetStatus
from crawlerd.settings.schema import MIB
from crawlerd.store.directory import CrawlDirectory
from crawlerd.util.logs import printable_json

log = logging.getLogger(__name__)
MAX_REQUEST_BYTES = 32 * MIB
# Takes a path, its arguments, and whether the request may change anything.
Perform = Callable[[str, Row, bool], Coroutine[Any, Any, Any]]
T = TypeVar("T")
QuickStatus = Callable[[], Row | None]  # Safe on any thread. None if the daemon's loop must be asked.
Metrics = Callable[[], Coroutine[Any, Any, bytes]]  # In Prometheus's text format.


def group_id(name: str | None) -> int | None:
    try:
        return None if name is None else grp.getgrnam(name).gr_gid
    except KeyError:
        raise UsageError(f"control.group: there is no group named {name!r}") from None


def set_access(directory: CrawlDirectory, group: str | None) -> None:
    path = directory.path / "control.sock"
    gid = group_id(group)
    try:
        if gid is not None:
            os.chown(path, -1, gid)
        path.chmod(0o600 if gid is None else 0o660)
        directory.admit_group(gid)
    except FileNotFoundError:  # Someone has deleted the socket, which must not keep SIGHUP from reloading.
        return
    except PermissionError:
        raise UsageError(f"control.group: this user is not a member of {group!r}") from None


def metrics_response(text: bytes) -> web.Response:
    return web.Response(body=text, headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"})


async def _on(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, T]) -> T:
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))


@asynccontextmanager
async def control_socket(
    directory: CrawlDirectory,
    group: str | None,
    perform: Perform,
    metrics: Metrics,
    quick_status: QuickStatus,
) -> AsyncIterator[None]:
    """The caller holds the directory's lock, so any socket found there is stale.

    The socket is served by a loop on a thread of its own, because one turn of the crawl's loop can take a tenth of a
    second with a thousand requests in flight. Only `quick_status` runs there; the rest goes to the caller's loop.
    """
    path = directory.path / "control.sock"
    path.unlink(missing_ok=True)
    quiet = logging.Logger("control", logging.CRITICAL)  # A client's garbage is answered, not logged.
    app = web.Application(client_max_size=MAX_REQUEST_BYTES)
    app.router.add_route("*", "/{name:.*}", _Handler(perform, metrics, quick_status).handle)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.3, logger=quiet)
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
    own_loop = uvloop.new_event_loop()
    thread = threading.Thread(target=own_loop.run_forever, name="control", daemon=True)
    thread.start()
    try:
        await _on(own_loop, runner.setup())
        with directory.socket_address() as address:
            listener.bind(address)
        set_access(directory, group)  # Nobody can connect until the socket listens.
        directory.restore_ownership()
        await _on(own_loop, web.SockSite(runner, listener).start())
        yield
    finally:
        with suppress(OSError):
            path.unlink()
        await _on(own_loop, runner.cleanup())
        own_loop.call_soon_threadsafe(own_loop.stop)
        thread.join()
        own_loop.close()
        listener.close()


class _Handler:
    def __init__(self, perform: Perform, metrics: Metrics, quick_status: QuickStatus) -> None:
        self._perform = perform
        self._metrics = metrics
        self._quick_status = quick_status
        self._loop = asyncio.get_running_loop()

    async def handle(self, request: web.Request) -> web.Response:
        path = request.match_info["name"]
        try:
            if path == "metrics":
                return metrics_response(await _on(self._loop, self._metrics()))
            return json_response(await self._answer(path, request))
        except web.HTTPRequestEntityTooLarge:
            return json_response({"error": f"a request may hold {MAX_REQUEST_BYTES} bytes at most"}, 413)
        except UnknownOperation as error:
            return json_response({"error": str(error)}, 404)
        except UsageError as error:
            return json_response({"error": str(error)}, 400)
        except CrawlerdError as error:
            return json_response({"error": str(error)}, 409)
        except Exception as error:
            log.exception("%s failed", path)
            return json_response({"error": describe(error)}, 500)

    async def _answer(self, path: str, request: web.Request) -> Any:
        arguments = await _arguments(request)
        if path == GetStatus.path and (status := self._quick_status()):
            return status
        return await _on(self._loop, self._perform(path, arguments, request.method == "POST"))


def json_response(answer: object, status: int = 200) -> web.Response:
    return web.Response(
        body=printable_json(msgspec.json.encode(answer)) + b"\n",
        status=status,
        content_type="application/json",
    )


async def _arguments(request: web.Request) -> dict[str, Any]:
    try:
        body = await request.read()
        return dict(request.query) | msgspec.json.decode(body or b"{}", type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError, RecursionError, ConnectionError) as error:
        raise UsageError(f"the request's body must be a JSON object: {error}") from None
