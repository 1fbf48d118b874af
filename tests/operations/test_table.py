import copy
import re
import subprocess
import sys

import msgspec
import pytest

from crawlerd.api.client import Client
from crawlerd.daemon.shards.table import SHARDED_TABLE
from crawlerd.model.errors import CrawlerdError, UsageError
from crawlerd.model.records import Seed
from crawlerd.operations.table import TABLE, GetRecord, Inject, Verify
from crawlerd.store.lasting_settings import SettingsSource
from tests.support.harness import ROOT, eventually

URL = "http://a.test/"
BAN = {"kind": "url", "value": "http://b.test/", "erases": False}
SEED = {"url": URL, "score": 1, "interval_s": 9, "max_depth": 2, "metadata": {"a": "b"}}
TALLY = {"id": 7, "added": 0, "known": 0, "updated": 0, "repeated": 0, "refused": [[0, "why"]]}
RESPONSE = {"status": 200, "headers": {"content-type": "text/html"}, "body": "aGk=", "head": "", "cut": ""}
CLAUSES = [
    {"type": "Text", "words": ["before"], "as_typed": True, "field": "title"},
    {"type": "Tag", "field": "lang", "value": "en"},
    {"type": "UrlPattern", "pattern": "http.*"},
    {"type": "Period", "start": 0, "end": 2_000_000_000},
    {"type": "Text", "words": ["before"]},
]
PLAN = {
    "clause": {"type": "Either", "choices": CLAUSES},
    "words": {"before": {"weight": 1, "forms": {"before": 1}}},
    "sequence": ["before", "long"],
}
# A usable value for each argument, by the argument's name.
USABLE = {
    "old": 1,
    "new": 1,
    "diff": True,
    "after": "",
    "ban": BAN,
    "before": ["word"],
    "broken": True,
    "captures": [["http://c.test/", 1e9, RESPONSE | {"address": "", "latency_s": 0}]],
    "counts": True,
    "database": "crawldb",
    "default_delay": False,
    "delay_s": 1,
    "duplicates": [URL],
    "exact": False,
    "filters": {"host": "a.test", "after": "2020", "url": URL},
    "host": False,
    "hosts": ["a.test"],
    "index": False,
    "keep_versions": 1,
    "kind": "failing",
    "added": True,
    "state": "failing",
    "failing": True,
    "lifted": False,
    "limit": 1,
    "linkdb": False,
    "linkers": [{"url": URL, "depth": 1, "max_depth": 0, "paid": 1}],
    "lists": False,
    "markdown": True,
    "sections": True,
    "marks": ["pa.test/"],
    "matches": [{"url": URL, "score": 1, "start": 0}],
    "mode": "update",
    "name": "a.test",
    "of_assets": False,
    "offset": 0,
    "other_places": 2,
    "fixed_filters": True,
    "detail": {"markdown": True, "other_places": 2},
    "part": "content",
    "partial": True,
    "passages": ["a -before"],
    "pattern": "never",
    "paused": False,
    "plan": PLAN,
    "prefix": "be",
    "query": "word",
    "terms": ["word"],
    "seconds": 0,
    "seeds": [SEED],
    "segments": ["none"],
    "since": None,
    "until": None,
    "with_sites": False,
    "sources": [URL],
    "status": "gone",
    "statuses": ["gone"],
    "tally": TALLY,
    "text": "true",
    "url": URL,
    "urls": [URL],
    "view": "none",
    "words": {"before": True},
}
ODD_NUMBERS = [2**70, 2**64 - 1, -(2**63), -1, 1e308, "nan", "inf"]
ODD_TEXTS = ["", "\0", "a\0b", "\ud800", "(", "http://[", "http://\0/", "x" * 70_000]


def with_one_odd_value(value):
    """Copies of some arguments, each with one number or string in it replaced."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            for odd in with_one_odd_value(value[key]):
                changed = copy.deepcopy(value)
                changed[key] = odd
                yield changed
    elif isinstance(value, str | None):
        yield from ODD_TEXTS
    elif not isinstance(value, bool):
        yield from ODD_NUMBERS


@pytest.mark.parametrize("shards", [1, 2])
async def test_no_argument_of_any_operation_harms_the_daemon(crawler, site, caplog, shards):
    crawler.shards = shards
    table = TABLE if shards == 1 else SHARDED_TABLE
    async with crawler.running(site.add_page("/", "before")) as daemon:
        await eventually(lambda: daemon.quick_status()["pages"])
        await daemon.perform("pause", {})  # No odd URL is to be requested.
        for path, operation in table.by_path.items():
            usable = {field.name: USABLE[field.name] for field in msgspec.structs.fields(operation)}
            for arguments in with_one_odd_value(usable):
                try:
                    msgspec.json.encode(await daemon.perform(path, arguments))
                except CrawlerdError:
                    continue
        assert (await daemon.call(Inject([Seed("http://last.test/")]))).added == 1
        assert await daemon.call(GetRecord("http://last.test/"))
    assert [record.getMessage() for record in caplog.records if record.levelname == "ERROR"] == []
    with Client(SettingsSource(crawler.directory)) as client:
        assert client.call(Verify()).problems == []


@pytest.mark.parametrize("tally_id", [2**70, 2**63, -1])
def test_a_tally_id_out_of_range_is_refused(tally_id):
    with pytest.raises(UsageError, match=r"inject: .*tally\.id"):
        TABLE.parse("inject", {"seeds": [], "tally": {"id": tally_id}}, may_change=True)


def test_each_documented_path_is_an_operation_with_those_arguments():
    text = (ROOT / "docs" / "commands.md").read_text().partition("## The control socket")[2]
    rows = re.findall(r"^\| `/(\w+)` \| (GET or POST|POST) \|(.*)\|$", text, re.MULTILINE)
    assert len(rows) >= 17
    for path, methods, arguments in rows:
        operation = TABLE.by_path[path]
        assert operation.only_reads is ("GET" in methods), path
        assert set(re.findall(r"`(\w+)`", arguments)) <= set(operation.__struct_fields__), path


def test_a_command_beside_a_daemon_imports_nothing_slow():
    program = "import sys, crawlerd.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    slow = {"aiohttp", "asyncio", "lxml", "plyvel", "ray", "re2", "regex", "tantivy", "warcio"}
    assert slow & set(loaded.stdout.split()) == set()
