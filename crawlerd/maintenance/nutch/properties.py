"""Nutch's properties as our settings. docs/nutch.md has the same map for people."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from crawlerd.maintenance.nutch.conversion import Conversion
from crawlerd.maintenance.nutch.plugin_ids import carry_plugins
from crawlerd.maintenance.nutch.site_file import read_properties
from crawlerd.maintenance.nutch.values import boolean, choice, names, number
from crawlerd.settings.schema import MIB

_NUTCH_MAX_DEPTH = 1000


def _limit(text: str, unlimited: int | None) -> int | float | None:
    return value if (value := number(text)) >= 0 else unlimited


def _languages(header: str) -> list[str]:
    """The tags of an Accept-Language header in their written order, without their weights."""
    tags = (item.partition(";")[0].strip() for item in header.split(","))
    return [tag for tag in tags if tag not in ("", "*")]


def _min_score(text: str) -> float | None:
    """Nutch lets an equal score pass and we do not, so ours is a hair lower."""
    value = number(text)
    return float(f"{value * (1 - 1e-6):.7g}") if value > 0 else None


def _one_of(**choices: str) -> Callable[[str], str]:
    return partial(choice, choices=choices)


# Of two rows for one setting, the later wins.
DIRECT: tuple[tuple[str, str, Callable[[str], Any]], ...] = (
    ("http.agent.email", "agent.contact", str),
    ("http.agent.url", "agent.contact", str),
    ("fetcher.threads.fetch", "fetch.concurrency", number),
    ("fetcher.threads.per.queue", "fetch.per_host", number),
    ("fetcher.queue.mode", "fetch.queue_mode", _one_of(byHost="host", byDomain="domain", byIP="ip")),
    ("fetcher.server.delay", "fetch.delay_s", number),
    ("http.timeout", "fetch.timeout_s", lambda text: number(text) / 1000),
    ("http.time.limit", "fetch.timeout_s", partial(_limit, unlimited=None)),
    ("http.content.limit", "fetch.max_bytes", partial(_limit, unlimited=64 * MIB)),
    ("http.enable.cookie.header", "fetch.cookies", boolean),
    ("http.accept.language", "fetch.languages", _languages),
    ("db.fetch.retry.max", "fetch.attempts", number),
    ("parser.timeout", "parse.timeout_s", partial(_limit, unlimited=3600)),
    ("db.max.outlinks.per.page", "parse.max_outlinks", partial(_limit, unlimited=1_000_000)),
    ("db.max.outlink.length", "urls.max_length", number),
    ("metatags.names", "parse.metatags", lambda text: names(text.lower())),
    ("db.signature.class", "parse.signature", _one_of(MD5Signature="md5", TextMD5Signature="text", TextProfileSignature="text")),
    ("db.fetch.schedule.class", "schedule.mode", _one_of(DefaultFetchSchedule="fixed", AdaptiveFetchSchedule="adaptive")),
    ("db.fetch.interval.default", "schedule.interval_s", number),
    ("db.fetch.schedule.adaptive.min_interval", "schedule.min_interval_s", number),
    ("db.fetch.interval.max", "schedule.max_interval_s", number),
    ("db.fetch.schedule.adaptive.max_interval", "schedule.max_interval_s", number),
    ("generate.min.score", "generate.min_score", _min_score),
    ("db.score.injected", "scoring.injected", number),
    ("db.score.link.internal", "scoring.opic.internal_weight", number),
    ("db.score.link.external", "scoring.opic.external_weight", number),
    ("indexer.score.power", "scoring.opic.index_power", number),
    ("scoring.depth.max", "scoring.depth.max", number),
    ("urlmeta.tags", "scoring.urlmeta.tags", names),
    ("scoring.db.md", "scoring.metadata.db_keys", names),
    ("scoring.content.md", "scoring.metadata.content_keys", names),
    ("scoring.parse.md", "scoring.metadata.parse_keys", names),
    ("link.analyze.damping.factor", "scoring.linkrank.damping", number),
    ("link.ignore.internal.host", "scoring.linkrank.ignore_same_host", boolean),
    ("link.ignore.internal.domain", "scoring.linkrank.ignore_same_domain", boolean),
    ("link.ignore.limit.page", "scoring.linkrank.one_link_per_page", boolean),
    ("link.ignore.limit.domain", "scoring.linkrank.one_link_per_domain", boolean),
    ("scoring.orphan.mark.gone.after", "scoring.orphan.gone_after_s", number),
    ("scoring.orphan.mark.orphan.after", "scoring.orphan.orphan_after_s", number),
    ("index.db.md", "index.metadata.db_keys", names),
    ("index.content.md", "index.metadata.content_keys", names),
    ("index.parse.md", "index.metadata.parse_keys", names),
)  # fmt: skip

_INSTEAD = {
    "generate.max.count": "there are no rounds; generate.max_per_host limits a host's pages for the whole crawl",
    "generate.count.mode": "there are no rounds; generate.max_per_host counts by host",
    "fetcher.max.crawl.delay": "every Crawl-delay is obeyed, and holds up no other host",
    "fetcher.server.min.delay": "fetch.delay_s applies whatever fetch.per_host is",
    "fetcher.timelimit.mins": "stop a crawl at any time; run again, it resumes",
    "http.redirect.max": "a redirect's target is queued like a link, for up to 10 hops",
    "http.robots.agents": "robots.txt is read for agent.name alone",
    "http.tls.certificates.check": "certificates are always checked; see fetch.ca_file",
    "http.auth.file": "see fetch.credentials",
    "db.injector.overwrite": "use `crawlerd inject --overwrite`",
    "db.injector.update": "use `crawlerd inject --update`",
    "db.ignore.internal.links": "links within a host are always followed",
    "linkdb.ignore.internal.links": "links within a host are always kept",
}


def convert(site_file: Path) -> Conversion:
    """Convert a nutch-site.xml. The files that its properties name are looked for in the same folder."""
    conversion = Conversion(site_file.absolute().parent, read_properties(site_file))
    _carry_agent(conversion)
    for name, key, to_value in DIRECT:
        conversion.carry(name, key, to_value)
    _carry_implied(conversion)
    _carry_scope(conversion)
    _carry_proxy(conversion)
    carry_plugins(conversion)
    _take_depth_out_of_min_score(conversion)
    for name in conversion.properties:
        if name not in conversion.used:
            conversion.left[name] = "no counterpart" + (f": {_INSTEAD[name]}" if name in _INSTEAD else "")
    return conversion


def _carry_agent(conversion: Conversion) -> None:
    if name := conversion.read("http.agent.name"):
        token = re.sub(r"[^A-Za-z0-9_-]+", "-", name.partition("/")[0]).strip("-")
        if conversion.put("agent.name", token, "http.agent.name") and token != name:
            conversion.warnings.append(f"agent.name is {token}, since robots.txt could not name {name!r}")


def _carry_implied(conversion: Conversion) -> None:
    """Add the settings without which some converted values would not mean what they do in Nutch."""
    values = conversion.values
    if "schedule.interval_s" in values and not conversion.properties.get("db.fetch.schedule.class"):
        conversion.put("schedule.mode", "fixed", "Nutch's default db.fetch.schedule.class")
    if "generate.min_score" in values:
        conversion.put("scoring.opic.mode", "nutch", "generate.min.score")
    if values.get("parse.signature") == "text" and "profile" in conversion.read("db.signature.class").lower():
        conversion.put("dedup.mode", "near", "db.signature.class")
    if values.get("fetch.per_host", 1) > 1:
        conversion.carry("fetcher.server.min.delay", "fetch.delay_s", number)
    if sizes := conversion.read("scoring.similarity.ngrams", lambda text: [*map(number, names(text))]):
        conversion.put("scoring.similarity.min_ngram", sizes[0], "scoring.similarity.ngrams")
        # With a minimum of 1, Nutch ignores the maximum.
        conversion.put(
            "scoring.similarity.max_ngram", sizes[-1] if sizes[0] > 1 else 1, "scoring.similarity.ngrams"
        )


def _take_depth_out_of_min_score(conversion: Conversion) -> None:
    """With scoring-depth, Nutch compares its threshold with the score times (1 + limit - depth)."""
    values = conversion.values
    if "generate.min_score" in values and "depth" in values.get("scoring.chain", ()):
        factor = max(1, values.get("scoring.depth.max", _NUTCH_MAX_DEPTH) - 1)
        lowered = float(f"{values['generate.min_score'] / factor:.7g}")
        conversion.put("generate.min_score", lowered, "generate.min.score")
        conversion.warnings.append(
            f"generate.min_score is generate.min.score divided by {factor}, "
            "the factor that scoring-depth gives a seed's links; here depth does not count towards it"
        )


def _carry_scope(conversion: Conversion) -> None:
    name = "db.ignore.external.links"
    mode = conversion.read(f"{name}.mode", _one_of(byHost="host", byDomain="domain"))
    if conversion.read(name, boolean):
        conversion.put("scope.mode", mode or "host", name)
    elif name in conversion.left:
        return  # A value that cannot be read is no reason to leave the seeds' hosts.
    elif "agent.contact" in conversion.values:
        conversion.put(
            "scope.mode", "web", name if name in conversion.properties else f"Nutch's default {name}"
        )
    else:
        conversion.refuse(
            name,
            "Nutch would follow links to any host, and this crawl stays on its seeds' hosts; "
            'to do the same, set agent.contact and scope.mode = "web"',
        )


def _carry_proxy(conversion: Conversion) -> None:
    host = conversion.read("http.proxy.host")
    port = conversion.read("http.proxy.port", number)
    user = conversion.read("http.proxy.username")
    password = conversion.read("http.proxy.password")
    scheme = conversion.read("http.proxy.type", _one_of(HTTP="http", SOCKS="socks5")) or "http"
    if host:
        userinfo = f"{quote(user, safe='')}:{quote(password or '', safe='')}@" if user else ""
        conversion.put("fetch.proxy", f"{scheme}://{userinfo}{host}:{port or 8080}", "http.proxy.host")
