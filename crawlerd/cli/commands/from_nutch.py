"""The from-nutch command."""

from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import click

from crawlerd.cli.app import PATH, Options, command
from crawlerd.cli.commands.config import nested
from crawlerd.cli.output import print_json, remark
from crawlerd.settings.file import toml_value
from crawlerd.util.logs import printable

if TYPE_CHECKING:
    from crawlerd.maintenance.nutch.conversion import Conversion


@command("crawlerd from-nutch /opt/nutch/conf > crawlerd.toml", name="from-nutch")
@click.argument("conf_dir", type=PATH, help="The folder that holds nutch-site.xml, or that file.")
def from_nutch(options: Options, conf_dir: str) -> None:
    """Print a Nutch configuration as TOML settings, and list what has no counterpart."""
    from crawlerd.maintenance.nutch.properties import convert
    from crawlerd.maintenance.nutch.site_file import FILE_NAME

    path = Path(conf_dir).expanduser()
    conversion = convert(path if path.is_file() else path / FILE_NAME)
    if options.json:
        print_json([{"settings": nested(conversion.values), "not_carried_over": conversion.left}])
    else:
        print("\n".join(_toml_lines(conversion)))
    for warning in conversion.warnings:
        remark(warning)
    if conversion.left:
        remark(f"not carried over: {', '.join(conversion.left)}")


def _toml_lines(conversion: "Conversion") -> list[str]:
    lines = ["# From a Nutch configuration. What that does not set has crawlerd's default, not Nutch's."]
    for section, keys in groupby(sorted(conversion.values, key=_section), _section):
        lines += ["", f"[{section}]"]
        for key in keys:
            value = toml_value(conversion.values[key])
            lines.append(f"{key.rpartition('.')[2]} = {value}  {_comment(conversion.sources[key])}")
    if conversion.left:
        lines += ["", "# Not carried over:"]
        lines += (_comment(f"  {name}: {why}") for name, why in conversion.left.items())
    return lines


def _section(key: str) -> str:
    return key.rpartition(".")[0]


def _comment(text: str) -> str:
    return "# " + printable(" ".join(text.splitlines()))
