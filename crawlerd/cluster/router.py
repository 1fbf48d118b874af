"""Each operation of a single daemon, on a sharded crawl: routed by URL, taken shard by shard, or merged."""

import random
from collections import defaultdict
from contextlib import suppress
from typing import Any

import msgspec

from crawlerd.cluster import merge
from crawlerd.cluster.shard_calls import Row, Shards
from crawlerd.errors import CrawlerdError, ShardDown, UsageError
from crawlerd.model import Inlink, Seed
from crawlerd.operations import export
from crawlerd.operations.registry import bind

_BY_URL = ("record", "part")
_IN_TURN = ("records", "ranks", "hosts", "covered", "reparse")
_TO_ALL = ("pause", "resume", "compact", "hold_mail")
_MAX_PATH = 1000


def route(shards: Shards, name: str, arguments: Row) -> Any:
    """With a `shard` among its arguments, an operation is for that one alone."""
    if "shard" in arguments:
        own, numbers = dict(arguments), list(map(str, range(shards.partition.count)))
        if (shard := str(own.pop("shard"))) not in numbers:
            raise UsageError(f"shard: it must be from 0 to {numbers[-1]}")
        return shards.one(int(shard), name, **own)
    if name in _BY_URL:
        return shards.one(shards.owner(str(arguments.get("url"))), name, **arguments)
    if name in _IN_TURN:
        return _in_turn(shards, name, arguments)
    if name in _TO_ALL:
        return shards.all(name, **arguments)[0]
    if name in ("export_pages", "export_purged"):
        return _in_turn(shards, name, arguments, _cursors(shards, arguments.get("since")))
    operation = bind(_Reads(shards), name, arguments) or bind(_Writes(shards), name, arguments)
    if operation is None:
        raise UsageError(f"there is no operation {name[:50]!r} on the whole of a sharded crawl")
    return operation()


def _in_turn(shards: Shards, name: str, arguments: Row, cursors: list[str] | None = None) -> Row:
    shard, after = shards.place(arguments.get("after"))
    if not arguments.get("after"):
        shards.all("settings")  # So that a list is not begun while a shard is down.
    page: Row = shards.one(
        shard, name, **arguments | {"after": after} | ({"since": cursors[shard]} if cursors else {})
    )
    return page | {"after": shards.next_place(shard, page["after"])}


def _cursors(shards: Shards, since: object) -> list[str] | None:
    """An export's cursor is those of the shards, joined by "+". Each refuses one that is not its own."""
    if since is None:
        return None
    parts = str(since).split("+")
    if len(parts) != shards.partition.count:
        raise CrawlerdError(
            f"the cursor is not one of this crawl, or is from before `reshard`; {export.START_AFRESH}"
        )
    return parts


