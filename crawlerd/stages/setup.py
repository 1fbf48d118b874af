"""The plugins that one set of settings calls for, made and so checked."""

import hashlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from crawlerd import plugins
from crawlerd.config import PATH_KEYS, Settings
from crawlerd.plugins import Context, Kind
from crawlerd.settings_file import flatten


def context_for(settings: Settings, directory: Path, now: Callable[[], float] = time.time) -> Context:
    plugins.check_names(settings)
    return Context(settings, directory, now)


def protocols_by_scheme(context: Context) -> dict[str, Any]:
    loaded = plugins.load(Kind.PROTOCOL, context).values()
    return {scheme: protocol for protocol in reversed(loaded) for scheme in protocol.schemes}


def check_plugins(context: Context) -> None:
    """Make every enabled plugin once, so that a bad one stops a start or a reload before it begins."""
    for kind in Kind:
        plugins.load(kind, context)


def fingerprint(settings: Settings, *prefixes: str) -> str:
    """Changes when any setting under these prefixes does, or a file that one of them names."""
    digest = hashlib.sha256()
    for key, value in flatten(settings):
        if key.startswith(prefixes):
            digest.update(msgspec.json.encode([key, value], order="sorted"))
            if key in PATH_KEYS and value and Path(value).is_file():
                digest.update(Path(value).read_bytes())
    return digest.hexdigest()[:16]
