"""How each origin's login stands, so that no restart tries a refused password again.

`logins/` has one small JSON file for each origin whose login is in trouble. The files lie outside the crawldb,
because one must be on disk before a password is sent, and because all shards and `parsechecker` share them.
"""

import re
from pathlib import Path
from urllib.parse import quote, unquote

import msgspec

from crawlerd.plugins.urls.parts import host_of
from crawlerd.store.directory import CrawlDirectory, make_private_folder, write_atomically

LOGINS_FOLDER = "logins"
MAX_TRIES = 2


class LoginState(msgspec.Struct, frozen=True, omit_defaults=True):
    tries: int = 0  # How often in a row the form was sent, and no session is known to have come of it.
    # What those tries used. It tells when the credentials change, and is too short to confirm a guess at them.
    mark: str = ""
    refusal: str = ""  # How the latest try ended.
    trouble: str = ""  # Why the origin waits.


class LoginStates:
    """Each call reads or writes the disk. Any thread may call it."""

    def __init__(self, directory: Path) -> None:
        """`directory` is that of a crawl or of one of its shards. Where there is no crawl, nothing is stored."""
        is_shard = re.fullmatch(r"shards-\d+", directory.parent.name) and directory.name.isdigit()
        self._crawl = CrawlDirectory(directory)
        self._folder = (directory.parent.parent if is_shard else directory) / LOGINS_FOLDER
        self._unstored: dict[str, LoginState] = {}

    def get(self, origin: str) -> LoginState:
        try:
            return msgspec.json.decode(self._path(origin).read_bytes(), type=LoginState)
        except (FileNotFoundError, NotADirectoryError):
            return self._unstored.get(origin, LoginState())
        except msgspec.DecodeError:
            return LoginState(MAX_TRIES, refusal=f"or else {self._path(origin)} is damaged")

    def put(self, origin: str, state: LoginState) -> None:
        if not self._crawl.format_file.exists():
            self._unstored[origin] = state
        elif state == LoginState():
            self._path(origin).unlink(missing_ok=True)
        elif state != self.get(origin):
            make_private_folder(self._folder)
            write_atomically(self._path(origin), msgspec.json.encode(state) + b"\n", 0o600)
            CrawlDirectory(self._folder.parent).restore_ownership()

    def forget(self, host: str) -> bool:
        """Allow new tries at each of the host's origins. Returns whether any was in trouble."""
        paths = [
            path for path in self._folder.glob("http*.json") if host_of(unquote(path.stem) + "/") == host
        ]
        for path in paths:
            path.unlink(missing_ok=True)
        return bool(paths)

    def _path(self, origin: str) -> Path:
        return self._folder / f"{quote(origin, safe='')}.json"
