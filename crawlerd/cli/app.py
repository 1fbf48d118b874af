"""The group of commands, and the options that every command takes."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Any

import click

from crawlerd.api.client import Client
from crawlerd.store.lasting_settings import SettingsSource, Unreadable
from crawlerd.util.logs import start_logging

# The shell completes file names for a parameter of this type. The command itself checks the path.
PATH = click.Path(readable=False)
_SHARED = [
    click.Option(
        ["--dir", "directory"],
        type=PATH,
        metavar="PATH",
        help="The crawl directory [default: $CRAWLERD_DIR, ./crawl].",
    ),
    click.Option(
        ["--config"],
        type=PATH,
        metavar="FILE",
        help="Settings [default: $CRAWLERD_CONFIG, the last one, PATH/crawlerd.toml].",
    ),
    click.Option(
        ["--set", "overrides"], multiple=True, metavar="KEY=VALUE", help="Change a setting; may be repeated."
    ),
    click.Option(["--json"], is_flag=True, help="Print one JSON object a line."),
]


@click.group(
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100, "show_default": True}
)
@click.version_option(package_name="crawlerd", message="%(package)s %(version)s", help="Show the version.")
def app() -> None:
    """Crawl, score and search sites with one daemon. Start with: crawlerd demo"""
    start_logging("info")


@dataclass(frozen=True)
class Options:
    source: SettingsSource
    json: bool
    directory_given: bool

    def client(self, may_create: bool = False) -> Client:
        if self.source.overrides or self.source.file:
            with suppress(Unreadable):
                self.source.load()  # A mistake in them is one whether or not a daemon answers.
        return Client(self.source, may_create)


def command(
    example: str, name: str | None = None, changes_crawl: bool = False, **settings: Any
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Register a command. Its first parameter gets the shared options.

    If the command `changes_crawl`, the crawl remembers the settings that it is given.
    """

    def register(function: Callable[..., None]) -> Callable[..., None]:
        @wraps(function)
        def invoke(
            directory: str | None, config: str | None, overrides: tuple[str, ...], json: bool, **own: Any
        ) -> None:
            directory = directory or os.environ.get("CRAWLERD_DIR")
            config = config or os.environ.get("CRAWLERD_CONFIG")
            file = Path(config).expanduser() if config else None
            source = SettingsSource(Path(directory or "crawl").expanduser(), file, overrides, changes_crawl)
            function(Options(source, json, bool(directory)), **own)

        # click would cut the summary to one line.
        summary = re.split(r"(?<=\.)\s", function.__doc__ or "")[0]
        add = app.command(
            name or function.__name__, short_help=summary, epilog=f"Example: {example}", **settings
        )
        add(invoke).params += _SHARED
        return function

    return register


def one_of(choices: type[StrEnum]) -> click.Choice[StrEnum]:
    return click.Choice(choices, case_sensitive=False)
