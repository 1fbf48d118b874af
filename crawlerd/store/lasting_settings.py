"""A crawl's settings, from all the places that they come from. Each place overrides those before it:

1. the defaults;
2. the settings file: the one that `--config` last named, or else `crawlerd.toml` in the crawl directory;
3. the values that the crawl remembers, from earlier `--set` options and from `config set`;
4. this command's own `--set` options.

The crawl directory's `SETTINGS` file holds the name of the settings file and the remembered values. Each value is
stored with a digest of what the settings file then said about its key. If the file says something else now, it has
been edited since, and the file wins. A login's fields are never remembered.
"""

import hashlib
import logging
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, structs

from crawlerd.model.errors import CrawlerdError, DamageError, UsageError
from crawlerd.settings.file import (
    FILE_NAME,
    Table,
    flatten,
    from_table,
    leaves,
    nearest,
    parse_override,
    read_table,
    set_value,
    with_absolute_paths,
)
from crawlerd.settings.schema import Holds, Settings
from crawlerd.settings.secrets import WITHHELD, KeyPath, is_withheld, marked, value_at, without_login_fields
from crawlerd.store.directory import (
    SETTINGS_FILE,
    CrawlDirectory,
    Locked,
    make_private_folder,
    write_atomically,
)
from crawlerd.store.format_1_settings import former_settings
from crawlerd.store.privacy import UNKNOWN_CREDENTIALS, read_privacy, write_privacy

log = logging.getLogger(__name__)
# These settings concern one process and not the crawl, so `--set` does not make them last.
_FOR_ONE_PROCESS = ("web.", "log.", "control.", "parse.workers")
# Only a command that fetches needs these. The other settings also decide what becomes of the pages that are stored.
_FOR_FETCHING = ("agent.", "fetch.", "index.", "web.")
CREDENTIALS = ("fetch", "credentials")
_MODE = ("scope", "mode")
_CONTACT = ("agent", "contact")
DEFAULT = "default"
REMEMBERED = "remembered"
THIS_COMMAND = "this command"


class Unreadable(CrawlerdError):
    """This user may not read what the crawl remembers."""


class _Value(Struct, frozen=True, omit_defaults=True):
    key: KeyPath
    value: Any
    file_had: str  # A digest of what the settings file said about the key when this was set.
    is_lost: bool = False  # A crawl of format 1 had a value here, which is not known.

    def over(self, in_file: Table) -> "_Value":
        """The same value, as an override of this settings file."""
        return structs.replace(self, file_had=_digest(value_at(in_file, self.key)))

    def is_overruled(self, in_file: Table) -> bool:
        """Whether the settings file has been edited at this key."""
        return self.file_had != _digest(value_at(in_file, self.key))


class Memory(Struct, frozen=True, omit_defaults=True):
    """The content of `SETTINGS`."""

    # It is relative if the file lies in the crawl directory, so that the two move together.
    file: str | None = None
    values: tuple[_Value, ...] = ()
    unused_file_had: str = ""  # A digest of the directory's `crawlerd.toml`, if `file` is another one.
    has_format_1_settings: bool = False  # Whether `values` has taken in those of a crawl of format 1.


