"""Commands that show how crawlerd is set up: config and plugins."""

import json
from typing import Any

from crawlerd.cli.app import Options, command
from crawlerd.cli.output import print_json, print_table, say
from crawlerd.client import Client
from crawlerd.operations.socket_client import NoDaemon
from crawlerd.operations.table import GetSettings
from crawlerd.settings_file import flatten


def settings_in_force(options: Options) -> dict[str, Any]:
    """The running daemon's, unless this command was given its own."""
    if not (options.source.overrides or options.source.file):
        try:
            return Client(options.source).call_daemon(GetSettings())
        except NoDaemon:
            pass
    from crawlerd.plugins import check_names

    settings = options.source.load()
    check_names(settings)
    return dict(flatten(settings))


def toml_value(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{toml_value(key)} = {toml_value(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(toml_value, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


@command("crawlerd config --set fetch.delay_s=2")
def config(options: Options) -> None:
    """Print the settings in force, as TOML."""
    values = settings_in_force(options)
    if options.json:
        print_json([nested(values)])
        return
    for key, value in values.items():
        say(f"# {key} is not set" if value is None else f"{key} = {toml_value(value)}")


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
    from crawlerd.plugins import ENABLED_BY, Kind, installed

    values, rows = settings_in_force(options), []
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
