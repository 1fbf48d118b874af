"""What a parse worker is told. Workers read what strangers send, so they are told no secret.

A setting whose type may hold a secret has its default there. `ChildProcess` withholds the environment.
"""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from crawlerd.plugins.loading import Context, Kind, enabled
from crawlerd.settings.schema import Section, Settings, Web
from crawlerd.settings.secrets import KeyPath, is_secret_setting

WORKER_PLUGINS = (
    Kind.PARSER,
    Kind.PARSE_FILTER,
    Kind.URL_NORMALISER,
    Kind.URL_FILTER,
    Kind.SCORING_FILTER,
    Kind.SIGNATURE,
)
_AnySection = TypeVar("_AnySection", bound=Section)


class Briefing(msgspec.Struct):
    """The first message to a worker: what it needs to make its plugins."""

    settings: Settings
    directory: str
    schemes: list[str]
    files: dict[str, str]  # By path, the text of the files that `settings` names.
    hook: str  # The name of its `PageHook`, if it has one.


def briefing_for(context: Context, schemes: Iterable[str], hook: str = "") -> Briefing:
    """A plugin's own options pass only if the plugin runs in the workers."""
    settings = context.settings
    in_workers = {name for kind in WORKER_PLUGINS for name in enabled(kind, settings)}
    options = {name: table for name, table in settings.plugin.items() if name in in_workers}
    # `trust_proxy` and `web.listen` may not be valid without a setting that holds a password.
    settings = replace(settings, fetch=replace(settings.fetch, trust_proxy=False), web=Web())
    settings = replace(_public_part(settings, ()), plugin=options)
    named = set(_texts_in(msgspec.to_builtins(settings)))
    files = {path: text for path, text in context.files.items() if path in named}
    return Briefing(settings, str(context.directory), list(schemes), files, hook)


def _public_part(section: _AnySection, above: KeyPath) -> _AnySection:
    values: dict[str, Any] = {}
    for name in section.__struct_fields__:
        value = getattr(section, name)
        if isinstance(value, Section):
            values[name] = _public_part(value, (*above, name))
        elif not is_secret_setting((*above, name)):
            values[name] = value
    return type(section)(**values)


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _texts_in(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts_in(item)
