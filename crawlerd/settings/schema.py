"""Typed settings: the one place for each default. `config/crawlerd.toml` explains every key."""

import ipaddress
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum, auto
from typing import Annotated, Any, Literal
from urllib.parse import unquote, urlsplit

from msgspec import Meta, Struct, field
from msgspec.structs import force_setattr

from crawlerd.model.records import CENTURY_S, DAY_S, MAX_SCORE, MAX_VERSIONS

MIB = 1 << 20
MAX_SITE_FIELDS = 50

Count = Annotated[int, Meta(ge=1, le=1 << 48)]
Seconds = Annotated[float, Meta(ge=0, le=CENTURY_S)]
Period = Annotated[float, Meta(gt=0, le=CENTURY_S)]
LanguageTag = Annotated[str, Meta(pattern=r"^[A-Za-z]{1,8}(-[A-Za-z0-9]{1,8})*\Z")]
HeaderName = Annotated[str, Meta(pattern=r"^[\w-]+\Z")]
HeaderValue = Annotated[str, Meta(pattern=r"^[ -~]*\Z")]
RenderMode = Literal["auto", "off", "always"]
Weight = Annotated[float, Meta(ge=0, le=MAX_SCORE)]


class Holds(Enum):
    """A mark on a setting's type. It alone decides what `config`, a backup and a parse worker get of the setting."""

    SECRET = auto()
    LOGIN_FIELD = auto()  # A secret that a crawl does not even remember.
    USERNAME = auto()  # Without a password beside it, it is a token, and so a secret.
    URL_WITH_LOGIN = auto()  # Any USER:PASSWORD@ in it is a secret.
    PLUGIN_OPTIONS = auto()  # Each value is a secret, unless the plugin lists the option in `public_options`.
    FILE = auto()  # A backup has a copy. A relative path starts from the settings file's folder.
    SECRET_FILE = auto()  # As FILE, but a backup has no copy.
    MODEL = auto()  # As FILE if it is the path of a folder, and otherwise a model's name.


SecretText = Annotated[str, Meta(extra={"holds": Holds.SECRET})]
SecretHeader = Annotated[HeaderValue, Meta(extra={"holds": Holds.SECRET})]
LoginField = Annotated[str, Meta(extra={"holds": Holds.LOGIN_FIELD})]
UrlWithLogin = Annotated[str, Meta(extra={"holds": Holds.URL_WITH_LOGIN})]
PluginOptions = Annotated[dict[str, dict[str, Any]], Meta(extra={"holds": Holds.PLUGIN_OPTIONS})]
File = Annotated[str, Meta(extra={"holds": Holds.FILE})]
SecretFile = Annotated[str, Meta(extra={"holds": Holds.SECRET_FILE})]
Username = Annotated[str, Meta(extra={"holds": Holds.USERNAME})]
Model = Annotated[str, Meta(min_length=1, extra={"holds": Holds.MODEL})]


class Section(Struct, frozen=True):
    """A table of the settings file. `__post_init__` raises ValueError("key: what is wrong")."""


class Agent(Section, frozen=True):
    name: Annotated[str, Meta(pattern=r"^[A-Za-z][A-Za-z0-9_-]*\Z")] = "crawlerd"
    contact: HeaderValue | None = None


class Scope(Section, frozen=True):
    mode: Literal["host", "prefix", "domain", "web"] = "host"
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()


class Urls(Section, frozen=True):
    normalisers: tuple[str, ...] = ("basic",)
    filters: tuple[str, ...] = ("patterns",)
    max_length: Count = 4096
    drop_parameters: tuple[str, ...] = (
        "utm_*", "gclid", "dclid", "gbraid", "wbraid", "fbclid", "msclkid", "yclid", "mc_cid", "mc_eid", "_ga", "_gl",
        "jsessionid", "phpsessid", "aspsessionid*", "cfid", "cftoken",
    )  # fmt: skip
    filter_file: File | None = None
    normalise_file: File | None = None

    def __post_init__(self) -> None:
        for file, plugins in ((self.filter_file, "filters"), (self.normalise_file, "normalisers")):
            if file and "regex" not in getattr(self, plugins):  # Naming a file enables its plugin.
                force_setattr(self, plugins, (*getattr(self, plugins), "regex"))


