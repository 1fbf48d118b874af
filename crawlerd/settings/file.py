"""Reading, checking and showing settings: TOML files and `--set` overrides. Every error names its key."""

import difflib
import json
import os
import re
import tomllib
from collections.abc import Iterable, Iterator
from datetime import date, time
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import msgspec
import msgspec.inspect
from w3lib.encoding import html_to_unicode

from crawlerd.model.errors import UsageError
from crawlerd.settings.schema import Holds, Section, Settings
from crawlerd.settings.secrets import KeyPath, change_marked, type_at, withheld

FILE_NAME = "crawlerd.toml"
Table = dict[str, Any]


def read_table(path: Path) -> Table:
    """A settings file, with its keys checked. A relative path in it starts from the file's folder."""
    try:
        table = tomllib.loads(read_text(path, "settings"))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None
    _check_keys(table, Settings, "", f"{path}: ")
    anchored: Table = with_absolute_paths((), table, path.resolve().parent if path.is_file() else Path.cwd())
    return anchored


def parse_override(override: str) -> Table:
    """One `--set KEY=VALUE`, with its key checked. The value is TOML, or else a string.

    A setting that takes text gets it as typed, even if it looks like a number.
    """
    key, equals, text = (part.strip() for part in override.partition("="))
    # An error quotes no more than a key, because whatever follows may be a secret.
    start = re.split(r"[^\w.-]", key, maxsplit=1)[0]
    if not equals or not key or (start != key and _is_setting(start)):
        raise UsageError(f"--set takes key=value, and no = follows {start!r}")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text
    if not isinstance(value, str) and _takes_text(key):
        value = text
    table: Table = {}
    set_value(table, tuple(key.split(".")), value)
    _check_keys(table, Settings, "", "")
    anchored: Table = with_absolute_paths((), table, Path.cwd())
    return anchored


def _is_setting(key: str) -> bool:
    return key in dict(flatten(Settings()))


def _takes_text(key: str) -> bool:
    kind = type_at(())
    for name in key.split("."):
        fields = {field.name: field.type for field in getattr(kind, "fields", ())}
        if name not in fields:
            return False
        kind = fields[name]
    kinds = [getattr(each, "type", each) for each in getattr(kind, "types", (kind,))]  # Without their marks.
    return {type(each) for each in kinds} - {msgspec.inspect.NoneType} == {msgspec.inspect.StrType}


def toml_value(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{toml_value(key)} = {toml_value(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(toml_value, value)) + "]"
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, float):
        return repr(value)
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def toml_document(table: Table, above: KeyPath = ()) -> str:
    """A table as the text of a settings file. It has a heading for each section, so that more can be added."""
    own = {name: value for name, value in table.items() if not isinstance(value, dict)}
    lines = [f"\n[{'.'.join(map(_toml_key, above))}]\n"] if above and (own or not table) else []
    lines += [f"{_toml_key(name)} = {toml_value(value)}\n" for name, value in own.items()]
    lines += [toml_document(value, (*above, name)) for name, value in table.items() if name not in own]
    return "".join(lines)


def _toml_key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.A) else toml_value(name)


