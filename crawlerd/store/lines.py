"""The lines of `crawl_generate`, which with `crawl_fetch` is the log that a crawl can be rebuilt from."""

from typing import Literal

from msgspec import Struct

from crawlerd.model.records import Seed, Status
from crawlerd.plugins.urls.bans import Ban


class GenerateLine(Struct, omit_defaults=True, gc=False):
    """One of three things: an injected or removed seed, a ban, or the record of a visited URL as it was generated."""

    url: str
    at: float
    sort: float | None = None
    status: Status | None = None
    score: float | None = None
    depth: int = 0
    metadata: dict[str, str] | None = None
    sitemap_of: str = ""
    inject: Literal["keep", "update", "overwrite", "freegen", "remove"] | None = None
    seed: Seed | None = None
    ban: Ban | None = None
    lifted: bool = False
    sets_scope: bool = False  # A seed redirects to this URL, so the URL widens the scope as a seed does.
    needed_by: str = ""  # A page that needs the URL as an asset.
    is_asset: bool = False
    is_guess: bool = False
