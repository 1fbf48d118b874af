"""Local files, within named folders only. A folder reads as a page of links."""

import asyncio
import html
import mimetypes
import os
import stat
from email.utils import formatdate
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

import aiofiles

from crawlerd.model.errors import UsageError
from crawlerd.plugins.loading import Context
from crawlerd.plugins.protocols.base import HEAD_BYTES, FetchError, Request, Response, Trouble

_PIECE_BYTES = 256 * 1024


class FileProtocol:
    """Reads local files in threads. For the event loop only."""

    schemes: tuple[str, ...] = ("file",)
    networked = False

    def __init__(self, context: Context) -> None:
        self._roots = [Path(root).resolve() for root in context.settings.fetch.file_roots]
        self._crawl = context.directory.resolve()
        if not self._roots:
            raise UsageError("fetch.file_roots: the file protocol needs the folders that it may read")

    async def fetch(self, request: Request) -> Response:
        try:
            path, found = await asyncio.to_thread(self._locate, request.url)
            if stat.S_ISDIR(found.st_mode):
                return await asyncio.to_thread(_listing, request.url, path)
            if not stat.S_ISREG(found.st_mode):
                return Response(403, {}, b"")
            return await _read(path, found, request)
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return Response(404, {}, b"")
        except PermissionError:
            return Response(403, {}, b"")
        except (OSError, RuntimeError) as error:
            raise FetchError(Trouble.BROKEN, f"cannot read it: {error}") from None

    def _locate(self, url: str) -> tuple[Path, os.stat_result]:
        path = Path(os.fsdecode(unquote_to_bytes(url.removeprefix("file://").partition("?")[0]))).resolve()
        root = next((root for root in self._roots if path.is_relative_to(root)), None)
        if root is None or not url.startswith("file:///") or path.is_relative_to(self._crawl):
            raise FetchError(
                Trouble.FORBIDDEN, "it is not within fetch.file_roots, or is part of the crawl itself"
            )
        if not path.exists() and not (root.is_dir() and any(root.iterdir())):  # A share that is not mounted.
            raise FetchError(Trouble.BROKEN, f"{root} is missing or empty")
        return path, path.stat()

    async def close(self) -> None:
        return


def _listing(url: str, path: Path) -> Response:
    real = path.as_uri().rstrip("/") + "/"
    # A folder has one URL, so symbolic links cannot loop.
    if unquote_to_bytes(url) != unquote_to_bytes(real):
        return Response(301, {"location": real}, b"")
    entries = [entry for entry in os.scandir(path) if not entry.name.startswith(".")]
    names = sorted(f"{entry.name}/" if entry.is_dir() else entry.name for entry in entries)
    links = "".join(f'<li><a href="./{quote(os.fsencode(name))}">{html.escape(name)}</a>' for name in names)
    body = f'<!doctype html><meta name="robots" content="noindex"><ul>{links}</ul>'.encode(errors="replace")
    return Response(200, {"content-type": "text/html; charset=utf-8"}, body)


async def _read(path: Path, found: os.stat_result, request: Request) -> Response:
    headers = {
        "etag": f'"{found.st_mtime_ns:x}-{found.st_size:x}"',
        "last-modified": formatdate(found.st_mtime, usegmt=True),
    }
    if request.headers.get("If-None-Match") == headers["etag"]:
        return Response(304, headers, b"")
    headers["content-type"] = mimetypes.guess_type(path.name)[0] or "application/octet-stream"
    async with aiofiles.open(path, "rb") as file:
        head = await file.read(4 * HEAD_BYTES)
        cut = request.unwanted(headers, head) if request.unwanted else None
        if found.st_size > request.max_bytes:
            cut = cut or f"larger than fetch.max_bytes ({request.max_bytes} bytes)"
        if cut:
            return Response(200, headers, head, cut=cut)
        download = request.download
        await download.write(head)
        while piece := await file.read(min(_PIECE_BYTES, max(0, request.max_bytes - download.size))):
            await download.write(piece)
        return Response(200, headers, await download.finish())
