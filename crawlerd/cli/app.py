"""The typer application, and the options that every command takes."""

import inspect
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from crawlerd.api.client import Client
from crawlerd.store.lasting_settings import SettingsSource, Unreadable

app = typer.Typer(
    help="Crawl, score and search sites with one daemon. Start with: crawlerd demo",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

_SHARED = {
    "directory": Annotated[
        str | None,
        typer.Option("--dir", metavar="PATH", help="The crawl directory [default: $CRAWLERD_DIR, ./crawl]."),
    ],
    "config": Annotated[
        str | None,
        typer.Option(
            "--config",
            metavar="FILE",
            help="Settings [default: $CRAWLERD_CONFIG, the last one, PATH/crawlerd.toml].",
        ),
    ],
    "overrides": Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a setting; may be repeated."),
    ],
    "json": Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")],
}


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
        def invoke(
            directory: str | None, config: str | None, overrides: list[str] | None, json: bool, **own: Any
        ) -> None:
            directory = directory or os.environ.get("CRAWLERD_DIR")
            config = config or os.environ.get("CRAWLERD_CONFIG")
            file = Path(config).expanduser() if config else None
            source = SettingsSource(
                Path(directory or "crawl").expanduser(), file, tuple(overrides or ()), changes_crawl
            )
            function(Options(source, json, bool(directory)), **own)

        shared = [
            inspect.Parameter(
                key, inspect.Parameter.KEYWORD_ONLY, default=False if key == "json" else None, annotation=kind
            )
            for key, kind in _SHARED.items()
        ]
        parameters = list(inspect.signature(function).parameters.values())[1:] + shared
        invoke.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        invoke.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        register = app.command(
            name or function.__name__, help=function.__doc__, epilog=f"Example: {example}", **settings
        )
        register(invoke)
        return function

    return register
