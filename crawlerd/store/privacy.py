"""Which of a crawl's pages the public may see.

Credentials are sent only to the origin that they are given for. So a page is private if its origin has ever had any,
and the file PRIVATE lists those origins. It is written before the first request with them. It lies in the crawl
directory itself, so that it outlasts `rebuild crawldb` and `reshard`.

It is not known how an imported page was fetched, nor one that an earlier format fetched. Such a page is in doubt, and
counts as private until it has been fetched again.
"""

import sys
from pathlib import Path
from typing import Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from crawlerd.model.records import CrawlDatum
from crawlerd.plugins.protocols.credentials import credential_origin
from crawlerd.plugins.urls.parts import origin_of
from crawlerd.settings.schema import Settings
from crawlerd.store.directory import CrawlDirectory, write_atomically

MARK_FILE = "PRIVATE"
IMPORTED_AT = "imported_at"  # A key of `CrawlDatum.state`: the time of the latest imported capture.
_UNDATED = sys.float_info.max  # Every page is in doubt, until the next run puts its own time here.


class Privacy(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    has_had_credentials: bool = False
    origins: tuple[str, ...] = ()
    doubt_before: float | None = None  # The pages that were last fetched before this time are in doubt.
    doubt_imports: bool = False

    @property
    def has_doubt(self) -> bool:
        return bool(self.doubt_before or self.doubt_imports)

    def is_private(self, url: str) -> bool:
        """Whether the URL alone makes the page private."""
        return not url.startswith(("http://", "https://")) or origin_of(url) in self.origins

    def shows(self, url: str, datum: CrawlDatum) -> bool:
        is_imported = self.doubt_imports and datum.fetched_at <= datum.state.get(IMPORTED_AT, -1)
        return not (self.is_private(url) or is_imported or self._is_old(datum))

    def needs_fetch(self, url: str, datum: CrawlDatum) -> bool:
        """Whether the page is hidden only because an earlier format fetched it."""
        return self._is_old(datum) and not self.is_private(url)

    def _is_old(self, datum: CrawlDatum) -> bool:
        return datum.fetched_at < (self.doubt_before or 0)

    def with_credentials_of(self, settings: Settings) -> Self:
        origins = {credential_origin(each.origin) for each in settings.fetch.credentials}
        if not origins:
            return self
        return replace(self, has_had_credentials=True, origins=tuple(sorted({*self.origins, *origins})))

    def dated(self, now: float) -> Self:
        return replace(self, doubt_before=now) if self.doubt_before == _UNDATED else self

    def doubt_in_words(self) -> str:
        kinds = {
            "pages that an earlier release fetched": self.doubt_before,
            "imported pages": self.doubt_imports,
        }
        hidden = " and ".join(kind for kind, is_doubted in kinds.items() if is_doubted)
        return f"{hidden} may have needed credentials, so each is hidden until it is fetched again (see docs/web.md)"


UNKNOWN_CREDENTIALS = Privacy(has_had_credentials=True, doubt_before=_UNDATED)


def read_privacy(directory: Path) -> Privacy:
    try:
        return msgspec.json.decode((directory / MARK_FILE).read_bytes(), type=Privacy)
    except (FileNotFoundError, NotADirectoryError):
        # Formats 1 and 2 kept no record of credentials.
        return Privacy(doubt_before=_UNDATED if CrawlDirectory(directory).has_earlier_format() else None)
    except msgspec.DecodeError:  # The mark names no origin, so it could be any.
        return UNKNOWN_CREDENTIALS


def write_privacy(directory: Path, privacy: Privacy) -> None:
    path = directory / MARK_FILE
    data = msgspec.json.format(msgspec.json.encode(privacy)) + b"\n"
    is_due = path.read_bytes() != data if path.exists() else privacy != Privacy()
    if is_due:
        write_atomically(path, data)
        CrawlDirectory(directory).restore_ownership()
