"""A backup's settings: they have no secret, and they name no file outside the backup but those of secrets.

The settings file is written anew from its values, because a comment in it may hold a password.
"""

import os
import re
import shutil
from pathlib import Path
from typing import Any

from crawlerd.model.errors import UsageError
from crawlerd.settings.file import read_table, toml_document, with_absolute_paths
from crawlerd.settings.schema import Holds
from crawlerd.settings.secrets import KeyPath, change_marked, withheld
from crawlerd.store.credentials_mark import has_credentials_mark, put_credentials_mark
from crawlerd.store.directory import write_atomically
from crawlerd.store.lasting_settings import SettingsSource, memory_for_backup, own_settings_file, write_memory

_OUTSIDE_FILES = "settings-files"  # The folder for the files that did not lie in the crawl directory.
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY-----.*?-----END [A-Z ]*PRIVATE KEY-----", re.S)
_HEADING = "# From `crawlerd backup`, which has left out the comments and the secrets.\n"


class SettingsCopy:
    """Reads a crawl's settings when it is made, so that a mistake in them stops a backup before it begins."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory.resolve()
        self._files: dict[Path, Path] = {}  # By its place in the backup, each file that the settings name.
        loaded = SettingsSource(directory).resolve()
        self._had_credentials = bool(loaded.settings.fetch.credentials) or has_credentials_mark(directory)
        self._name = own_settings_file(directory)
        in_file = read_table(loaded.file) if loaded.file else {}
        self._table = self._portable((), in_file) if loaded.file else None
        self._memory = memory_for_backup(
            loaded.memory, self._name if loaded.file else None, in_file, self._portable
        )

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
        if self._had_credentials:
            put_credentials_mark(destination)

    def _portable(self, key: KeyPath, value: Any) -> Any:
        value = with_absolute_paths(key, value, self._directory)
        return change_marked(key, withheld(key, value), self._place_of)

    def _place_of(self, key: KeyPath, holds: Holds, value: Any) -> Any:
        """A path that lies in the backup is given from the backup's folder, so that the two move together."""
        if holds not in (Holds.FILE, Holds.MODEL, Holds.SECRET_FILE) or not os.path.isabs(str(value)):
            return value
        path = Path(os.path.normpath(value))
        folder = path.parent.resolve()
        is_inside = folder.is_relative_to(self._directory)
        if is_inside:
            place = folder.relative_to(self._directory) / path.name
        if holds is Holds.SECRET_FILE or not path.exists():
            return f"./{place}" if is_inside else value
        if not os.access(path, os.R_OK):
            raise UsageError(f"{'.'.join(key)}: cannot read {path}, which the backup needs")
        if not is_inside:
            place = Path(_OUTSIDE_FILES, str(len(self._files) + 1), path.name)
            while (self._directory / place).exists():  # This crawl may itself have come from a backup.
                place = place.parent / "new" / path.name
        self._files[place] = path
        return f"./{place}"