def leaves(table: Table, above: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    """Each value that is not a table with keys of its own, and the way to it."""
    for name, value in table.items():
        if isinstance(value, dict) and value:
            yield from leaves(value, (*above, name))
        else:
            yield (*above, name), value


def set_value(table: Table, key: KeyPath, value: Any) -> None:
    """Tables merge, so an empty one leaves a table that is there as it is."""
    *sections, name = key
    for section in sections:
        if not isinstance(table.get(section), dict):
            table[section] = {}
        table = table[section]
    if value != {}:
        table[name] = value
    elif not isinstance(table.get(name), dict):
        table[name] = {}


def from_table(table: Table) -> Settings:
    _check_keys(table, Settings, "", "")
    try:
        return msgspec.convert(table, Settings)
    except msgspec.ValidationError as error:
        raise UsageError(_explain(str(error))) from None


def flatten(settings: Settings) -> Iterator[tuple[str, Any]]:
    """For showing to people: each dotted key with its value, in the order of the reference. Secrets are withheld."""
    whole = msgspec.to_builtins(settings)
    for key, value in flatten_with_secrets(settings):
        yield key, withheld(tuple(key.split(".")), value, whole)


def flatten_with_secrets(section: Section, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name in section.__struct_fields__:
        value = getattr(section, name)
        if isinstance(value, Section):
            yield from flatten_with_secrets(value, f"{prefix}{name}.")
        else:
            yield prefix + name, msgspec.to_builtins(value)


def read_text(path: Path | str, what: str) -> str:
    """A file that a person wrote, however their editor saved it."""
    try:
        return html_to_unicode(None, Path(path).read_bytes())[1]
    except OSError as error:
        raise UsageError(f"{what}: cannot read {path}: {error.strerror}") from None


def nearest(word: str, choices: Iterable[str]) -> str:
    """A hint to end an error message with."""
    best = difflib.get_close_matches(word.lower(), list(choices), n=1, cutoff=0.5)
    return f"; did you mean {best[0]}?" if best else ""


def with_absolute_paths(key: KeyPath, value: Any, base: Path) -> Any:
    """A key's value, in which each relative path has been made to start from `base`."""

    def anchor(_: KeyPath, holds: Holds, text: Any) -> Any:
        if not (text and isinstance(text, str)):
            return text
        is_model_folder = holds is Holds.MODEL and (text.startswith((".", "~")) or os.path.isdir(base / text))
        if holds in (Holds.FILE, Holds.SECRET_FILE) or is_model_folder:
            return str(base / Path(text).expanduser())
        return text

    return change_marked(key, value, anchor)


def _check_keys(table: Table, section: type[Section], prefix: str, where: str) -> None:
    types = {field.name: field.type for field in msgspec.structs.fields(section)}
    for name, value in table.items():
        key, kind = prefix + name, types.get(name)
        if kind is None:
            while isinstance(value, dict) and value:
                name, value = next(iter(value.items()))
                key += f".{name}"
            raise UsageError(f"{where}unknown setting {key}{nearest(key, dict(flatten(Settings())))}")
        if isinstance(kind, type) and issubclass(kind, Section) and isinstance(value, dict):
            _check_keys(value, kind, f"{key}.", where)
        elif get_origin(kind) is tuple and isinstance(value, str):
            if re.fullmatch(r"\[.*,.*\]|\[[\w./-]{2,}\]", value):  # A list whose quotes the shell ate.
                raise UsageError(f'{where}{key}: quote the list and its items, as in \'{key}=["a", "b"]\'')
            table[name] = [value]
        elif get_origin(kind) is Literal and value not in get_args(kind):
            choices = get_args(kind)
            hint = nearest(str(value), choices)
            raise UsageError(f"{where}{key}: {value!r} is not one of {', '.join(choices)}{hint}")


def _explain(message: str) -> str:
    problem, _, path = message.partition(" - at `$.")
    key = path.rstrip("`")
    if re.match(r"[a-z_.]+: ", problem):  # From a section's own check, which names the key within it.
        return f"{key}.{problem}" if key else problem
    if key == "fetch.proxy":
        return f"{key}: it must be like http://HOST:PORT or socks5://HOST:PORT, with any USER:PASSWORD@ percent-encoded"
    problem = problem.replace("`", "").replace(" | null", "")
    if "matching regex" in problem:
        if key == "agent.name":
            return (
                f"{key}: it must be one word of letters, digits, - and _ that starts with a letter, such as "
                "my-crawler, because robots.txt names a crawler so. A URL or an address goes in agent.contact"
            )
        return f"{key}: it has a character that is not allowed here, such as a line break, or is empty"
    if re.fullmatch("Expected str, got (int|float|bool|date|time|datetime)", problem):
        problem += "; put the value in double quotes"
    return f"{key}: {problem[0].lower()}{problem[1:]}"