@dataclass(frozen=True)
class Loaded:
    settings: Settings
    sources: dict[str, str]  # Where each setting's value comes from, by its dotted key.
    memory: Memory  # What the crawl would remember from now on.
    overruled: list[str]  # The remembered keys that an edit of the file has overruled.
    # The value of `fetch.credentials`, if `memory` has it only with its login fields withheld.
    unremembered: Any = field(default=None, repr=False)
    file: Path | None = None  # The settings file.
    lacking_secrets: tuple[str, ...] = ()  # The key of each secret that a backup has left out.
    lost: tuple[str, ...] = ()  # The keys whose values a crawl of format 1 did not store.

    def require_complete(self, fetches: bool) -> None:
        """Raises if a value is missing that a command needs in order to change the crawl."""

        def needed(keys: tuple[str, ...]) -> str:
            return ", ".join(key for key in keys if fetches or not key.startswith(_FOR_FETCHING))

        remedy = "give each with `crawlerd config set KEY VALUE`, or drop it with `crawlerd config unset KEY`"
        if keys := needed(self.lacking_secrets):
            or_in_file = f"; for those in {self.file}, replace each {WITHHELD} there" if self.file else ""
            raise UsageError(
                f"this crawl needs secrets that a backup leaves out: {keys}; {remedy}{or_in_file}"
            )
        if keys := needed(self.lost):
            raise UsageError(
                f"release 0.1.0 ran this crawl with settings that it did not store: {keys}; {remedy}"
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
        loaded = self.resolve()
        if self.lasting:
            loaded.require_complete(fetches=False)
        return loaded.settings

    def resolve(self, keep_all: bool = False, unset: Iterable[str] = ()) -> Loaded:
        """With `keep_all`, even the overrides that concern one process go into the new memory."""
        before = read_memory(self.directory)
        path = self._settings_file(before)
        in_file = read_table(path) if path else {}
        former = None if before.has_format_1_settings else self._format_1_values(before, in_file)
        values = {each.key: each for each in (*(former or ()), *before.values)}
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
            if each.key == CREDENTIALS and each.value == without_login_fields(CREDENTIALS, self.unremembered):
                apply(each.key, self.unremembered, REMEMBERED)
            elif each.value is not None:
                apply(
                    each.key, with_absolute_paths(each.key, each.value, self.directory.absolute()), REMEMBERED
                )
        for override in self.overrides:
            for key, value in leaves(parse_override(override)):
                apply(key, value, THIS_COMMAND)
                if keep_all or _shapes_crawl(key):
                    values[key] = _Value(key, value, _digest(value_at(in_file, key)))
        lost = [key for key, each in values.items() if each.is_lost and key not in sources]
        is_from_format_1 = before.has_format_1_settings or former is not None
        remembers_web_scope = sources.get(_MODE) == REMEMBERED and value_at(table, _MODE) == "web"
        if is_from_format_1 and remembers_web_scope and _CONTACT not in sources:
            # That scope is not valid without a contact, so one stands in for the commands that fetch nothing.
            apply(_CONTACT, WITHHELD, REMEMBERED)
            lost.append(_CONTACT)
        settings = from_table(table)
        unremembered = _withhold_login_fields(values, before)
        if keep_all and unremembered is not None:
            raise UsageError(
                "a crawl does not store the values of login.fields; "
                'give each as { file = "PATH" } or { env = "NAME" }, or put them in a settings file'
            )
        memory = structs.replace(
            self._memory(path, tuple(values.values())), has_format_1_settings=is_from_format_1
        )
        return Loaded(
            settings,
            _by_setting(settings, sources),
            memory,
            overruled=[".".join(key) for key in overruled],
            unremembered=unremembered,
            file=path,
            lacking_secrets=_lacking_secrets(table),
            lost=tuple(".".join(key) for key in lost),
        )

    def _format_1_values(self, before: Memory, in_file: Table) -> list[_Value] | None:
        """What a crawl of format 1 would remember, had it kept its settings. A file that `--config` names wins."""
        try:
            former = former_settings(self.directory)
        except Locked:
            if self.lasting:
                raise
            return None
        if former is None:
            return None
        values = []
        for key, value in former.items():
            written = value_at(in_file, key)
            if written is None or not (self.file or before.file or value in (None, written)):
                values.append(_Value(key, value, _digest(written), is_lost=value is None))
        return values

    def remember(self) -> "SettingsSource":
        """Store this command's settings, if they are to last. Returns the source to load from afterwards.

        Call it before a crawl is written to. One of format 1 then forgets how it was run, unless that is stored.
        """
        if not self.lasting:
            self._remember_format_1()
            return self
        loaded = self.resolve()
        for key in loaded.overruled:
            log.info("%s is no longer remembered, since the settings file has been changed there", key)
        write_memory(self.directory, loaded.memory)
        for_this_process = [text for text in self.overrides if not all(map(_shapes_crawl, _keys_of(text)))]
        unremembered = loaded.unremembered or self.unremembered
        return replace(self, file=None, overrides=tuple(for_this_process), unremembered=unremembered)

    def _remember_format_1(self) -> None:
        before = read_memory(self.directory)
        if not before.has_format_1_settings and former_settings(self.directory) is not None:
            write_memory(self.directory, SettingsSource(self.directory).resolve().memory)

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
    before = read_memory(directory)
    if memory != before:
        make_private_folder(directory)
        # An earlier release put no mark on a crawl that it ran with credentials.
        had_credentials = any(each.key == CREDENTIALS and each.value for each in before.values)
        is_earlier = CrawlDirectory(directory).has_earlier_format()
        if had_credentials and is_earlier and not read_privacy(directory).has_had_credentials:
            write_privacy(directory, UNKNOWN_CREDENTIALS)
        write_atomically(
            directory / SETTINGS_FILE, msgspec.json.format(msgspec.json.encode(memory)) + b"\n", 0o600
        )
        CrawlDirectory(directory).restore_ownership()


def _lacking_secrets(table: Table) -> tuple[str, ...]:
    """A login's missing field holds up only that login's origin, so it does not count here."""
    return tuple(
        "".join(f"[{part}]" if part.isdigit() else f".{part}" for part in key).lstrip(".")
        for key, holds, value in marked((), table)
        if is_withheld(value) and holds is not Holds.LOGIN_FIELD
    )


def _withhold_login_fields(values: dict[KeyPath, _Value], before: Memory) -> Any:
    """Returns the credentials as they were, if anything had to be taken out of them.

    The fields that an earlier release has stored stay, since they are nowhere else.
    """
    whole = values.get(CREDENTIALS)
    if whole is None or whole in before.values:
        return None
    kept = without_login_fields(CREDENTIALS, whole.value)
    if kept == whole.value:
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
    if isinstance(value, list) and any(isinstance(entry, dict) and "login" in entry for entry in value):
        value = without_login_fields(CREDENTIALS, value)
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:16]


def _file_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]
