"""Running a command in a process that is forked from one which has already imported the package.

Most of a short command's time goes into imports, and the tests run hundreds of commands.
"""

import multiprocessing
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        "pytest",  # Each child imports the parent's main module again.
        "crawlerd.cli.foreground",
        "crawlerd.cli.main",
        "crawlerd.daemon.shards.coordinator",
        "crawlerd.daemon.shards.offline",
        "crawlerd.search.indexing.embedded",
        "crawlerd.plugins.parsers.html.content",
        "crawlerd.plugins.parsers.html.fields",
        "crawlerd.plugins.parsers.html.metadata",
        "crawlerd.plugins.parsers.office.parser",
        "crawlerd.plugins.parsers.pdf",
        "crawlerd.plugins.protocols.http",
        "crawlerd.search.query.local",
        "crawlerd.search.query.pipeline",
        "crawlerd.maintenance.verify.run",
        "typer._adapters",
        __name__,
    ]
)


def _environment():
    return {key: value for key, value in os.environ.items() if not key.startswith("PYTEST")}


_ENVIRONMENT_AT_START = _environment()


def can_fork():
    """Libraries read the environment as they are imported, so a test that changes it needs a fresh process."""
    return _environment() == _ENVIRONMENT_AT_START


def run_forked(arguments, env, timeout_s):
    with TemporaryDirectory() as name:
        stdout = Path(name, "stdout")
        stderr = Path(name, "stderr")
        process = _FORKS.Process(target=_run, args=(arguments, env, [os.devnull, stdout, stderr]))
        process.start()
        try:
            process.join(timeout_s)
            if process.exitcode is None:
                raise subprocess.TimeoutExpired(arguments, timeout_s)
        finally:
            process.kill()
        return subprocess.CompletedProcess(
            arguments, process.exitcode, stdout.read_text(), stderr.read_text()
        )


def _run(arguments, env, files):
    from crawlerd.cli.main import main

    for number, file in enumerate(files):
        os.dup2(os.open(file, os.O_RDWR | os.O_CREAT | os.O_APPEND), number)
    sys.stdin = os.fdopen(0, closefd=False)
    sys.argv = ["crawlerd", *arguments]
    os.environ.clear()
    os.environ.update(env)
    main()
