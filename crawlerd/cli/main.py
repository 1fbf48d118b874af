"""The entry point. A mistake or a failure is one line and an exit status, never a traceback."""

import gc
import io
import os
import sys
import threading

import click

from crawlerd.cli.app import app
from crawlerd.cli.commands import (  # noqa: F401  Importing a module registers its commands.
    admin,
    config,
    control,
    crawl,
    explain,
    export,
    from_nutch,
    history,
    hosts,
    importing,
    init,
    mcp,
    read,
    seeds,
)
from crawlerd.cli.output import remark
from crawlerd.model.errors import CrawlerdError

_EXIT_WAIT_S = 0.5


def main() -> None:
    gc.set_threshold(50_000)  # A command's imports make many objects, none of which is garbage.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = _run()
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        status = 0
    # All is on disk and printed. Python would now wait for any thread that is blocked on standard input or on
    # a dead index server, so the exit gets a deadline.
    deadline = threading.Timer(_EXIT_WAIT_S, os._exit, [status])
    deadline.daemon = True
    deadline.start()
    gc.freeze()  # The exit then need not search every module for garbage.
    sys.exit(status)


def _run() -> int:
    arguments = [
        argument.encode(errors="surrogateescape").decode(errors="replace") for argument in sys.argv[1:]
    ]
    try:
        if "_CRAWLERD_COMPLETE" in os.environ:
            app.main(prog_name="crawlerd")
        with app.make_context("crawlerd", arguments or ["--help"]) as context:
            app.invoke(context)
    except click.exceptions.Exit as done:
        return done.exit_code
    except (KeyboardInterrupt, click.Abort):
        return 130
    except BrokenPipeError:
        raise
    except Exception as error:
        message, status = _explain(error)
        remark(f"crawlerd: {message}")
        return status
    return 0


def _explain(error: Exception) -> tuple[str, int]:
    """The message and the exit status. A bug is raised again, because its report needs the traceback."""
    if isinstance(error, CrawlerdError):
        return str(error), error.exit_status
    if isinstance(error, click.ClickException):
        where = getattr(getattr(error, "ctx", None), "command_path", "crawlerd")
        return f"{' '.join(error.format_message().split())} (see `{where} --help`)", 2
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else str(error.strerror or error), 1
    from crawlerd.store.level import LevelError, message

    if isinstance(error, LevelError):
        return f"LevelDB failed ({message(error)}); `crawlerd verify` tells what to do", 1
    raise error