class Generate(Section, frozen=True):
    top_n: Count = 10_000
    max_per_host: Count | None = None
    min_score: Weight | None = None
    recrawl_share: Annotated[float, Meta(ge=0, le=1)] = 0.25


class Secret(Section, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Where a secret is kept, in place of the secret itself."""

    file: SecretFile | None = None
    env: str | None = None

    def __post_init__(self) -> None:
        if bool(self.file) == bool(self.env):
            raise ValueError("file: give either this or env")


class Login(Section, frozen=True, forbid_unknown_fields=True):
    url: UrlWithLogin  # Of the page with the form.
    fields: Annotated[dict[str, LoginField | Secret], Meta(min_length=1)]


class Credential(Section, frozen=True, forbid_unknown_fields=True):
    origin: UrlWithLogin
    username: Username | None = None
    password: SecretText | Secret | None = None
    bearer: SecretHeader | Secret | None = None
    headers: dict[HeaderName, SecretHeader | Secret] = field(default_factory=dict)
    login: Login | None = None
    cookies_file: SecretFile | None = None
    signed_out: str | None = None  # A text that a page has only if it refuses a stranger.

    @property
    def has_session(self) -> bool:
        return self.login is not None or bool(self.cookies_file)

    def __post_init__(self) -> None:
        if self.username is not None and self.bearer is not None:
            raise ValueError("bearer: give either this or a username")
        if self.login is not None and self.cookies_file:
            raise ValueError("cookies_file: give either this or a login")
        if self.signed_out is not None and not self.has_session:
            raise ValueError("signed_out: it needs a login or a cookies_file")
        if self.has_session and "cookie" in map(str.lower, self.headers):
            raise ValueError("headers: a Cookie header would replace the session's cookies")
        has_other_means = self.bearer or self.headers or self.has_session
        if self.username is None and (self.password is not None or not has_other_means):
            raise ValueError(
                "username: give this with a password, or bearer, or headers, or login, or cookies_file"
            )


class Fetch(Section, frozen=True):
    protocols: tuple[str, ...] = ("http",)
    concurrency: Count = 256
    per_host: Count = 1
    per_ip: Count = 8
    queue_mode: Literal["host", "domain", "ip"] = "host"
    delay_s: Seconds = 1.0
    timeout_s: Period = 60.0
    max_bytes: Count = 16 * MIB
    buffer_bytes: Count = 128 * MIB
    attempts: Annotated[int, Meta(ge=1, le=6)] = 3
    allow_networks: tuple[str, ...] = ()
    nameservers: tuple[str, ...] = ()
    ca_file: File | None = None
    proxy: Annotated[UrlWithLogin, Meta(pattern=r"^(http|socks4|socks5h?)://[^/]+:\d{1,5}/?\Z")] | None = None
    trust_proxy: bool = False
    cookies: bool = True
    languages: Annotated[tuple[LanguageTag, ...], Meta(max_length=50)] = ()
    credentials: tuple[Credential, ...] = ()
    sitemaps: bool = True
    assets: bool = False
    file_roots: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.protocols:
            raise ValueError("protocols: with none, nothing could be fetched")
        try:
            urlsplit(self.proxy or "").port  # noqa: B018  A library's own error would repeat the password.
        except ValueError:
            raise ValueError("proxy: it is not a URL; any USER:PASSWORD@ must be percent-encoded") from None
        if self.trust_proxy and (not self.proxy or self.queue_mode == "ip"):
            raise ValueError('trust_proxy: it needs fetch.proxy, and cannot go with fetch.queue_mode = "ip"')
        if relative := next((root for root in self.file_roots if not root.startswith("/")), None):
            raise ValueError(f"file_roots: {relative!r} is not an absolute path")
        for server in self.nameservers:
            port = re.fullmatch(r"([\d.]+|\[.*\]):(\d{1,5})", server)
            try:
                ipaddress.ip_address(port[1].strip("[]") if port and 0 < int(port[2]) < 65536 else server)
            except ValueError:
                raise ValueError(
                    f"nameservers: {server!r} is not an IP address, with or without a port"
                ) from None
        for block in self.allow_networks:
            try:
                ipaddress.ip_network(block, strict=False)
            except ValueError:
                raise ValueError(f"allow_networks: {block!r} is not a CIDR block like 10.0.0.0/8") from None


class Parsing(Section, frozen=True):
    parsers: tuple[str, ...] = ("html", "text", "sitemap", "pdf", "office")
    filters: tuple[str, ...] = ("metadata", "fields", "content")
    signature: str = "text"
    workers: Annotated[int, Meta(ge=1, le=256)] | None = None
    timeout_s: Period = 30.0
    max_outlinks: Count = 50_000
    metatags: tuple[str, ...] = ("description", "keywords")


class Render(Section, frozen=True):
    mode: RenderMode = "auto"
    browser: Annotated[str, Meta(min_length=1)] | None = None
    concurrency: Annotated[int, Meta(ge=1, le=256)] = 4
    timeout_s: Period = 30.0
    max_requests: Count = 500
    max_bytes: Count = 64 * MIB
    max_memory_bytes: Count = 1024 * MIB


class Site(Section, frozen=True, forbid_unknown_fields=True):
    """Settings for the URLs that start with `url`. `Settings` fills in the keys of `_INHERITED` that are None."""

    url: str
    main: str | None = None  # A CSS selector for the main content.
    drop: tuple[str, ...] = ()  # CSS selectors for what is no part of it.
    fields: dict[str, str] = field(default_factory=dict)
    obey_robots_meta: bool | None = None  # Whether noindex and nofollow count.
    obey_robots_txt: bool | None = None  # An owner may turn this off for a site of their own.
    # Whether to request, with credentials or a session, a URL that seems to act.
    follow_actions: bool = False
    render: RenderMode | None = None  # In place of `render.mode`.
    allow_post: bool = False  # Whether a rendered page may POST to its own origin.

    def __post_init__(self) -> None:
        force_setattr(self, "url", _site_url(self.url.strip()))
        if len(self.fields) > MAX_SITE_FIELDS:
            raise ValueError(f"fields: there are {len(self.fields)}, and a site may have {MAX_SITE_FIELDS}")
        for name in self.fields:
            if not re.fullmatch(r"[\w-]{1,64}", name):
                raise ValueError(f"fields: {name!r} is not a name of letters, digits, _ and -")


# An entry takes these keys from the entry that it lies in, or else has these defaults. Selectors fit one layout,
# and the permission to act must be given expressly, so the other keys are not inherited.
_INHERITED = {"obey_robots_meta": True, "obey_robots_txt": True, "render": None}


def _inherit(sites: tuple[Site, ...]) -> None:
    earlier: list[Site] = []
    for site in sorted(sites, key=lambda site: len(unquote(site.url))):
        outer = _longest_match(earlier, site.url)
        for name, default in _INHERITED.items():
            if getattr(site, name) is None:
                force_setattr(site, name, getattr(outer, name) if outer else default)
        earlier.append(site)


def _longest_match(sites: Iterable[Site], url: str) -> Site | None:
    url = unquote(url)  # A character may be written with or without an escape.
    matching = [site for site in sites if url.startswith(unquote(site.url))]
    return max(matching, key=lambda site: len(unquote(site.url)), default=None)


def _site_url(typed: str) -> str:
    """The start of a URL, spelt as the crawl spells URLs."""
    from ada_url import URL  # Settings without sites need not load it.

    shown = re.sub(r"^(\w+://)?.*:.*@", r"\1", typed, flags=re.S)  # An error must not repeat a password.
    if not re.match(r"[a-z][a-z0-9+.-]*://", typed, re.I):
        raise ValueError(f"url: {shown!r} has no scheme; start it with https:// or http://, as the site does")
    if "*" in typed or "#" in typed:
        raise ValueError(f"url: {shown!r} has a * or a #; give only what the URLs start with")
    try:
        url = URL(typed)
    except ValueError:
        raise ValueError(f"url: {shown!r} is not a URL") from None
    if url.username or url.password:
        raise ValueError("url: it has a user name or password, which belong in fetch.credentials")
    url.hostname = url.hostname.removesuffix(".")
    return str(url.href)


class Schedule(Section, frozen=True):
    mode: str = "adaptive"
    interval_s: Period = 7 * DAY_S
    min_interval_s: Period = DAY_S
    max_interval_s: Period = 90 * DAY_S
    grace_s: Seconds = 7 * DAY_S

    def __post_init__(self) -> None:
        if self.min_interval_s > self.max_interval_s:
            raise ValueError("min_interval_s: it is above schedule.max_interval_s")


class Dedup(Section, frozen=True):
    mode: Literal["exact", "near", "off"] = "exact"


class Traps(Section, frozen=True):
    enabled: bool = True
    budget: Count = 200


class Opic(Section, frozen=True):
    mode: Literal["conserving", "nutch"] = "conserving"
    internal_weight: Weight = 1.0
    external_weight: Weight = 1.0
    index_power: Annotated[float, Meta(ge=0, le=4)] | None = None


class Depth(Section, frozen=True):
    max: Count = 10_000


class UrlMeta(Section, frozen=True):
    tags: tuple[str, ...] = ()


class LinkRank(Section, frozen=True):
    damping: Annotated[float, Meta(ge=0, le=0.99)] = 0.85
    tolerance: Annotated[float, Meta(ge=1e-9, le=0.5)] = 0.01
    index_power: Annotated[float, Meta(ge=0, le=4)] = 0.1
    cpu_share: Annotated[float, Meta(ge=0.01, le=1)] = 0.2
    ignore_same_host: bool = False
    ignore_same_domain: bool = False
    one_link_per_page: bool = False
    one_link_per_domain: bool = False


class Metadata(Section, frozen=True):
    db_keys: tuple[str, ...] = ()
    content_keys: tuple[str, ...] = ()
    parse_keys: tuple[str, ...] = ()


class Tld(Section, frozen=True):
    boosts: dict[str, Weight] = field(default_factory=dict)


class Similarity(Section, frozen=True):
    gold_file: File | None = None
    stopword_file: File | None = None
    measure: Literal["cosine", "density"] = "cosine"
    language: str = "english"
    min_ngram: Annotated[int, Meta(ge=1, le=5)] = 1
    max_ngram: Annotated[int, Meta(ge=1, le=5)] = 1


class Orphan(Section, frozen=True):
    gone_after_s: Period = 30 * DAY_S
    orphan_after_s: Period = 40 * DAY_S


class Scoring(Section, frozen=True):
    chain: tuple[str, ...] = ("opic", "depth", "urlmeta")
    injected: Weight = 1.0
    opic: Opic = Opic()
    depth: Depth = Depth()
    urlmeta: UrlMeta = UrlMeta()
    linkrank: LinkRank = LinkRank()
    metadata: Metadata = Metadata()
    tld: Tld = Tld()
    similarity: Similarity = Similarity()
    orphan: Orphan = Orphan()


class IndexMetadata(Metadata, frozen=True):
    parse_keys: tuple[str, ...] = ("metatag.description", "metatag.keywords")


class IndexServer(Section, frozen=True):
    url: UrlWithLogin | None = None
    username: Username | None = None
    password: SecretText | None = None
    bearer: SecretHeader | None = None
    ca_file: File | None = None
    timeout_s: Period = 60.0

    def __post_init__(self) -> None:
        if self.password is not None and self.username is None:
            raise ValueError("username: a password needs one")


class Index(Section, frozen=True):
    writers: tuple[str, ...] = ("embedded",)
    filters: tuple[str, ...] = ("basic", "anchor", "more", "metadata")
    metadata: IndexMetadata = IndexMetadata()
    solr: IndexServer = IndexServer()
    opensearch: IndexServer = IndexServer()


class Search(Section, frozen=True):
    semantic: bool = False
    model: Model = "Xenova/all-MiniLM-L6-v2"


class Segments(Section, frozen=True):
    max_bytes: Count = 1024 * MIB
    max_age_s: Period = DAY_S
    keep_versions: Annotated[int, Meta(ge=1, le=MAX_VERSIONS)] | None = None


class Storage(Section, frozen=True):
    min_free_bytes: Annotated[int, Meta(ge=0, le=1 << 48)] = 1024 * MIB


class Control(Section, frozen=True):
    group: str | None = None


def _cors_origin(text: str) -> str:
    """An origin as browsers send it. Without a scheme, it is taken to be HTTPS."""
    from ada_url import URL

    text = text.strip()
    if text == "*":
        return text
    with suppress(ValueError):
        url = URL(text if "://" in text else f"https://{text}")
        if url.protocol in ("http:", "https:") and url.href == f"{url.origin}/" and "*" not in url.host:
            return url.origin
    raise ValueError(
        f"search_origins: {text.rpartition('@')[2]!r} is not an origin; "
        'give a scheme and a host with no path, like "https://docs.example.org", or "*" for any site'
    )


class Web(Section, frozen=True):
    listen: str | None = None
    password: Annotated[SecretText, Meta(min_length=1)] | None = None
    public: bool = False
    search_listen: str | None = None
    search_origins: tuple[str, ...] = ()
    search_private: bool = False

    def __post_init__(self) -> None:
        force_setattr(self, "search_origins", tuple(map(_cors_origin, self.search_origins)))
        if (address := self.address("search_listen")) and address[1] and address == self.address():
            raise ValueError("search_listen: it needs another port than web.listen")
        if self.address() and not (self.is_loopback() or self.password or self.public):
            raise ValueError(
                f"listen: other machines could read the whole crawl at {self.listen}; "
                "set web.password, or web.public = true, or use 127.0.0.1"
            )

    def address(self, key: str = "listen") -> tuple[str, int] | None:
        """The IP address and port. A name is not taken, since what it stands for could change."""
        listen = getattr(self, key)
        if not listen:
            return None
        match = re.fullmatch(r"(localhost|[0-9.]+|\[.*:.*\]):([0-9]{1,5})", listen)
        if match and int(match[2]) < 65536:
            with suppress(ValueError):
                host = "127.0.0.1" if match[1] == "localhost" else match[1].strip("[]")
                return str(ipaddress.ip_address(host)), int(match[2])
        raise ValueError(
            f"{key}: {listen.rpartition('@')[2]!r} is not an IP address and port, like 127.0.0.1:8080 or [::1]:8080"
        )

    @property
    def hides_private_pages(self) -> bool:
        return bool(self.search_listen) and not self.search_private

    def is_loopback(self) -> bool:
        address = self.address()
        return address is not None and ipaddress.ip_address(address[0]).is_loopback


class Webhook(Section, frozen=True, forbid_unknown_fields=True):
    url: SecretText | Secret  # Its host, path or query may be a token.
    secret: SecretText | Secret
    pattern: str = ""
    timeout_s: Period = 15.0

    def __post_init__(self) -> None:
        try:
            re.compile(self.pattern)
        except re.error as error:
            raise ValueError(f"pattern: it is not a regular expression: {error}") from None


class Log(Section, frozen=True):
    level: Literal["debug", "info", "warning", "error"] = "info"
    format: Literal["text", "json"] = "text"


class Settings(Section, frozen=True):
    agent: Agent = Agent()
    scope: Scope = Scope()
    urls: Urls = Urls()
    generate: Generate = Generate()
    fetch: Fetch = Fetch()
    parse: Parsing = Parsing()
    render: Render = Render()
    schedule: Schedule = Schedule()
    dedup: Dedup = Dedup()
    traps: Traps = Traps()
    scoring: Scoring = Scoring()
    index: Index = Index()
    search: Search = Search()
    segments: Segments = Segments()
    storage: Storage = Storage()
    control: Control = Control()
    web: Web = Web()
    log: Log = Log()
    sites: tuple[Site, ...] = ()
    webhooks: tuple[Webhook, ...] = ()
    plugin: PluginOptions = field(default_factory=dict)

    def site_for(self, url: str) -> Site | None:
        """The entry of `sites` with the longest match."""
        return _longest_match(self.sites, url) if self.sites else None

    def obeys_robots_meta(self, url: str) -> bool:
        site = self.site_for(url)
        return site is None or bool(site.obey_robots_meta)

    def obeys_robots_txt(self, url: str) -> bool:
        site = self.site_for(url)
        return site is None or bool(site.obey_robots_txt)

    def render_mode(self, url: str) -> RenderMode:
        site = self.site_for(url)
        return self.render.mode if site is None or site.render is None else site.render

    def __post_init__(self) -> None:
        starts = [unquote(site.url) for site in self.sites]
        if repeated := next((start for start, count in Counter(starts).items() if count > 1), None):
            raise ValueError(
                f"sites: two entries have the url {repeated}, and only one could apply; join them"
            )
        _inherit(self.sites)
        if self.scope.mode == "web" and not self.agent.contact:
            raise ValueError(
                'agent.contact: scope "web" needs a URL or mail address where you can be reached'
            )
