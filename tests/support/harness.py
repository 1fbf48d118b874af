"""The real daemon, in this process or in its own."""

import asyncio
import json
import os
import subprocess
import sys
import time
from contextlib import asynccontextmanager
from importlib.util import find_spec
from pathlib import Path

import pytest

import crawlerd
from crawlerd.cli.commands.config import toml_value
from crawlerd.daemon.service import Daemon
from crawlerd.daemon.shards.coordinator import Coordinator
from crawlerd.daemon.shards.nodes import ThisProcess
from crawlerd.engine.mode import Mode
from crawlerd.operations.seeding import inject_sources
from crawlerd.store.lasting_settings import SettingsSource
from tests.support import forked

ROOT = Path(__file__).parents[2]
DATA = ROOT.parent / "shared" / "data"
DAY_S = 86_400
needs_ray = pytest.mark.skipif(
    find_spec("ray") is None and os.environ.get("CI") != "true", reason="it needs the extra `cluster`"
)


def data_file(name):
    if not (DATA / name).exists():
        data_is_expected = os.environ.get("CI") == "true" and DATA.exists()
        assert not data_is_expected, f"{name} is missing from ../shared/data"
        pytest.skip(f"{name} is not in ../shared/data")
    return DATA / name


def data_rows(name):
    return [json.loads(line) for line in data_file(name).read_bytes().splitlines()]


def wait_for(condition, timeout_s=30):
    give_up = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < give_up, "it never came true"
        time.sleep(0.02)
    return value


async def eventually(condition, timeout_s=30):
    return await asyncio.to_thread(wait_for, condition, timeout_s)


class Clock:
    def __init__(self):
        self.offset_s = 0.0

    def __call__(self):
        return time.time() + self.offset_s

    def advance(self, seconds):
        self.offset_s += seconds


class Crawler:
    """Its settings make the test's own name server the only one, so no name leaves the machine."""

    def __init__(self, directory, web):
        self.directory = directory
        self.clock = Clock()
        self.settings = {"fetch.delay_s": 0, "parse.workers": 1, "fetch.nameservers": [web.nameserver]}
        self.shards = 1  # Any number of them run in this process, without Ray.
        self.env = {}
        self.may_fork = True  # See forked.py.
        self.processes = []

    def overrides(self):
        return tuple(f"{key}={toml_value(value)}" for key, value in self.settings.items())

    def daemon(self, mode=Mode.SERVE, max_pages=None):
        """One that has not been started."""
        source = SettingsSource(self.directory, None, self.overrides())
        if self.shards > 1:
            return Coordinator(source, self.shards, ThisProcess, mode, max_pages, self.clock)
        return Daemon(source, mode, max_pages, self.clock)

    def _daemon(self, seeds, once, max_pages=None):
        daemon = self.daemon(Mode.CRAWL if once else Mode.SERVE, max_pages)
        file = self.directory.with_name("seeds.txt")
        file.write_text("\n".join(seeds))
        return daemon, daemon.run(
            (lambda: inject_sources([file], "keep", daemon.call, print)) if seeds else None
        )

    async def crawl(self, *seeds, max_pages=None):
        daemon, running = self._daemon(seeds, True, max_pages)
        await running
        return daemon.summary()

    async def recrawl(self, days=100):
        self.clock.advance(days * DAY_S)
        return await self.crawl()

    @asynccontextmanager
    async def running(self, *seeds, once=False):
        daemon, running = self._daemon(seeds, once)
        task = asyncio.create_task(running)
        try:
            await eventually(lambda: daemon.has_started or task.done())
            yield daemon
        finally:
            daemon.stop()
            await task

    def open(self):
        return crawlerd.open_crawl(self.directory)

    def status(self):
        with self.open() as crawl:
            return crawl.status()

    def scores(self):
        return {url: record.score for url, record in self.records().items()}

    def records(self):
        with self.open() as crawl:
            return dict(crawl.crawldb.items())

    def record(self, url):
        with self.open() as crawl:
            return crawl.crawldb.get(url)

    def statuses(self, site):
        return {
            url.removeprefix(site.origin): r.status
            for url, r in self.records().items()
            if url.startswith(site.origin)
        }

    def found(self, query, limit=1000):
        with self.open() as crawl:
            return [hit.url for hit in crawl.search(query, limit, exact=True)]

    def inlinks(self, url):
        with self.open() as crawl:
            return sorted(tuple(inlink) for inlink in crawl.linkdb.inlinks(url))

    def install_plugin(self, kind, name, source):
        """For processes started from now on. `source` defines `Plugin`."""
        site = self.directory.with_name("plugins")
        (site / f"{name}-1.dist-info").mkdir(parents=True)
        (site / f"{name}_plugin.py").write_text(source)
        (site / f"{name}-1.dist-info" / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
        (site / f"{name}-1.dist-info" / "entry_points.txt").write_text(
            f"[crawlerd.{kind}]\n{name} = {name}_plugin:Plugin"
        )
        self.env["PYTHONPATH"] = str(site)

    def _arguments(self, command, *arguments, plain=False):
        """With `plain`, the test settings are left out. That is for commands that make no request."""
        sets = [] if plain else [part for override in self.overrides() for part in ("--set", override)]
        return [command, "--dir", str(self.directory), *sets, *map(str, arguments)]

    def _environment(self):
        return {key: value for key, value in os.environ.items() if not key.startswith("CRAWLERD")} | self.env

    def start(self, *arguments, plain=False, **popen):
        """Starts a command in a process of its own."""
        line = [sys.executable, "-m", "crawlerd", *self._arguments(*arguments, plain=plain)]
        popen = {
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "stdin": subprocess.PIPE,
            "text": True,
        } | popen
        start = forked.popen if self.may_fork else subprocess.Popen
        self.processes.append(start(line, env=self._environment(), **popen))
        return self.processes[-1]

    def start_daemon(self, *arguments, **options):
        process = self.start("run", *arguments, **options)
        wait_for(lambda: (self.directory / "control.sock").exists() or process.poll() is not None)
        assert process.poll() is None, process.stderr.read()
        return process

    def cli(self, *arguments, status=0, input=None, plain=False, **popen):
        """Runs a command to its end, in a process of its own."""
        process = self.start(*arguments, plain=plain, **popen)
        stdout, stderr = process.communicate(input, timeout=100)
        done = subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in str(done.stderr)
        return done

    def json(self, *arguments, **options):
        return [json.loads(line) for line in self.cli(*arguments, "--json", **options).stdout.splitlines()]

    def close(self):
        for process in self.processes:
            with process:
                process.kill()
