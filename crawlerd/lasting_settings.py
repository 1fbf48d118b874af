"""A crawl's settings, from all the places that they come from. Each place overrides those before it:

1. the defaults;
2. the settings file: the one that `--config` last named, or else `crawlerd.toml` in the crawl directory;
3. the values that the crawl remembers, from earlier `--set` options and from `config set`;
4. this command's own `--set` options.

The crawl directory's `SETTINGS` file holds the name of the settings file and the remembered values. Each value is
stored with a digest of what the settings file then said about its key. If the file says something else now, it has
been edited since, and the file wins. The values of a login's fields are never remembered, and a backup's copy
has no secret at all.
"""

import hashlib
import logging
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from crawlerd.config import Settings
from crawlerd.errors import CrawlerdError, DamageError, UsageError
from crawlerd.login_secrets import CREDENTIALS, file_without_login_values, without_login_values
from crawlerd.settings_file import (
    FILE_NAME,
    KeyPath,
    Table,
    flatten,
    from_table,
    leaves,
    nearest,
    parse_override,
    read_table,
    set_value,
    value_at,
    withheld,
)
from crawlerd.store.directory import SETTINGS_FILE, CrawlDirectory, make_private_folder, write_atomically

log = logging.getLogger(__name__)
# These settings concern one process and not the crawl, so `--set` does not make them last.
_FOR_ONE_PROCESS = ("web.", "log.", "control.", "parse.workers")
DEFAULT = "default"
REMEMBERED = "remembered"
THIS_COMMAND = "this command"
_SOME_VALUE = "some value"  # A backup has this in place of the digest of what may be a secret.


class Unreadable(CrawlerdError):
    """This user may not read what the crawl remembers."""


class _Value(Struct, frozen=True, omit_defaults=True):
    key: KeyPath
    value: Any
    file_had: str  # A digest of what the settings file said about the key when this was set.
    lacks_secret: bool = False  # A backup has left a secret out of the value.

    def is_overruled(self, in_file: Table) -> bool:
        """Whether the settings file is known to have been edited at this key."""
        return self.file_had not in (_SOME_VALUE, _digest(value_at(in_file, self.key)))


class Memory(Struct, frozen=True, omit_defaults=True):
    """The content of `SETTINGS`."""

    # It is relative if the file lies in the crawl directory, so that the two move together.
    file: str | None = None
    values: tuple[_Value, ...] = ()
    unused_file_had: str = ""  # A digest of the directory's `crawlerd.toml`, if `file` is another one.


@dataclass(frozen=True)
class Loaded:
    settings: Settings
    sources: dict[str, str]  # Where each setting's value comes from, by its dotted key.
    memory: Memory  # What the crawl would remember from now on.
    overruled: list[str]  # The remembered keys that an edit of the file has overruled.
    # The value of `fetch.credentials`, if `memory` has it only with its login fields withheld.
    unremembered: Any = field(default=None, repr=False)
    lacking_secrets: tuple[str, ...] = ()  # The keys in force whose secrets a backup has left out.

    def require_secrets(self) -> None:
        if self.lacking_secrets:
            raise UsageError(
                f"this crawl comes from a backup, which has left out the secrets in {', '.join(self.lacking_secrets)}; "
                "give each again with `crawlerd config set KEY VALUE`, or drop it with `crawlerd config unset KEY`"
            )


