"""The daemon's end of the browsers. Each has a process of its own and one page at a time, so it can fail alone."""

import asyncio
import logging
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cache
from importlib.metadata import version
from typing import Protocol

from crawlerd.features.render import wire
from crawlerd.settings.schema import MIB, Settings
from crawlerd.util.child import ChildProcess

log = logging.getLogger(__name__)
_START_TIMEOUT_S = 60.0
_START_AGAIN_S = 60.0
_SNAPSHOT_S = 3.0  # How long a page has to give its DOM, once its time is up.
_STEP_S = 0.1
_RESTS_FACTOR = 10  # With its waits for politeness, a page may take this many times `render.timeout_s`.
_IDLE_S = 60.0
_PAGES_IN_A_LIFE = 500  # Chromium grows a little with each page.


class RenderError(Exception):
    """A page could not be rendered. The message is the reason."""

    def __init__(self, reason: str, may_pass: bool = False) -> None:
        super().__init__(reason)
        self.may_pass = may_pass  # Whether another try might go better.


class Loads(Protocol):
    """What a browser needs of the page's visit."""

    @property
    def is_resting(self) -> bool:
        """Whether the page waits only for politeness, which does not count against its time."""

    async def load(self, wanted: wire.Load) -> wire.Resource | None:
        """None if the request is refused or fails. Raises RenderError if the page is past a limit."""

    def settled(self) -> None:
        """From now on, a limit only cuts the page short."""

    def ran_out_of_time(self) -> None: ...


@cache
def _own_network() -> list[str]:
    """What to put before a command to give it a network namespace with no interface. Empty if none can be made."""
    command = ["unshare", "--net"] if os.geteuid() == 0 else ["unshare", "--net", "--map-current-user"]
    with suppress(OSError):
        if subprocess.run([*command, "true"], capture_output=True).returncode == 0:
            return command
    log.info("the browser gets no network namespace here, so only its switches keep it off the network")
    return []


def _advice(reason: str) -> str:
    """systemd sets INVOCATION_ID for each service."""
    if "INVOCATION_ID" in os.environ and re.search("sandbox|namespace", reason, re.IGNORECASE):
        return " (under systemd, add the drop-in browser.conf)"
    return ""


class Browser:
    """Owns one process, all those below it, and their temporary folder. For the event loop only."""

    def __init__(self, settings: Settings, program: str) -> None:
        self.pages = 0
        self.origin = ""  # Of its last page.
        self.is_sound = False  # Whether it can take another page.
        self.used_at = time.monotonic()
        self._settings = settings
        self._program = program
        self._folder = ""
        self._process: ChildProcess | None = None
        self._writer: asyncio.StreamWriter | None = None

    async def start(self) -> None:
        """Raises RenderError."""
        prefix = await asyncio.to_thread(_own_network)
        try:
            self._process = self._spawn(prefix)
            self._reader, self._writer = await asyncio.open_unix_connection(sock=self._process.channel.socket)
            # The process gives up on its browser sooner than this, and can then quote the browser's log.
            async with asyncio.timeout(2 * _START_TIMEOUT_S):
                message = await wire.receive(self._reader)
        except OSError as error:  # A timeout is one too.
            message = wire.Failed(error.strerror or "its process does not answer")
        if not isinstance(message, wire.Ready):
            reason = message.reason if isinstance(message, wire.Failed) else await self._death()
            raise RenderError(f"{self._program} does not start: {reason}{_advice(reason)}")
        self.is_sound = True

    def _spawn(self, prefix: list[str]) -> ChildProcess:
        settings = self._settings
        self._folder = folder = tempfile.mkdtemp(prefix="crawlerd-")
        user_agent = f"{settings.agent.name}/{version('crawlerd')}"
        limits = _START_TIMEOUT_S, settings.fetch.max_bytes, settings.render.max_memory_bytes
        folders = dict.fromkeys(("TMPDIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"), folder)
        return ChildProcess(
            "crawlerd.features.render.worker",
            self._program,
            user_agent,
            *limits,
            variables=folders | {"CRAWLERD_BROWSER_FOLDER": folder},
            prefix=prefix,
            own_session=True,  # Ctrl-C is for the daemon, which then ends the browser.
        )

    async def render(self, page: wire.Open, loads: Loads) -> wire.Rendered:
        """Raises RenderError. After any error, the browser must be closed."""
        self.is_sound = False
        self.pages += 1
        self.origin = page.origin
        self._send(page)
        tasks: list[asyncio.Task[None]] = []

        async def answer(wanted: wire.Load) -> None:
            self._send(wire.Answer(wanted.id, await loads.load(wanted)))

        try:
            async with asyncio.TaskGroup() as group:
                tasks.append(group.create_task(self._keep_time(loads)))
                while isinstance(message := await wire.receive(self._reader), wire.Load | wire.Settled):
                    if isinstance(message, wire.Load):
                        tasks.append(group.create_task(answer(message)))
                    else:
                        loads.settled()
                for task in tasks:
                    task.cancel()
        except* RenderError as errors:
            raise errors.exceptions[0] from None
        if not isinstance(message, wire.Rendered):
            reason = message.reason if isinstance(message, wire.Failed) else await self._death()
            raise RenderError(reason, may_pass=not self._ran_out_of_memory())
        self.is_sound = True
        self.used_at = time.monotonic()
        return message

    async def _keep_time(self, loads: Loads) -> None:
        """Each step counts for its planned length only, so time in which the daemon was frozen does not count."""
        timeout_s = self._settings.render.timeout_s
        running_s = 0.0
        total_s = 0.0
        while running_s < timeout_s and total_s < _RESTS_FACTOR * timeout_s:
            await asyncio.sleep(_STEP_S)
            total_s += _STEP_S
            if not loads.is_resting:
                running_s += _STEP_S
        loads.ran_out_of_time()
        self._send(wire.Finish())
        await asyncio.sleep(_SNAPSHOT_S)
        raise RenderError(f"its scripts were still running after render.timeout_s ({timeout_s:g} s)")

    def _send(self, message: wire.Message) -> None:
        assert self._writer is not None
        wire.send(self._writer, message)

    async def wait_for_next_page(self) -> None:
        """Wait until the last page is cleared away, which must not take from the next page's time."""
        self.is_sound = False
        with suppress(TimeoutError):
            async with asyncio.timeout(_START_TIMEOUT_S):
                is_ready = isinstance(await wire.receive(self._reader), wire.Ready)
                self.is_sound = is_ready and not self._reader.at_eof()

    def _ran_out_of_memory(self) -> bool:
        return self._process is not None and self._process.exit_status == wire.OUT_OF_MEMORY

    async def _death(self) -> str:
        assert self._process is not None
        await asyncio.to_thread(self._process.wait, 2)
        if self._ran_out_of_memory():
            limit_mib = self._settings.render.max_memory_bytes / MIB
            return f"the browser needed more than render.max_memory_bytes ({limit_mib:g} MiB)"
        return "the browser died"

    async def close(self) -> None:
        self.is_sound = False
        try:
            await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, self._kill))
        finally:
            if self._writer is not None:
                self._writer.transport.abort()

    def _kill(self) -> None:
        import psutil  # It belongs to the extra.

        from crawlerd.features.render.processes import kill_below

        if self._process is not None and self._process.exit_status is None:
            with suppress(psutil.NoSuchProcess):
                root = psutil.Process(self._process.pid)
                root.suspend()  # It then starts nothing more, and still adopts orphans.
                kill_below(root)
            self._process.kill()
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)


