"""Reading, checking and showing settings: TOML files and `--set` overrides. Every error names its key."""

import difflib
import json
import os
import re
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import msgspec
import msgspec.inspect
from w3lib.encoding import html_to_unicode

from crawlerd.config import PATH_KEYS, Section, Settings
from crawlerd.errors import UsageError

FILE_NAME = "crawlerd.toml"
WITHHELD = "***"
_SECRET = re.compile(r"password|secret|token|bearer|^headers$|(^|_)key$", re.I)
Table = dict[str, Any]
KeyPath = tuple[str, ...]  # A key, with the sections that it lies in.


def read_table(path: Path) -> Table:
    """A settings file, with its keys checked. A relative path in it starts from the file's folder."""
    try:
        table = tomllib.loads(read_text(path, "settings"))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None
    _check_keys(table, Settings, "", f"{path}: ")
    _anchor_paths(table, path.resolve().parent if path.is_file() else Path.cwd())
    return table


def parse_override(override: str) -> Table:
    """One `--set KEY=VALUE`, with its key checked. The value is TOML, or else a string.

    A setting that takes text gets it as typed, even if it looks like a number.
    """
    key, equals, text = (part.strip() for part in override.partition("="))
    if not equals or not key:
        raise UsageError(f"--set takes key=value, not {override!r}")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text
    if not isinstance(value, str) and _takes_text(key):
        value = text
    table: Table = {}
    set_value(table, tuple(key.split(".")), value)
    _check_keys(table, Settings, "", "")
    _anchor_paths(table, Path.cwd())
    return table


def _takes_text(key: str) -> bool:
    kind = msgspec.inspect.type_info(Settings)
    for name in key.split("."):
        fields = {field.name: field.type for field in getattr(kind, "fields", ())}
        if name not in fields:
            return False
        kind = fields[name]
    kinds = getattr(kind, "types", (kind,))
    return {type(each) for each in kinds} - {msgspec.inspect.NoneType} == {msgspec.inspect.StrType}


def toml_value(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{toml_value(key)} = {toml_value(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(toml_value, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def leaves(table: Table, above: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    """Each value that is not a table with keys of its own, and the way to it."""
    for name, value in table.items():
        if isinstance(value, dict) and value:
            yield from leaves(value, (*above, name))
        else:
            yield (*above, name), value


def value_at(table: Table, key: KeyPath) -> Any:
    """None if the table has no such key."""
    value: Any = table
    for name in key:
        value = value.get(name) if isinstance(value, dict) else None
    return value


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


def flatten(section: Section) -> Iterator[tuple[str, Any]]:
    """For showing to people: each dotted key with its value, in the order of the reference. Secrets are withheld."""
    for key, value in flatten_with_secrets(section):
        yield key, withheld(tuple(key.split(".")), value)


def flatten_with_secrets(section: Section, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name in section.__struct_fields__:
        value = getattr(section, name)
        if isinstance(value, Section):
            yield from flatten_with_secrets(value, f"{prefix}{name}.")
        else:
            yield prefix + name, msgspec.to_builtins(value)


def withheld(key: KeyPath, value: Any) -> Any:
    """The key's value, with `WITHHELD` in place of each secret in it. Unset keys are left out, as TOML has no null."""
    if key == ("sites",):  # It has no secret, though a URL may have "/@name" and a field may be called "key".
        return type(value)({name: item for name, item in site.items() if item is not None} for site in value)
    table: Table = {}
    set_value(table, key, value)
    return value_at(_withheld("", table), key)


def _withheld(name: str, value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(_withheld(name, item) for item in value)
    if name == "login" and isinstance(value, dict) and isinstance(value.get("fields"), dict):
        fields = {key: item if isinstance(item, dict) else WITHHELD for key, item in value["fields"].items()}
        return {"url": _withheld("url", value.get("url")), "fields": fields}
    if isinstance(value, dict):
        items = ((key, item) for key, item in value.items() if item is not None)
        return {
            key: item if _is_place(key, item) else _withheld(name if _SECRET.search(name) else key, item)
            for key, item in items
        }
    if not isinstance(value, str):
        return value
    if _SECRET.search(name):
        return WITHHELD
    may_have_login = name in ("proxy", "origin") or name.endswith("url")
    return re.sub(r"^(\w+://)?.*@", rf"\1{WITHHELD}@", value, flags=re.S) if may_have_login else value


def _is_place(name: str, value: Any) -> bool:
    """Whether the value only says where a secret is kept. The keys of `headers` are the names of headers."""
    return name != "headers" and isinstance(value, dict) and value.keys() <= {"file", "env"}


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


def _anchor_paths(table: Table, base: Path) -> None:
    for dotted in PATH_KEYS:
        key = tuple(dotted.split("."))
        if isinstance(path := value_at(table, key), str):
            set_value(table, key, str(base / Path(path).expanduser()))
    credentials = value_at(table, ("fetch", "credentials"))
    for entry in credentials if isinstance(credentials, list) else []:
        for key in _file_keys(entry):
            if isinstance(path := value_at(entry, key), str) and path:
                set_value(entry, key, str(base / Path(path).expanduser()))
    # `search.model` is a path only if it looks like one or names a folder. Otherwise it is a model's name.
    model = value_at(table, ("search", "model"))
    if model and isinstance(model, str) and (model.startswith((".", "~")) or os.path.isdir(base / model)):
        set_value(table, ("search", "model"), str(base / Path(model).expanduser()))


def _file_keys(credential: Table) -> Iterator[KeyPath]:
    """The keys of an entry of `fetch.credentials` that may name a file."""
    yield from (("cookies_file",), ("password", "file"), ("bearer", "file"))
    for section in (("headers",), ("login", "fields")):
        if isinstance(secrets := value_at(credential, section), dict):
            yield from ((*section, name, "file") for name in secrets)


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
