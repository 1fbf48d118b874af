"""Commands that show how crawlerd is set up: config and plugins."""

from contextlib import suppress
from dataclasses import replace
from enum import StrEnum
from typing import Any

import click

from crawlerd.api.client import Client
from crawlerd.cli.app import Options, command, one_of
from crawlerd.cli.output import print_json, print_table, say
from crawlerd.model.errors import UsageError
from crawlerd.operations.socket_client import NoDaemon
from crawlerd.operations.table import GetSettings, GetSettingSources
from crawlerd.settings.file import flatten, toml_value
from crawlerd.store.lasting_settings import DEFAULT, SettingsSource, lies_in


class Action(StrEnum):
    SET = "set"
    UNSET = "unset"


def settings_in_force(options: Options) -> tuple[dict[str, Any], dict[str, str]]:
    """The values, and where each comes from. They are the running daemon's, unless this command was given its own."""
    if not (options.source.overrides or options.source.file):
        with suppress(NoDaemon):
            client = Client(options.source)
            return client.call_daemon(GetSettings()), client.call_daemon(GetSettingSources())
    from crawlerd.plugins.loading import check_names

    loaded = options.source.resolve()
    check_names(loaded.settings)
    return dict(flatten(loaded.settings)), loaded.sources


@command("crawlerd config set fetch.delay_s 2", context_settings={"ignore_unknown_options": True})
@click.argument("action", required=False, type=one_of(Action), metavar="[set|unset]")
@click.argument("key", required=False)
@click.argument("value", required=False)
def config(options: Options, action: Action | None, key: str | None, value: str | None) -> None:
    """Print the settings in force as TOML, with where each comes from; or change the crawl's lasting settings."""
    if action is not None:
        _change(options, action, key, value)
        return
    values, sources = settings_in_force(options)
    if options.json:
        print_json([nested(values) | {"sources": sources}])
        return
    say("# A value with no remark is the default.")
    _print_settings(values, sources)


def _print_settings(values: dict[str, Any], sources: dict[str, str]) -> None:
    for key, value in values.items():
        line = f"# {key} is not set" if value is None else f"{key} = {toml_value(value)}"
        say(line if sources[key] == DEFAULT else f"{line}  # {sources[key]}")


def _change(options: Options, action: Action, key: str | None, value: str | None) -> None:
    from crawlerd.plugins.setup import check_plugins, context_for
    from crawlerd.store.directory import CrawlDirectory

    source = options.source
    unset = []
    if action is Action.UNSET:
        if key is None or value is not None:
            raise UsageError("config unset takes one KEY")
        unset = [key]
    elif key is not None and (value is not None or "=" in key):
        source = replace(source, overrides=(*source.overrides, key if value is None else f"{key}={value}"))
    elif key is not None or not (source.file or source.overrides):
        raise UsageError("config set takes a KEY and a VALUE, or --config FILE")
    CrawlDirectory(source.directory).check(may_create=True)
    loaded = source.resolve(keep_all=True, unset=unset)
    check_plugins(context_for(loaded.settings, source.directory))
    Client(source).change_settings(loaded.memory)

    after = SettingsSource(source.directory).resolve()
    values = dict(flatten(after.settings))
    if key is None:
        values = {name: shown for name, shown in values.items() if after.sources[name] != DEFAULT}
    else:
        named = key.partition("=")[0].strip()
        values = {
            name: shown for name, shown in values.items() if lies_in(name, named) or lies_in(named, name)
        }
    if options.json:
        print_json([nested(values) | {"sources": {name: after.sources[name] for name in values}}])
    else:
        _print_settings(values, after.sources)


def nested(values: dict[str, Any]) -> dict[str, Any]:
    tables: dict[str, Any] = {}
    for key, value in values.items():
        *sections, name = key.split(".")
        table = tables
        for section in sections:
            table = table.setdefault(section, {})
        table[name] = value
    return tables


@command("crawlerd plugins")
def plugins(options: Options) -> None:
    """List the plugins that are installed, and which of them the settings enable."""
    from crawlerd.plugins.loading import ENABLED_BY, Kind, installed

    values, _ = settings_in_force(options)
    rows = []
    for kind in Kind:
        chosen = values[ENABLED_BY[kind]]
        for name, point in sorted(installed(kind).items()):
            enabled = name == chosen if isinstance(chosen, str) else name in chosen
            package = point.dist.name if point.dist else None
            rows.append(
                {
                    "kind": kind.value,
                    "name": name,
                    "enabled": enabled,
                    "setting": ENABLED_BY[kind],
                    "package": package,
                }
            )
    print_table(rows, ("kind", "name", "enabled", "setting", "package"), options.json)
