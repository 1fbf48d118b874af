"""Keeping the values of `login.fields` out of what a crawl stores: its remembered settings, and its backups."""

import re
import tomllib
from pathlib import Path
from typing import Any

from crawlerd.settings_file import WITHHELD, read_text, value_at

CREDENTIALS = ("fetch", "credentials")
_SECRET_NAME = re.compile(r"pass|pw|^p$|secret|token|key|pin$|code|kennwort", re.I)
# A TOML string of any of the four kinds, after its "=".
_STRING = re.compile(
    r"""(?P<key>[\w-]+|"[^"\n]*"|'[^'\n]*')(?P<equals>[ \t]*=[ \t]*)"""
    r'''(?P<value>"""(?:[^\\]|\\.)*?"{3,5}|"(?:[^"\\\n]|\\.)*"|'{3}.*?'{3,5}|'[^'\n]*')''',
    re.S,
)


def without_login_values(credentials: Any) -> Any:
    """A value of `fetch.credentials`, with the secrets of its logins withheld."""
    if not isinstance(credentials, list):
        return credentials
    kept = []
    for entry in credentials:
        if values := _written_values(entry):
            login = entry["login"]
            entry = entry | {"login": login | {"fields": login["fields"] | dict.fromkeys(values, WITHHELD)}}
        kept.append(entry)
    return kept


def file_without_login_values(path: Path) -> bytes:
    """A settings file, with its login fields withheld. A file that has none is unchanged."""
    data = path.read_bytes()
    text = read_text(path, "settings")
    try:
        credentials = value_at(tomllib.loads(text), CREDENTIALS)
    except tomllib.TOMLDecodeError:
        return data
    entries = credentials if isinstance(credentials, list) else []
    secrets = [pair for entry in entries for pair in _written_values(entry).items()]
    if not secrets:
        return data

    def withhold(found: re.Match[str]) -> str:
        try:
            (pair,) = tomllib.loads(found[0]).items()
        except tomllib.TOMLDecodeError:  # The match lies in a comment.
            return found[0]
        return f'{found["key"]}{found["equals"]}"{WITHHELD}"' if pair in secrets else found[0]

    return _STRING.sub(withhold, text).encode()


def _written_values(entry: Any) -> dict[str, str]:
    """The fields that may be secrets. Beside one that names a file or a variable, a user name is none."""
    fields = value_at(entry, ("login", "fields"))
    if not isinstance(fields, dict):
        return {}
    written = {name: value for name, value in fields.items() if isinstance(value, str)}
    if len(written) == len(fields):
        return written
    return {name: value for name, value in written.items() if _SECRET_NAME.search(name)}