@dataclass(frozen=True)
class SettingsSource:
    """Where one command's settings come from. `load` reads them afresh each time, and changes nothing."""

    directory: Path
    file: Path | None = None
    overrides: tuple[str, ...] = ()
    # Whether this command changes the crawl, so that `remember` is to store its settings.
    lasting: bool = False
    unremembered: Any = field(default=None, repr=False)  # See `Loaded`. It lasts as long as this process.

    def load(self) -> Settings:
        return self.resolve().settings

    def resolve(self, keep_all: bool = False, unset: Iterable[str] = ()) -> Loaded:
        """With `keep_all`, even the overrides that concern one process go into the new memory."""
        before = read_memory(self.directory)
        path = self._settings_file(before)
        in_file = read_table(path) if path else {}
        values = {each.key: each for each in before.values}
        overruled = [key for key, each in values.items() if each.is_overruled(in_file)]
        for key in overruled:
            del values[key]
        for name in unset:
            _unset(name, values, in_file, path)
        if path and not path.is_file():  # A pipe cannot be read again, so its values are remembered instead.
            values |= {key: _Value(key, value, _digest(None)) for key, value in leaves(in_file)}
            path = None
            in_file = {}

        table: Table = {}
        sources: dict[KeyPath, str] = {}

        def apply(key: KeyPath, value: Any, source: str) -> None:
            set_value(table, key, value)
            sources[key] = source

        for key, value in leaves(in_file):
            apply(key, value, str(path))
        for each in values.values():
            is_held = each.key == CREDENTIALS and each.value == without_login_values(self.unremembered)
            apply(each.key, self.unremembered if is_held else each.value, REMEMBERED)
        for override in self.overrides:
            for key, value in leaves(parse_override(override)):
                apply(key, value, THIS_COMMAND)
                if keep_all or _shapes_crawl(key):
                    values[key] = _Value(key, value, _digest(value_at(in_file, key)))
        settings = from_table(table)
        unremembered = _withhold_login_values(values)
        if keep_all and unremembered is not None:
            raise UsageError(
                "a crawl does not store the values of login.fields; "
                'give each as { file = "PATH" } or { env = "NAME" }, or put them in a settings file'
            )
        memory = self._memory(path, tuple(values.values()))
        overruled_keys = [".".join(key) for key in overruled]
        lacking = tuple(
            ".".join(key) for key, each in values.items() if each.lacks_secret and sources[key] == REMEMBERED
        )
        return Loaded(settings, _by_setting(settings, sources), memory, overruled_keys, unremembered, lacking)

    def remember(self) -> "SettingsSource":
        """Store this command's settings, if they are to last. Returns the source to load from afterwards."""
        if not self.lasting:
            return self
        loaded = self.resolve()
        for key in loaded.overruled:
            log.info("%s is no longer remembered, since the settings file has been changed there", key)
        write_memory(self.directory, loaded.memory)
        for_this_process = [text for text in self.overrides if not all(map(_shapes_crawl, _keys_of(text)))]
        unremembered = loaded.unremembered or self.unremembered
        return replace(self, file=None, overrides=tuple(for_this_process), unremembered=unremembered)

    def changes_crawl(self) -> bool:
        """Whether `remember` would give the crawl other settings than it has."""
        if not (self.lasting and (self.file or self.overrides)):
            return False
        before = read_memory(self.directory)
        after = self.resolve().memory
        if after == before:
            return False
        return after.file != before.file or self._crawl_settings() != SettingsSource(self.directory).load()

    def _crawl_settings(self) -> Settings:
        lasting = tuple(text for text in self.overrides if any(map(_shapes_crawl, _keys_of(text))))
        return replace(self, overrides=lasting).load()

    def _settings_file(self, memory: Memory) -> Path | None:
        own = self.directory / FILE_NAME
        if self.file:
            return self.file
        if memory.file is None:
            return own if own.is_symlink() or own.exists() else None
        path = self.directory / memory.file
        if not path.exists():
            raise UsageError(
                f"this crawl's settings are in {path}, which is missing; put it back, or name another file with "
                "`crawlerd config set --config FILE` (/dev/null for none)"
            )
        if memory.file != FILE_NAME and own.exists() and _file_digest(own) != memory.unused_file_had:
            raise UsageError(
                f"{own} has been changed, but this crawl's settings are in {path}; delete the one, or say which "
                "of the two counts with `crawlerd config set --config FILE`"
            )
        return path

    def _memory(self, path: Path | None, values: tuple[_Value, ...]) -> Memory:
        if path is None:
            return Memory(None, values)
        own = self.directory / FILE_NAME
        folder = path.parent.resolve()
        if folder == self.directory.resolve():
            name = path.name
        else:
            name = str(path.absolute())  # Not resolved, since a link may be pointed at newer versions.
        return Memory(name, values, _file_digest(own) if name != FILE_NAME and own.exists() else "")


