"""The plugins that one set of settings calls for, made and so checked."""

import hashlib
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import msgspec

from crawlerd.plugins import loading
from crawlerd.plugins.loading import Context, Kind
from crawlerd.plugins.protocols.base import WEB_SCHEMES
from crawlerd.settings.file import flatten_with_secrets
from crawlerd.settings.schema import Holds, Settings
from crawlerd.settings.secrets import is_secret_setting, marked

_SHOWN_BYTES = 60


def context_for(settings: Settings, directory: Path, now: Callable[[], float] = time.time) -> Context:
    loading.check_names(settings)
    return Context(settings, directory, now)


def protocols_by_scheme(context: Context) -> dict[str, Any]:
    loaded = loading.load(Kind.PROTOCOL, context).values()
    return {scheme: protocol for protocol in reversed(loaded) for scheme in protocol.schemes}


def enabled_schemes(context: Context) -> Iterable[str]:
    """For code that fetches nothing. The default protocol is not loaded, since aiohttp is slow to import."""
    if loading.enabled(Kind.PROTOCOL, context.settings) == ["http"]:
        return WEB_SCHEMES
    return protocols_by_scheme(context)


def check_plugins(context: Context) -> None:
    """Make every enabled plugin once, so that a bad one stops a start or a reload before it begins."""
    for kind in Kind:
        loading.load(kind, context)


def fingerprints(settings: Settings, *prefixes: str) -> dict[str, str]:
    """For each setting under these prefixes, a short text that changes when its value does, or a file that it names.

    The texts are logged. So a long value is given as a hash, and so is any that may hold a secret.
    """
    found = {}
    for key, value in flatten_with_secrets(settings):
        if key.startswith(prefixes):
            data = msgspec.json.encode(value, order="sorted")
            for _, holds, path in marked(tuple(key.split(".")), value):
                if holds is Holds.FILE and Path(path).is_file():
                    data += Path(path).read_bytes().ljust(_SHOWN_BYTES)
            may_be_secret = bool(value) and is_secret_setting(tuple(key.split(".")))
            if may_be_secret or len(data) > _SHOWN_BYTES:
                found[key] = "#" + hashlib.sha256(data).hexdigest()[:12]
            else:
                found[key] = data.decode()
    return found


def fingerprint(settings: Settings, *prefixes: str) -> str:
    return hashlib.sha256(msgspec.json.encode(fingerprints(settings, *prefixes))).hexdigest()[:16]
