"""Finding the secrets and the files in settings, by the marks that `settings/schema.py` puts on their types.

No function here goes by a key's name. A value that the schema does not describe counts as a secret.
"""

import re
from collections.abc import Callable
from functools import cache
from importlib.metadata import entry_points
from typing import Any

import msgspec.inspect as schema

from crawlerd.settings.schema import Holds, Settings

WITHHELD = "***"
# A key, with the sections that it lies in. A list's item has its number as its name.
KeyPath = tuple[str, ...]
Change = Callable[[KeyPath, Holds, Any], Any]
_SECRETS = frozenset(
    {Holds.SECRET, Holds.LOGIN_FIELD, Holds.USERNAME, Holds.URL_WITH_LOGIN, Holds.PLUGIN_OPTIONS}
)


def change_marked(key: KeyPath, value: Any, change: Change) -> Any:
    """A copy of a key's value, in which `change` has replaced each marked value. The empty key is the whole file.

    Keys that are not set are left out, as TOML has no null.
    """
    return _changed(key, type_at(key), value, change)


def marked(key: KeyPath, value: Any) -> list[tuple[KeyPath, Holds, Any]]:
    """Each marked value within a key's value."""
    found = []
    change_marked(key, value, lambda *each: found.append(each))
    return found


def withheld(key: KeyPath, value: Any, whole: dict[str, Any]) -> Any:
    """A key's value, with `WITHHELD` in place of each secret in it. `whole` is all the settings, as a table."""

    def withhold(key: KeyPath, holds: Holds, value: Any) -> Any:
        if holds is Holds.URL_WITH_LOGIN:
            return re.sub(r"^(\w+://)?.*@", rf"\1{WITHHELD}@", str(value), flags=re.S)
        if holds is Holds.USERNAME and value_at(whole, (*key[:-1], "password")):
            return value
        if holds is Holds.PLUGIN_OPTIONS and len(key) > 2 and key[2] in _public_options(key[1]):
            return value
        return WITHHELD if holds in _SECRETS else value

    return change_marked(key, value, withhold)


def value_at(table: dict[str, Any], key: KeyPath) -> Any:
    """None if the table has no such key."""
    value: Any = table
    for name in key:
        if isinstance(value, list | tuple):
            value = {str(number): item for number, item in enumerate(value)}
        value = value.get(name) if isinstance(value, dict) else None
    return value


def without_login_fields(key: KeyPath, value: Any) -> Any:
    return change_marked(key, value, lambda _, holds, text: WITHHELD if holds is Holds.LOGIN_FIELD else text)


def is_withheld(value: Any) -> bool:
    """Whether a secret has been taken out of a marked value."""
    return isinstance(value, str) and (value == WITHHELD or f"{WITHHELD}@" in value)


def is_secret_setting(key: KeyPath) -> bool:
    """Whether any value of this setting could have a secret in it."""
    return _may_hold_secret(type_at(key))


def _may_hold_secret(kind: schema.Type) -> bool:
    if _mark_of(kind) in _SECRETS:
        return True
    match kind:
        case schema.UnionType():
            return any(map(_may_hold_secret, kind.types))
        case schema.StructType():
            return any(_may_hold_secret(field.type) for field in kind.fields)
        case schema.DictType():
            return _may_hold_secret(kind.value_type)
        case schema.CollectionType():
            return _may_hold_secret(kind.item_type)
        case schema.Metadata():
            return _may_hold_secret(kind.type)
    return False


@cache
def _public_options(plugin: str) -> frozenset[str]:
    """The options that a plugin declares to be no secrets. One that cannot be imported declares none."""
    names: set[str] = set()
    for point in entry_points(name=plugin):
        if point.group.startswith("crawlerd."):
            try:
                names.update(getattr(point.load(), "public_options", ()))
            except Exception:  # Loading the plugin for use reports the error.
                continue
    return frozenset(names)


def _changed(key: KeyPath, kind: schema.Type, value: Any, change: Change) -> Any:
    def within(name: str, item: Any) -> Any:
        return _changed((*key, name), _type_within(kind, name), item, change)

    if isinstance(value, dict):
        return {name: within(name, item) for name, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return type(value)(within(str(number), item) for number, item in enumerate(value))
    holds = _mark_of(kind)
    return value if holds is None or value is None else change(key, holds, value)


def _mark_of(kind: schema.Type) -> Holds | None:
    if isinstance(kind, schema.UnionType):
        return next(filter(None, map(_mark_of, kind.types)), None)
    return (kind.extra or {}).get("holds") if isinstance(kind, schema.Metadata) else None


def _type_within(kind: schema.Type, name: str) -> schema.Type:
    """The type of a table's key or of a list's item."""
    if _mark_of(kind) is Holds.PLUGIN_OPTIONS:
        return kind
    for each in kind.types if isinstance(kind, schema.UnionType) else (kind,):
        match each:
            case schema.StructType() if types := [field.type for field in each.fields if field.name == name]:
                return types[0]
            case schema.DictType():
                return each.value_type
            case schema.CollectionType():
                return each.item_type
    return schema.Metadata(schema.AnyType(), extra={"holds": Holds.SECRET})


@cache
def type_at(key: KeyPath) -> schema.Type:
    return _type_within(type_at(key[:-1]), key[-1]) if key else schema.type_info(Settings)
