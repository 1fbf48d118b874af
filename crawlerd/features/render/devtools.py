"""Chromium's process, and the DevTools protocol over its pipe.

Each message is JSON, and ends with a zero byte. A reply has the id of its command, and an event has none.
"""

import asyncio
import itertools
import json
import re
import sys
from asyncio.subprocess import PIPE, Process
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

# Chromium reads commands from descriptor 3, and writes to descriptor 4.
_WITH_PIPE = 'exec "$@" --remote-debugging-pipe 3<&0 4>&1 </dev/null >/dev/null'
_LOG_LINES = 200
_SHOWN_LINES = 3
_EXIT_S = 2.0

Fields = dict[str, Any]


class DevToolsError(Exception):
    """Chromium has refused a command, or has gone."""


class Chromium:
    """Owns the pipe. For the event loop only."""

    def __init__(self, process: Process) -> None:
        # By session and event. The browser's own session has the id "".
        self.listeners: dict[str, dict[str, Callable[[Fields], object]]] = {}
        self._process = process
        self._ids = itertools.count(1)
        self._replies: dict[int, asyncio.Future[Fields]] = {}
        self._log: deque[str] = deque(maxlen=_LOG_LINES)
        self._logging = asyncio.create_task(self._read_log())
        self.connection = asyncio.create_task(self._read_messages())  # Done once the browser has gone.

    @classmethod
    async def start(cls, *command: str) -> "Chromium":
        """A message may be of any size, since the limit on the browser's memory covers this process too."""
        process = await asyncio.create_subprocess_exec(
            "/bin/sh",
            "-c",
            _WITH_PIPE,
            "sh",
            *command,
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            limit=sys.maxsize,
        )
        return cls(process)

    async def send(self, method: str, params: Fields | None = None, session_id: str = "") -> Fields:
        """The command's result. Raises DevToolsError."""
        assert self._process.stdin is not None
        number = next(self._ids)
        command = {"id": number, "method": method, "params": params or {}, "sessionId": session_id}
        self._process.stdin.write(json.dumps(command).encode() + b"\0")
        reply = self._replies[number] = asyncio.get_running_loop().create_future()
        try:
            await asyncio.wait([reply, self.connection], return_when=asyncio.FIRST_COMPLETED)
        finally:
            del self._replies[number]
        if not reply.done():
            raise DevToolsError("it has gone")
        if error := reply.result().get("error"):
            raise DevToolsError(f"{method}: {error['message']}")
        result: Fields = reply.result()["result"]
        return result

    async def _read_messages(self) -> None:
        assert self._process.stdout is not None
        with suppress(asyncio.IncompleteReadError):
            while data := await self._process.stdout.readuntil(b"\0"):
                message = json.loads(data[:-1].decode(errors="replace"))
                listeners = self.listeners.get(message.get("sessionId", ""), {})
                if reply := self._replies.get(message.get("id")):
                    reply.set_result(message)
                elif listener := listeners.get(message.get("method")):
                    listener(message["params"])

    async def _read_log(self) -> None:
        assert self._process.stderr is not None
        async for line in self._process.stderr:
            if words := line.decode(errors="replace").strip():
                self._log.append(words)

    async def why_exited(self) -> str:
        """Empty if the browser has not exited."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_EXIT_S):
                await self._process.wait()
                await self._logging
        if self._process.returncode is None:
            return ""
        return self.last_words() or f"it exited with status {self._process.returncode}"

    def last_words(self) -> str:
        """The end of the browser's log, or the line that Chromium has marked as FATAL."""
        lines = list(dict.fromkeys(self._log))
        causes = [line for line in lines if "FATAL" in line][:1] or lines[-_SHOWN_LINES:]
        return " ".join(re.sub(r"^\[\S+\] ", "", line) for line in causes)
