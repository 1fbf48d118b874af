"""A backup's settings: they have no secret, and they name no file outside the backup but those of secrets.

The settings file is written anew from its values, because a comment in it may hold a password.
"""

import logging
import os
import re
import shutil
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from crawlerd.model.errors import UsageError
from crawlerd.settings.file import Table, read_table, set_value, toml_document, with_absolute_paths
from crawlerd.settings.schema import Holds
from crawlerd.settings.secrets import KeyPath, change_marked, marked, value_at, withheld
from crawlerd.store.directory import write_atomically
from crawlerd.store.lasting_settings import (
    Memory,
    SettingsSource,
    own_settings_file,
    read_memory,
    write_memory,
)
from crawlerd.store.privacy import read_privacy, write_privacy

log = logging.getLogger(__name__)
_OUTSIDE_FILES = "settings-files"  # The folder for the files that did not lie in the crawl directory.
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY-----.*?-----END [A-Z ]*PRIVATE KEY-----", re.S)
_HEADING = "# From `crawlerd backup`, which has left out the comments and the secrets.\n"


class SettingsCopy:
    """A crawl's settings as its backup is to have them. `file` is the settings file that `--config` names."""

    def __init__(self, directory: Path, file: Path | None = None) -> None:
        self._directory = directory.resolve()
        self._files: dict[Path, Path] = {}  # By its place in the backup, each file that the settings name.
        self._name = own_settings_file(directory)
        self._table: Table | None = None  # The backup's settings file.
        self._whole: Table = {}
        self._privacy = read_privacy(directory)
        try:
            loaded = SettingsSource(directory, file).resolve()
        except UsageError as error:
            # The pages are saved all the same. The backup names a file that it lacks, so it does not run as it is.
            log.warning("the backup has no settings file: %s", error)
            self._memory = self._portable_memory(read_memory(directory), {}, self._name)
            return
        self._whole = msgspec.to_builtins(loaded.settings)
        self._privacy = self._privacy.with_credentials_of(loaded.settings)
        in_file = read_table(loaded.file) if loaded.file else {}
        self._memory = self._portable_memory(loaded.memory, in_file, self._name if loaded.file else None)
        if loaded.file:
            self._table = self._portable((), in_file)

    def _portable_memory(self, memory: Memory, in_file: Table, name: str | None) -> Memory:
        """A remembered value that overrides a secret or a path in the file takes its place in `in_file`.

        So each secret is missing in one place only, and the backup has no digest that could confirm a guess at it.
        """
        values = []
        for each in memory.values:
            if each.value is not None and marked(each.key, value_at(in_file, each.key)):
                set_value(in_file, each.key, each.value)
                continue
            kept = replace(each, value=self._portable(each.key, each.value))
            values.append(kept.over({}) if marked(each.key, each.value) else kept)
        return Memory(name, tuple(values), has_format_1_settings=memory.has_format_1_settings)

    def write(self, destination: Path) -> None:
        for place, source in self._files.items():
            target = destination / place
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir():
                shutil.copytree(source, target, ignore=shutil.ignore_patterns(".*"))
            else:  # A file of certificates may have their keys too.
                write_atomically(target, _PRIVATE_KEY.sub(b"", source.read_bytes()))
        if self._table is not None:
            text = _HEADING + toml_document(self._table)
            write_atomically(destination / self._name, text.encode(), 0o600)
        write_memory(destination, self._memory)
        write_privacy(destination, self._privacy)

    def _portable(self, key: KeyPath, value: Any) -> Any:
        value = with_absolute_paths(key, value, self._directory)
        return change_marked(key, withheld(key, value, self._whole), self._place_of)

    def _place_of(self, key: KeyPath, holds: Holds, value: Any) -> Any:
        """A path that lies in the backup is given from the backup's folder, so that the two move together."""
        if holds not in (Holds.FILE, Holds.MODEL, Holds.SECRET_FILE) or not os.path.isabs(str(value)):
            return value
        path = Path(os.path.normpath(value))
        folder = path.parent.resolve()
        is_inside = folder.is_relative_to(self._directory)
        if is_inside:
            place = folder.relative_to(self._directory) / path.name
        if holds is Holds.SECRET_FILE or not os.access(path, os.R_OK):
            return f"./{place}" if is_inside else value
        if not is_inside:
            place = Path(_OUTSIDE_FILES, str(len(self._files) + 1), path.name)
            while (self._directory / place).exists():  # This crawl may itself have come from a backup.
                place = place.parent / "new" / path.name
        self._files[place] = path
        return f"./{place}"
