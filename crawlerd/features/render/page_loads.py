"""All that one page loads: its limits, its order, and what went wrong."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from crawlerd.features.render import wire
from crawlerd.features.render.browsers import RenderError
from crawlerd.features.render.cache import MAX_AGE_S, ResourceCache
from crawlerd.features.render.headers import for_server
from crawlerd.features.render.loader import Loaded, Loader, Wanted
from crawlerd.model.reasons import Reason
from crawlerd.model.records import CrawlDatum
from crawlerd.plugins.protocols.cookies import CookieJar
from crawlerd.plugins.urls.normalise import resolve, tidy_escapes, without_userinfo
from crawlerd.plugins.urls.parts import domain_of, host_of, origin_of, path_of
from crawlerd.settings.schema import MIB, Render

_SHOWN_URL_CHARS = 200
_HOSTS_AT_ONCE = 6  # This bounds the request slots and the memory that one page can take.
_NOT_FOUND = (404, 410)
_MAX_DATA_BYTES = 16_384  # A short page shows no larger answer, and its error messages may well be in one.


@dataclass(frozen=True)
class LoadRules:
    """What the loads of all pages share."""

    limits: Render
    loader: Loader
    cache: ResourceCache
    refusal: Callable[[str], object]  # Why the operator has ruled out a URL, or a false value.
    trusted_origins: frozenset[str]  # Those that have credentials.
    allows_post: Callable[[str], bool]  # Whether the page at a URL may POST to its own origin.
    now: Callable[[], float]


class PageLoads:
    """For one rendering of one page, on the event loop."""

    def __init__(
        self,
        rules: LoadRules,
        url: str,
        datum: CrawlDatum,
        follows_fetch: bool,
        cookies: CookieJar | None = None,
    ) -> None:
        """`follows_fetch` says that no other page has loaded anything from the host since this one was fetched.

        `cookies` are those of the page's visit.
        """
        self.note = ""  # The gravest problem so far.
        self.cause = Reason.OTHER  # Of the problem in `note`.
        self.may_lack_content = False  # Whether the page's own site has failed it, in a way that may pass.
        self._was_refused = False  # Whether a request to its own site came to nothing, for whatever reason.
        self.loaded: set[str] = set()  # The URLs that have answered with content or a redirect.
        self._rules = rules
        self._cookies = CookieJar() if cookies is None else cookies.copy()
        self._origin = origin_of(url)
        self._may_post = rules.allows_post(url)
        self._has_settled = False
        self._domain = domain_of(host_of(url))
        self._visited = {host_of(url)} if follows_fetch else set()
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        # A recrawl must see the scripts as they were when it fell due, since they may hold the content.
        self._cached_since = max(rules.now() - MAX_AGE_S, datum.due_at if datum.fetched_at else 0.0)
        self._room = asyncio.Semaphore(_HOSTS_AT_ONCE)
        self._requests = 0
        self._bytes = 0
        self._resting: set[str] = set()  # Hosts, as is the next.
        self._requesting: set[str] = set()
        self._gravity = 0
        self._name = _last_name(url.partition("#")[2] or path_of(url))
        self._own_data: dict[str, int] = {}  # The status of each request for data that bears the page's name.
        self._lacks_own_data = False  # Whether a request that bears the page's name has failed.
        self._small_answers: list[bytes] = []  # To requests for data.

    @property
    def missing_url(self) -> str:
        """The page's own data, if none of that exists."""
        is_missing = all(status in _NOT_FOUND for status in self._own_data.values())
        return _shown(next(iter(self._own_data), "")) if is_missing else ""

    @property
    def is_resting(self) -> bool:
        return bool(self._resting) and not self._requesting

    @property
    def partial_data(self) -> list[bytes] | None:
        """As in `Rendering`. Once the page's own data has failed, no other data can vouch for its text."""
        if not self._was_refused:
            return None
        return [] if self._lacks_own_data else self._small_answers

    def settled(self) -> None:
        self._has_settled = True

    def ran_out_of_time(self) -> None:
        is_loading = any(domain_of(host) == self._domain for host in self._resting | self._requesting)
        reason = f"it was not done within render.timeout_s ({self._rules.limits.timeout_s:g} s)"
        self._note(reason, gravity=3, may_lack_content=is_loading and not self._has_settled)

    def _is_past_limits(self) -> bool:
        """A page that has settled only gets no more. For any other, this raises RenderError."""
        limits = self._rules.limits
        if self._requests > limits.max_requests:
            reason = f"it made more than render.max_requests ({limits.max_requests})"
        elif self._bytes > limits.max_bytes:
            reason = f"it loaded more than render.max_bytes ({limits.max_bytes / MIB:g} MiB)"
        else:
            return False
        if not self._has_settled:
            raise RenderError(reason)
        self._note(reason, gravity=3)
        return True

    async def load(self, wanted: wire.Load) -> wire.Resource | None:
        self._requests += 1
        if self._is_past_limits():
            return None
        try:
            url = without_userinfo(resolve(wanted.url))
        except ValueError:
            return None
        if not url.startswith(("http://", "https://")):
            return None
        host = host_of(url).removesuffix(".")
        url = url.replace(host_of(url), host, 1)  # With a final dot, a host would have a second gate.
        if not host:
            return None
        async with self._turns[host], self._room:
            loaded = await self._load(host, url, wanted)
        if loaded.lacks_session:
            raise RenderError(loaded.problem, may_pass=True)
        if loaded.problem:
            self._note_problem(host, url, wanted, loaded)
        if loaded.resource is None:
            return None
        if loaded.resource.status < 400:
            self.loaded.add(url)
        is_redirect = 300 <= loaded.resource.status < 400
        if not wanted.is_static and not is_redirect:
            if loaded.resource.status == 200 and len(loaded.resource.body) <= _MAX_DATA_BYTES:
                self._small_answers.append(loaded.resource.body)
            if self._bears_name(url):
                self._own_data[url] = loaded.resource.status
        self._bytes += len(loaded.resource.body)
        return None if self._is_past_limits() else loaded.resource

    async def _load(self, host: str, url: str, wanted: wire.Load) -> Loaded:
        rules = self._rules
        if reason := self._why_not_sent(url, wanted) or rules.refusal(tidy_escapes(url)):
            return Loaded(problem=str(reason))
        key = url, self._origin
        if wanted.is_static and (cached := rules.cache.get(key, self._cached_since)):
            return Loaded(cached)
        # A stranger's page must not be able to make requests in the operator's name.
        anonymous = origin_of(url) != self._origin and self._origin not in rules.trusted_origins
        request = Wanted(url, for_server(wanted.headers), anonymous, host in self._visited, wanted.body)
        # Other pages get a script or a style sheet from the cache, so it must not depend on this page's cookies.
        cookies = None if wanted.is_static else self._cookies
        self._resting.add(host)
        try:
            loaded = await rules.loader.load(request, cookies, on_request=lambda: self._requesting.add(host))
        finally:
            self._resting.discard(host)
            self._requesting.discard(host)
        self._visited.add(host)
        if wanted.is_static and loaded.resource is not None:
            rules.cache.put(key, loaded.resource, rules.now())
        return loaded

    def _why_not_sent(self, url: str, wanted: wire.Load) -> str:
        if wanted.method in ("GET", "HEAD"):
            return ""
        if wanted.method != "POST" or origin_of(url) != self._origin:
            return f"a page may not {wanted.method} there"
        if not self._may_post:
            return "a POST needs allow_post in [[sites]]"
        return "its body is a file, a stream or too large" if wanted.body is None else ""

    def _bears_name(self, url: str) -> bool:
        return bool(self._name) and _last_name(path_of(url)) == self._name

    def _note_problem(self, host: str, url: str, wanted: wire.Load, loaded: Loaded) -> None:
        if not wanted.is_static and loaded.resource is not None and loaded.resource.status in _NOT_FOUND:
            return  # Scripts often ask for data that need not exist.
        is_own = domain_of(host) == self._domain
        self._was_refused |= is_own
        self._lacks_own_data |= is_own and self._bears_name(url)
        may_lack_content = loaded.may_pass and is_own
        gravity = 3 if may_lack_content else 2 if is_own or loaded.may_pass else 1
        self._note(f"{_shown(url)} was not loaded: {loaded.problem}", gravity, may_lack_content, loaded.cause)

    def _note(
        self, reason: str, gravity: int, may_lack_content: bool = False, cause: Reason = Reason.OTHER
    ) -> None:
        self.may_lack_content |= may_lack_content
        if gravity > self._gravity:
            self._gravity = gravity
            self.note = reason
            self.cause = cause


def _last_name(path: str) -> str:
    """As "intro", for "/guide/intro.md?v=2" or "/guide/intro/"."""
    return path.partition("?")[0].rstrip("/").rpartition("/")[2].partition(".")[0].lstrip("!")


def _shown(url: str) -> str:
    """A query may hold a token, or differ from one visit to the next."""
    return url.partition("?")[0][:_SHOWN_URL_CHARS]
