"""The command that hands out the ready settings and the systemd unit: init."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from crawlerd.cli.app import Options, command
from crawlerd.cli.output import print_json, say
from crawlerd.model.errors import UsageError
from crawlerd.settings.file import FILE_NAME, read_table
from crawlerd.settings.schema import Holds
from crawlerd.settings.secrets import marked
from crawlerd.store.directory import CrawlDirectory, make_private_folder, write_atomically
from crawlerd.store.lasting_settings import read_memory

_DATA = Path(__file__).parents[1] / "data"
_REFERENCE = "default"  # The profile that is config/crawlerd.toml, with every setting at its default.
_UNIT_PROGRAM = "/opt/crawlerd/bin/crawlerd"
_HIDDEN_FOLDERS = ("/home", "/root", "/run/user", "/tmp", "/var/tmp")  # By ProtectHome and PrivateTmp.


def _profiles() -> dict[str, Path]:
    files = sorted((_DATA / "config").glob("*.toml"))
    return {_REFERENCE if file.name == FILE_NAME else file.stem: file for file in files}


def _unit_files() -> dict[str, Path]:
    folder = _DATA / "systemd"
    drop_ins = {file.stem: file for file in sorted(folder.glob("*.conf"))}
    return {"service": folder / "crawlerd.service", "sysusers": folder / "crawlerd.sysusers"} | drop_ins


def _choose(name: str, choices: dict[str, Path], kind: str) -> Path:
    for choice, file in choices.items():
        if name.lower() in (choice, file.name):
            return file
    raise UsageError(f"there is no {kind} {name!r}; there are {', '.join(choices)}")


@command("crawlerd init site-search")
@click.argument(
    "profile",
    required=False,
    help=f"One of {', '.join(_profiles())}. Without it, every setting at its default.",
)
@click.option(
    "--unit", is_flag=True, help="Print the systemd unit instead; or `sysusers`, or a drop-in, by its name."
)
def init(options: Options, profile: str | None, unit: bool) -> None:
    """Write ready settings into the crawl directory, as crawlerd.toml."""
    if options.source.overrides:
        raise UsageError("init takes no --set: edit the file that it writes, or use `crawlerd config set`")
    if unit:
        _print_unit_file(_choose(profile or "service", _unit_files(), "systemd file"), options.json)
        return
    written = _write_profile(_choose(profile or _REFERENCE, _profiles(), "profile"), options.source.directory)
    if options.json:
        print_json({"path": str(path)} for path in written)
    else:
        say(f"Wrote {' and '.join(map(str, written))}. Look it over, and then run `crawlerd crawl URL`.")


def _print_unit_file(file: Path, as_json: bool) -> None:
    """The unit runs the crawlerd that printed it."""
    text = file.read_text()
    if _UNIT_PROGRAM in text:
        program = Path(sys.executable).with_name("crawlerd")
        _refuse_if_hidden(program)
        text = text.replace(_UNIT_PROGRAM, _quoted(program))
    if as_json:
        print_json([{"name": file.name, "text": text}])
    else:
        sys.stdout.write(text)


def _refuse_if_hidden(program: Path) -> None:
    hidden = {*_HIDDEN_FOLDERS, *map(os.path.realpath, _HIDDEN_FOLDERS)}
    for needed in (program, Path(sys.executable), Path(sys.base_prefix), Path(__file__).parents[2]):
        for path in _through_links(needed):
            if any(path.is_relative_to(folder) for folder in hidden):
                raise UsageError(
                    f"the unit hides home and temporary folders, so the service could not reach {path}; as root, run "
                    "`/usr/bin/python3 -m venv /opt/crawlerd`, install crawlerd with /opt/crawlerd/bin/pip from its "
                    f"git URL or its source, and run `{_UNIT_PROGRAM} init --unit`"
                )


def _through_links(path: Path) -> Iterator[Path]:
    """The path, and what it becomes as each of its symbolic links is followed."""
    yield Path(os.path.normpath(path))
    for part in reversed((path, *path.parents)):
        if part.is_symlink() and part.exists():  # A loop of links does not exist.
            yield from _through_links(part.parent / part.readlink() / path.relative_to(part))
            return


def _quoted(program: Path) -> str:
    script = str(program).replace("%", "%%")
    return f'"{script}"' if " " in script else script


def _write_profile(profile: Path, directory: Path) -> list[Path]:
    """Also writes the files that the profile names. No file that a person may have edited is replaced."""
    CrawlDirectory(directory).check(may_create=True)
    target = directory / FILE_NAME
    if (in_use := read_memory(directory).file) not in (None, FILE_NAME):
        raise UsageError(f"this crawl's settings are in {in_use}; edit that file")
    if target.is_symlink() or (target.exists() and target.read_bytes() != profile.read_bytes()):
        raise UsageError(f"{target} exists already; edit it, or delete it first")
    make_private_folder(directory)
    write_atomically(target, profile.read_bytes())
    written = [target]
    for named in (Path(path) for _, holds, path in marked((), read_table(profile)) if holds is Holds.FILE):
        if named.parent == profile.resolve().parent and not (directory / named.name).exists():
            write_atomically(directory / named.name, named.read_bytes())
            written.append(directory / named.name)
    return written
