"""The guess that a site whose robots.txt names no sitemap has one at /sitemap.xml.

A guess waits in its host's queue like any URL, but has no record. Only if the answer is a sitemap does it reach
the parser and the reducer, which then makes the record. So a wrong guess shows nowhere.
"""

import asyncio
import math
import os
import re
from collections.abc import Mapping
from contextlib import suppress

from msgspec.structs import replace

from crawlerd.core.fetch.commit_buffer import CommitBuffer
from crawlerd.core.fetch.host import LiveHost
from crawlerd.core.messages import Lease
from crawlerd.model.records import DAY_S, CrawlDatum
from crawlerd.plugins.loading import Context
from crawlerd.plugins.parsers.sniff import is_url_list, unzipped
from crawlerd.plugins.protocols.base import HEAD_BYTES, Response
from crawlerd.plugins.protocols.coding import CodingError, decode
from crawlerd.plugins.protocols.download import Download
from crawlerd.plugins.protocols.responses import location_of
from crawlerd.plugins.urls.parts import origin_of, path_of
from crawlerd.plugins.urls.rules import UrlRules

_ASK_AGAIN_S = 30 * DAY_S
_MAX_REDIRECTS = 3
_SITEMAP_PATH = re.compile(r"^[^?]*(?:site-?map|\.xml)", re.I)


class SitemapGuesser:
    """Makes the guesses, and has each origin remember when it is next asked. For the event loop only."""

    def __init__(self, context: Context, commit_buffer: CommitBuffer) -> None:
        self._settings = context.settings
        self._now = context.now
        self._rules = UrlRules(context, ("http", "https"))
        self._commit_buffer = commit_buffer

    def guess_after(self, host: LiveHost, lease: Lease, response: Response) -> Lease | None:
        """The guess that is to follow this answer, if the answer is a page of a site that is due for one."""
        name = origin_of(lease.url)
        origin = host.origin(name)
        if not self._settings.fetch.sitemaps or not origin.wants_sitemap_guess(self._now()):
            return None
        is_page = response.status == 200 and "html" in response.headers.get("content-type", "")
        if not is_page or not self._may_lead_on(lease.datum):
            return None
        origin.is_guessing = True
        url = f"{name}/sitemap.xml"
        if self._rules.refusal(url, seed=True):
            return None
        datum = CrawlDatum(depth=lease.datum.depth + 1, sitemap_of=lease.url)
        sort = lease.sort if math.isfinite(lease.sort) else 1.0
        return Lease(url, sort, datum, self._now(), is_guess=True)

    def _may_lead_on(self, datum: CrawlDatum) -> bool:
        """Whether the pages in a sitemap of this page's site could be crawled."""
        scoring = self._settings.scoring
        is_too_deep = "depth" in scoring.chain and datum.depth + 2 > (datum.max_depth or scoring.depth.max)
        return not (is_too_deep or datum.kept or datum.sitemap_of or datum.is_asset)

    def redirected(self, guess: Lease, response: Response) -> Lease | None:
        """The next guess, if the answer redirects to what looks like a sitemap of the same origin."""
        if not 300 <= response.status < 400 or guess.datum.hops >= _MAX_REDIRECTS:
            return None
        with suppress(ValueError):
            url = self._rules.normalise(location_of(response), guess.url)
            is_likely = origin_of(url) == origin_of(guess.url) and _SITEMAP_PATH.match(path_of(url))
            if is_likely and not self._rules.refusal(url, seed=True):
                return replace(guess, url=url, datum=replace(guess.datum, hops=guess.datum.hops + 1))
        return None

    def found(self, host: LiveHost, guess: Lease) -> None:
        """From now on the sitemap's own record has it fetched."""
        self._ask_again_at(host, guess, math.inf)

    def missed(self, host: LiveHost, guess: Lease) -> None:
        self._ask_again_at(host, guess, self._now() + _ASK_AGAIN_S)

    def failed(self, host: LiveHost, guess: Lease) -> None:
        """The server could not say whether it has a sitemap."""
        self._ask_again_at(host, guess, self._now() + DAY_S)

    def _ask_again_at(self, host: LiveHost, guess: Lease, time_s: float) -> None:
        name = origin_of(guess.url)
        self._commit_buffer.add_origin(name, host.origin(name).sitemap_guessed(time_s))


def not_a_sitemap(headers: Mapping[str, str], start: bytes) -> str | None:
    """For `Request.unwanted`."""
    with suppress(CodingError):
        head = decode(start, headers.get("content-encoding", ""), 4 * HEAD_BYTES, whole=False)
        if is_url_list(unzipped(head, HEAD_BYTES, whole=False)):
            return None
    return "it is no sitemap"


async def is_sitemap(response: Response, download: Download) -> bool:
    if response.status != 200:
        return False
    start = response.body
    if download.spooled is not None:
        start = await asyncio.to_thread(os.pread, download.spooled.fileno(), 4 * HEAD_BYTES, 0)
    return not not_a_sitemap(response.headers, start)
