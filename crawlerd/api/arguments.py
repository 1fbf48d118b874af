"""The arguments of the Python API, turned into what the commands would be given."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from crawlerd.model.errors import UsageError
from crawlerd.plugins.urls.seeds.files import find_sources
from crawlerd.plugins.urls.seeds.lines import with_scheme
from crawlerd.settings.file import toml_value
from crawlerd.store.lasting_settings import SettingsSource

PathName = str | os.PathLike[str]
Seeds = PathName | Iterable[PathName]


def seed_sources(seeds: Seeds) -> list[Path | str]:
    """A string is always a URL, so that text from a crawled page cannot name a local file. A path is a seed list."""
    if isinstance(seeds, str | os.PathLike):
        seeds = [seeds]
    sources: list[Path | str] = []
    for seed in seeds:
        if isinstance(seed, str):
            sources.append(_as_url(seed.strip()))
        elif os.path.exists(seed):
            sources += find_sources([os.path.abspath(seed)])
        else:
            raise UsageError(f"{os.fspath(seed)}: no such file or folder")
    return sources


def _as_url(text: str) -> str:
    # A URL would silently lose a tab or a line end, and so take in the rest of a seed list's text.
    if with_scheme(text) != text or not set(text).isdisjoint("\t\r\n"):
        raise UsageError(
            f"{text[:80]!r} is not a URL like https://example.org/; give a file of seeds as a pathlib.Path"
        )
    return text


def crawl_directory(path: PathName) -> Path:
    return Path(path).expanduser().absolute()


def settings_source(directory: PathName, settings: Mapping[str, Any]) -> SettingsSource:
    """The settings last, as those of `--set` do. Raises UsageError if one is wrong."""
    overrides = tuple(f"{key}={toml_value(_plain(key, value))}" for key, value in settings.items())
    source = SettingsSource(crawl_directory(directory), None, overrides, lasting=True)
    source.load()
    return source


def _plain(key: str, value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _plain(f"{key}.{name}", item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(key, item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if not isinstance(value, str | int | float):
        raise UsageError(f"{key}: a setting is a string, number, bool, path, list or dict, and not {value!r}")
    return value