class _Reads:
    def __init__(self, shards: Shards) -> None:
        self._shards = shards

    def status(self) -> Row:
        return merge.status(self._shards.all("status"))

    def spelling(self, text: str, host: bool = False) -> Any:
        return self._shards.one(self._shards.owner(text), "spelling", text=text, host=host)

    def bans(self) -> Any:
        """Those of any shard, in case one has missed a command."""
        return list({str(ban): ban for bans in self._shards.all("bans") for ban in bans}.values())

    def inlinks(self, url: str, after: Inlink | None = None) -> Row:
        page = self._shards.one(self._shards.owner(url), "inlinks", url=url, after=after)
        return {"rows": msgspec.convert(page["rows"], list[Inlink]), "after": page["after"]}

    def segments(self) -> list[Row]:
        answers = enumerate(self._shards.all("segments"))
        rows = (row | {"shard": shard} for shard, own in answers for row in own)
        return sorted(rows, key=lambda row: row["name"][:14])  # By its time alone.

    def verify(self) -> Row:
        reports = self._shards.all("verify")
        for shard in self._old_shards():
            report, problem = reports[shard], "it is older than the rest of the crawl"
            report["problems"].append({"store": "crawldb", "url": None, "problem": problem})
            report |= {"ok": False, "counts": merge.summed([report["counts"], {"crawldb": 1}])}
        return merge.findings(reports)

    def _old_shards(self) -> list[int]:
        """Each count only grows. So they are read in the order in which they must rise, and the crawl may go on."""
        return merge.old_shards(*(self._shards.all("mailboxes") for _ in range(3)))

    def activity(self) -> Row:
        """Of those that are up, since `top` is wanted most when one is not."""
        rows = []
        for shard in range(self._shards.partition.count):
            with suppress(ShardDown):
                rows.append(self._shards.one(shard, "activity"))
        errors = sorted(merge.joined(rows, "errors"), key=lambda error: error["at"], reverse=True)
        return {
            "hosts": merge.joined(rows, "hosts"),
            "errors": errors[: max((len(row["errors"]) for row in rows), default=0)],
        }

    def search(self, query: str, limit: int = 10, offset: int = 0) -> Any:
        from crawlerd.index.search import Results, check_range

        check_range(limit, offset)
        answers = self._shards.all("search", query=query, limit=offset + limit)
        hits = sorted(merge.joined(answers, "hits"), key=lambda hit: -hit["score"])[offset : offset + limit]
        return msgspec.convert({"total": sum(each["total"] for each in answers), "hits": hits}, Results)

    def explain(self, url: str) -> Row:
        shards, owner = self._shards, self._shards.owner(url)
        row: Row = shards.one(owner, "explain", url=url)
        sources: set[str] = set()
        with suppress(CrawlerdError):  # Its linkdb is being built.
            sources = {link["from"] for link in shards.one(owner, "inlinks", url=row["url"])["rows"]}
        groups = shards.by_owner(sources, str)
        asked = {
            shard: {"url": row["url"], "sources": names} for shard, names in groups.items() if shard != owner
        }
        if linkers := [each for found in shards.ask("linkers", asked).values() for each in found]:
            row = shards.one(owner, "explain", url=url, linkers=linkers)
        path = row["path"]
        while 0 < len(path) < _MAX_PATH and (above := shards.partition.shard_of(path[0])) != owner:
            owner = above
            path[:0] = [
                each for each in shards.one(owner, "explain", url=path[0])["path"] if each not in path
            ]
        return row

    def export_cursor(self, since: str | None = None) -> str:
        cursors = _cursors(self._shards, since)
        asked = {
            shard: {"since": cursors and cursors[shard]} for shard in range(self._shards.partition.count)
        }
        return "+".join(self._shards.ask("export_cursor", asked).values())

    def export_links(self, hosts: tuple[str, ...] = (), broken: bool = False, after: str = "") -> Row:
        page = _in_turn(self._shards, "export_links", {"hosts": hosts, "broken": broken, "after": after})
        ends = self._faults({row["goes_on"] for row in page["rows"] if "goes_on" in row})
        rows = []
        for row in page["rows"]:
            if (url := row.pop("goes_on", None)) is None:
                rows.append(row)
            elif fault := ends[url]:
                last = fault["redirected_to"] or url
                rows.append(row | fault | {"redirected_to": last if last != row["to"] else None})
        return page | {"rows": rows}

    def _faults(self, urls: set[str], hops: int = 0) -> dict[str, Row | None]:
        """Follows redirects from shard to shard."""
        if hops > export.MAX_REDIRECTS:
            records = {
                url: self._shards.one(self._shards.partition.shard_of(url), "record", url=url) or {}
                for url in urls
            }
            endless = {"reason": export.ENDLESS, "redirected_to": None}
            return {
                url: {name: record.get(name) for name in ("status", "http_status")} | endless
                for url, record in records.items()
            }
        groups, faults = self._shards.by_owner(urls, str), dict[str, Any]()
        for shard, found in self._shards.ask(
            "link_faults", {s: {"urls": names} for s, names in groups.items()}
        ).items():
            faults.update(zip(groups[shard], found, strict=True))
        onward = {url: fault["goes_on"] for url, fault in faults.items() if fault and "goes_on" in fault}
        ends = self._faults(set(onward.values()), hops + 1) if onward else {}
        for url, then in onward.items():
            faults[url] = (end := ends[then]) and end | {"redirected_to": end["redirected_to"] or then}
        return faults