def read_memory(directory: Path) -> Memory:
    path = directory / SETTINGS_FILE
    try:
        return msgspec.json.decode(path.read_bytes(), type=Memory)
    except (FileNotFoundError, NotADirectoryError):
        return Memory()
    except PermissionError:
        raise Unreadable(f"cannot read {path}; run this as the owner of the crawl") from None
    except msgspec.DecodeError as error:
        raise DamageError(
            f"{path} is damaged ({error}); delete it, and give the crawl its settings again"
        ) from None


def own_settings_file(directory: Path) -> str:
    """The name of the settings file that lies in the crawl directory, or would."""
    name = read_memory(directory).file
    return name if name and not Path(name).is_absolute() else FILE_NAME


def write_memory(directory: Path, memory: Memory) -> None:
    """The file may hold passwords, so only the crawl's owner can read it."""
    if memory != read_memory(directory):
        make_private_folder(directory)
        write_atomically(
            directory / SETTINGS_FILE, msgspec.json.format(msgspec.json.encode(memory)) + b"\n", 0o600
        )
        CrawlDirectory(directory).restore_ownership()


def without_secrets(memory: Memory) -> Memory:
    """For a backup, which may be kept where the crawl's passwords must not be."""
    return Memory(memory.file, tuple(map(_without_secret, memory.values)), memory.unused_file_had)


def _without_secret(each: _Value) -> _Value:
    value = withheld(each.key, each.value)
    if each.key == CREDENTIALS:  # A remembered login has no secret, and keeps its user name.
        for entry, whole in zip(value, each.value, strict=True):
            if "login" in whole:
                entry["login"] = whole["login"]
    if value == each.value:
        return each
    # The digest of the settings file's own value could confirm a guess at that, so it is left out too.
    file_had = each.file_had if each.file_had == _digest(None) else _SOME_VALUE
    return _Value(each.key, value, file_had, lacks_secret=True)


def _withhold_login_values(values: dict[KeyPath, _Value]) -> Any:
    """Returns the credentials as they were, if anything had to be taken out of them."""
    whole = values.get(CREDENTIALS)
    if whole is None or (kept := without_login_values(whole.value)) == whole.value:
        return None
    values[CREDENTIALS] = _Value(CREDENTIALS, kept, whole.file_had)
    return whole.value


def _keys_of(override: str) -> list[KeyPath]:
    return [key for key, _ in leaves(parse_override(override))]


def _shapes_crawl(key: KeyPath) -> bool:
    return not ".".join(key).startswith(_FOR_ONE_PROCESS)


def _unset(name: str, values: dict[KeyPath, _Value], in_file: Table, path: Path | None) -> None:
    """Forget the value of a key, or the values of all keys in a section."""
    keys = [key for key in values if lies_in(".".join(key), name)]
    for key in keys:
        del values[key]
    if keys:
        return
    if value_at(in_file, tuple(name.split("."))) is not None:
        raise UsageError(
            f"{name} is set in {path}; edit that file, or override it with `crawlerd config set`"
        )
    known = dict(flatten(Settings()))
    if not any(lies_in(setting, name) or lies_in(name, setting) for setting in known):
        raise UsageError(f"unknown setting {name}{nearest(name, known)}")


def lies_in(key: str, section: str) -> bool:
    return f"{key}.".startswith(f"{section}.")


def _by_setting(settings: Settings, sources: dict[KeyPath, str]) -> dict[str, str]:
    """A setting that is a table, such as `plugin`, can have several sources."""
    dotted = {".".join(key): source for key, source in sources.items()}
    found = {}
    for setting, _ in flatten(settings):
        own = dict.fromkeys(source for key, source in dotted.items() if lies_in(key, setting))
        found[setting] = ", ".join(own) or DEFAULT
    return found


def _digest(value: Any) -> str:
    """A digest could confirm a guess at a password, so a login's fields count as withheld."""
    return hashlib.sha256(msgspec.json.encode(without_login_values(value), order="sorted")).hexdigest()[:16]


def _file_digest(path: Path) -> str:
    return hashlib.sha256(file_without_login_values(path)).hexdigest()[:16]
