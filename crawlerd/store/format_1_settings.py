"""The settings that a crawl of format 1 was last run with.

That format stored no settings. But its crawldb has a fingerprint of each one that URLs are judged by, and the
fingerprint of a short value is the value itself, as JSON. The fingerprint of a long one is "#" and a hash.
"""

import json
from functools import cache
from pathlib import Path
from typing import Any

from crawlerd.model.errors import DamageError
from crawlerd.settings.file import flatten
from crawlerd.settings.schema import Settings
from crawlerd.settings.secrets import KeyPath
from crawlerd.store.directory import IDENTITY_FILE

# A crawl that had this default of format 1 is to have the present default.
_FORMER_DEFAULTS = {"scoring.depth.max": 1000}


def former_settings(directory: Path) -> dict[KeyPath, Any] | None:
    """The values that were not the default, with None for each that is known only by its hash.

    Returns None if the crawl has another format, or its crawldb is damaged. Raises Locked if it is in use.
    """
    if (directory / IDENTITY_FILE).exists():  # A shard is sent its settings.
        return None
    shards = sorted(directory.glob("shards-*/*/crawldb"))
    folder = shards[0].parent if shards else directory
    try:
        if (folder / "FORMAT").read_bytes().split()[-1:] != [b"1"]:
            return None
        fingerprints = _fingerprints(folder.resolve())
    except (FileNotFoundError, NotADirectoryError, PermissionError, DamageError):
        return None
    defaults = json.loads(json.dumps(dict(flatten(Settings())))) | _FORMER_DEFAULTS
    values: dict[KeyPath, Any] = {}
    for key in sorted(fingerprints.keys() & dict(flatten(Settings())).keys()):
        if fingerprints[key].startswith("#"):
            values[tuple(key.split("."))] = None
        elif (value := json.loads(fingerprints[key])) != defaults[key]:
            values[tuple(key.split("."))] = value
    for plugins, file in (("filters", "filter_file"), ("normalisers", "normalise_file")):
        if ("urls", file) in values and values.get(("urls", plugins)) == [
            *defaults[f"urls.{plugins}"],
            "regex",
        ]:
            del values["urls", plugins]  # Naming the file had added the plugin.
    return values


@cache
def _fingerprints(folder: Path) -> dict[str, str]:
    """The answer is kept, because a command asks again after it has taken the directory's lock."""
    # It is slow to import, and only a crawl of format 1 needs it here.
    from crawlerd.store.store import Store

    with Store(folder, wait_s=0.1) as store:
        return store.meta().rules