class _Writes:
    def __init__(self, shards: Shards) -> None:
        self._shards = shards

    def inject(self, seeds: list[Seed], mode: str = "keep", tally: Row | None = None) -> Row:
        return self._seed("inject", seeds, tally, {"mode": mode})

    def freegen(self, seeds: list[Seed], tally: Row | None = None) -> Row:
        return self._seed("freegen", seeds, tally, {})

    def _seed(self, operation: str, seeds: list[Seed], tally: Row | None, options: Row) -> Row:
        from crawlerd.update.inject import Injected

        try:
            before = msgspec.convert(tally or {}, Injected)
        except msgspec.ValidationError as error:
            raise UsageError(f"{operation}: tally: {error}") from None
        inject_id = before.id or random.getrandbits(48) | 1 << 48  # Above any that a shard gives itself.
        positions = defaultdict(list)
        for position, seed in enumerate(seeds):
            positions[self._shards.owner(seed.url)].append(position)
        asked = {
            shard: options | {"seeds": [seeds[at] for at in own], "tally": {"id": inject_id}}
            for shard, own in positions.items()
        }
        answers = self._shards.ask(operation, asked)
        refused = [
            (positions[shard][at], why) for shard, each in answers.items() for at, why in each.pop("refused")
        ]
        counts = {name: count for name, count in msgspec.structs.asdict(before).items() if name != "refused"}
        return merge.summed([counts, *answers.values()]) | {"id": inject_id, "refused": sorted(refused)}

    def ingest(self, captures: list[Row]) -> Row:
        groups = defaultdict(list)
        for capture in captures:
            groups[self._shards.owner(str(capture.get("url")))].append(capture)
        asked = {shard: {"captures": own} for shard, own in groups.items()}
        return merge.summed(self._shards.ask("ingest", asked).values())

    def host(
        self, name: str, paused: bool | None = None, delay_s: float | None = None, default_delay: bool = False
    ) -> Any:
        shard = self._shards.partition.shard_of_host(name)
        return self._shards.one(
            shard, "host", name=name, paused=paused, delay_s=delay_s, default_delay=default_delay
        )

    def ban(self, ban: Row, lifted: bool = False) -> Any:
        """Every shard must answer before any is told. One that missed a lifting is all that is told again."""
        wanted = ban.get("kind"), ban.get("value")
        has_it = [any((b["kind"], b["value"]) == wanted for b in bans) for bans in self._shards.all("bans")]
        told = [shard for shard, has in enumerate(has_it) if has or not (lifted and any(has_it))]
        return self._shards.ask("ban", {shard: {"ban": ban, "lifted": lifted} for shard in told})[told[0]]

    def apply_pattern(self, pattern: str, after: str = "") -> str | None:
        shard, own = self._shards.place(after)
        return self._shards.next_place(
            shard, self._shards.one(shard, "apply_pattern", pattern=pattern, after=own)
        )

    def mend(self, segments: tuple[str, ...] = (), linkdb: bool = False, index: bool = False) -> None:
        asked = {
            shard: {"linkdb": linkdb, "index": index}
            | {"segments": [name.partition("/")[2] for name in segments if name.startswith(f"{shard}/")]}
            for shard in range(self._shards.partition.count)
        }
        self._shards.ask("mend", asked)

    def housekeeping(self) -> Row:
        rows = self._shards.all("housekeeping")
        doing = next(
            (f"shard {shard}: {row['doing']}" for shard, row in enumerate(rows) if not row["done"]), ""
        )
        return {"done": not doing, "doing": doing, "bytes": sum(row["bytes"] for row in rows)}

    def settle_ranks(self) -> Row:
        """They have settled if every shard says so twice, with no letter in between."""
        rows = self._shards.all("settle_ranks")
        settled = all(row["settled"] for row in rows) and rows == self._shards.all("settle_ranks")
        return merge.summed(rows) | {"settled": settled}