@asynccontextmanager
async def _closed_unless_sound(browser: Browser) -> AsyncIterator[None]:
    try:
        yield
    finally:
        if not browser.is_sound:
            await browser.close()


class Browsers:
    """At most `render.concurrency` browsers. They start on demand, and end when idle. For the event loop only."""

    def __init__(self, settings: Settings, programs: list[str]) -> None:
        self._settings = settings
        self._programs = programs  # The one that has last started is first.
        self._turns = asyncio.Semaphore(settings.render.concurrency)
        self._idle: list[Browser] = []  # The one that was used last is last.
        self._start_error = ""
        self._start_again_at = 0.0

    @asynccontextmanager
    async def one(self, origin: str) -> AsyncIterator[Browser]:
        """Raises RenderError if none starts."""
        async with self._turns:
            browser = await self._take_idle(origin) or await self._start()
            try:
                yield browser
            finally:
                if browser.is_sound and browser.pages < _PAGES_IN_A_LIFE:
                    self._idle.append(browser)
                else:
                    await browser.close()

    async def _take_idle(self, origin: str) -> Browser | None:
        """A browser whose last page was of the same origin is preferred, since it can use its window again."""
        while self._idle:
            browser = next((each for each in self._idle if each.origin == origin), self._idle[-1])
            self._idle.remove(browser)
            async with _closed_unless_sound(browser):
                await browser.wait_for_next_page()
            if browser.is_sound:
                return browser
        return None

    async def _start(self) -> Browser:
        """Each program is tried in turn."""
        if time.monotonic() < self._start_again_at:
            raise RenderError(self._start_error)
        errors = []
        for program in self._programs:
            browser = Browser(self._settings, program)
            try:
                async with _closed_unless_sound(browser):
                    await browser.start()
            except RenderError as error:
                log.warning("%s", error)
                errors.append(str(error))
            else:
                self._programs = sorted(self._programs, key=lambda each: each != program)
                return browser
        self._start_error = "; ".join(errors)
        self._start_again_at = time.monotonic() + _START_AGAIN_S
        raise RenderError(self._start_error)

    async def close_idle(self, idle_s: float = _IDLE_S) -> None:
        while self._idle and time.monotonic() - self._idle[0].used_at >= idle_s:
            await self._idle.pop(0).close()
