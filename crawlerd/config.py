"""Typed settings: the one place for each default. `config/crawlerd.toml` explains every key."""

import ipaddress
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from crawlerd.model import CENTURY_S, DAY_S, MAX_SCORE

MIB = 1 << 20

Count = Annotated[int, Meta(ge=1, le=1 << 48)]
Seconds = Annotated[float, Meta(ge=0, le=CENTURY_S)]
Period = Annotated[float, Meta(gt=0, le=CENTURY_S)]
Weight = Annotated[float, Meta(ge=0, le=MAX_SCORE)]


class Section(Struct, frozen=True):
    """A table of the settings file. `__post_init__` raises ValueError("key: what is wrong")."""


class Agent(Section, frozen=True):
    name: Annotated[str, Meta(pattern=r"^[A-Za-z][A-Za-z0-9_-]*\Z")] = "crawlerd"
    contact: Annotated[str, Meta(pattern=r"^[ -~]*\Z")] | None = None


class Scope(Section, frozen=True):
    mode: Literal["host", "prefix", "domain", "web"] = "host"
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()


class Urls(Section, frozen=True):
    normalisers: tuple[str, ...] = ("basic",)
    filters: tuple[str, ...] = ("patterns",)
    max_length: Count = 4096


class Generate(Section, frozen=True):
    top_n: Count = 10_000
    max_per_host: Count | None = None
    min_score: Weight | None = None
    recrawl_share: Annotated[float, Meta(ge=0, le=1)] = 0.25


class Fetch(Section, frozen=True):
    protocols: tuple[str, ...] = ("http",)
    concurrency: Count = 256
    per_host: Count = 1
    per_ip: Count = 8
    delay_s: Seconds = 1.0
    timeout_s: Period = 60.0
    max_bytes: Count = 16 * MIB
    buffer_bytes: Count = 128 * MIB
    attempts: Annotated[int, Meta(ge=1, le=6)] = 3
    allow_networks: tuple[str, ...] = ()
    nameservers: tuple[str, ...] = ()
    ca_file: str | None = None

    def __post_init__(self) -> None:
        for block in self.allow_networks:
            try:
                ipaddress.ip_network(block, strict=False)
            except ValueError:
                raise ValueError(f"allow_networks: {block!r} is not a CIDR block like 10.0.0.0/8") from None


class Parsing(Section, frozen=True):
    parsers: tuple[str, ...] = ("html", "text")
    signature: str = "text"
    workers: Annotated[int, Meta(ge=1, le=256)] | None = None
    timeout_s: Period = 30.0
    max_outlinks: Count = 50_000
    metatags: tuple[str, ...] = ("description", "keywords")


class Schedule(Section, frozen=True):
    mode: str = "adaptive"
    interval_s: Period = 7 * DAY_S
    min_interval_s: Period = DAY_S
    max_interval_s: Period = 90 * DAY_S
    grace_s: Seconds = 7 * DAY_S

    def __post_init__(self) -> None:
        if self.min_interval_s > self.max_interval_s:
            raise ValueError("min_interval_s: it is above schedule.max_interval_s")


class Opic(Section, frozen=True):
    mode: Literal["conserving", "nutch"] = "conserving"
    internal_weight: Weight = 1.0
    external_weight: Weight = 1.0
    index_power: Annotated[float, Meta(ge=0, le=4)] | None = None


class Depth(Section, frozen=True):
    max: Count = 1000


class UrlMeta(Section, frozen=True):
    tags: tuple[str, ...] = ()


class Scoring(Section, frozen=True):
    chain: tuple[str, ...] = ("opic", "depth", "urlmeta")
    injected: Weight = 1.0
    opic: Opic = Opic()
    depth: Depth = Depth()
    urlmeta: UrlMeta = UrlMeta()


class Index(Section, frozen=True):
    writers: tuple[str, ...] = ("embedded",)
    filters: tuple[str, ...] = ("basic", "anchor")


class Segments(Section, frozen=True):
    max_bytes: Count = 1024 * MIB
    max_age_s: Period = DAY_S


class Control(Section, frozen=True):
    group: str | None = None


class Log(Section, frozen=True):
    level: Literal["debug", "info", "warning", "error"] = "info"


class Settings(Section, frozen=True):
    agent: Agent = Agent()
    scope: Scope = Scope()
    urls: Urls = Urls()
    generate: Generate = Generate()
    fetch: Fetch = Fetch()
    parse: Parsing = Parsing()
    schedule: Schedule = Schedule()
    scoring: Scoring = Scoring()
    index: Index = Index()
    segments: Segments = Segments()
    control: Control = Control()
    log: Log = Log()
    plugin: dict[str, dict[str, Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.scope.mode == "web" and not self.agent.contact:
            raise ValueError(
                'agent.contact: scope "web" needs a URL or mail address where you can be reached'
            )


# A relative path in a settings file starts from that file's folder.
PATH_KEYS = ("fetch.ca_file",)
