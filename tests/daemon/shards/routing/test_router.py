from typing import get_args, get_origin

import pytest

from crawlerd.daemon.shards.routing.router import STEPS
from crawlerd.daemon.shards.table import SHARDED_TABLE
from crawlerd.operations import table
from crawlerd.operations.base import Operation
from crawlerd.operations.routes import InTurn, Special
from tests.support.wide_web import apart, seeds_of, twin, unordered


@pytest.mark.slow
async def test_commands_answer_for_the_whole(crawler, single, sites):
    def same(*command, keep=None):
        rows = [
            [{k: row[k] for k in keep or row} for row in each.json(*command)] for each in (crawler, single)
        ]
        assert rows[0]
        assert unordered(rows[0]) == unordered(rows[1])

    same("export", "links")
    same("export", "broken")
    same("export", "--markdown", keep=("url", "status", "text", "markdown"))
    same("status", "--hosts")
    same("readlinkdb", sites[3].url("/1").removeprefix("http://"))
    same("readseg", "--url", sites[4].url("/2"))
    same("linkrank", "--top", 1000, keep=("url", "inlinks", "outlinks"))
    same("explain", "http://elsewhere.test/", keep=("verdict", "checks"))
    for site in sites:
        (row,) = crawler.json("explain", site.url("/older"))
        assert len(row["path"]) == 3
        assert row["path"][0][-2:] == "/0"
        assert [each["from"] for each in row["contributors"]] == [row["path"][1]]
    scores = [hit["score"] for hit in crawler.json("search", "common", "--limit", 30)]
    assert len(scores) == 30
    assert scores == sorted(scores, reverse=True)
    with crawler.open() as ours, single.open() as theirs:
        stored = [
            sorted(url for each in crawl.segments for url, _ in each.content) for crawl in (ours, theirs)
        ]
    assert stored[0] == stored[1]


@pytest.mark.slow
async def test_an_export_goes_on_from_its_cursor(crawler, sites, tmp_path):
    crawler.shards, cursor = 2, tmp_path / "cursor"
    await crawler.crawl(*seeds_of(sites))
    assert len(crawler.json("export", "--cursor-file", cursor)) == 56
    changed = [site.add_page("/2", f"new on {site.origin}") for site in apart(crawler, sites)]
    crawler.cli("freegen", *changed)
    await crawler.crawl()
    assert sorted(row["url"] for row in crawler.json("export", "--cursor-file", cursor)) == sorted(changed)
    crawler.cli("reshard", 1)
    assert "reshard" in crawler.cli("export", "--cursor-file", cursor, status=1).stderr


@pytest.mark.slow
async def test_ranks_on_demand_need_no_daemon(crawler, web, sites):
    crawler.settings["scoring.linkrank.tolerance"] = 0.001
    single, crawler.shards = twin(crawler, web), 2
    for each in (single, crawler):
        await each.crawl(*seeds_of(sites))
    ours, theirs = (
        {r["url"]: r["rank"] for r in each.json("linkrank", "--top", 999)} for each in (crawler, single)
    )
    assert ours == pytest.approx(theirs, rel=0.01)


def declared_operations():
    classes = [
        value for value in vars(table).values() if isinstance(value, type) and issubclass(value, Operation)
    ]
    return {*SHARDED_TABLE.by_path.values(), *(each for each in classes if each.__module__ == table.__name__)}


@pytest.mark.parametrize("operation", sorted(declared_operations(), key=str), ids=lambda each: each.__name__)
def test_each_operation_has_a_route(operation):
    assert SHARDED_TABLE.by_path[operation.path] is operation
    assert (operation in STEPS) is (operation.route is Special.STEPS)
    (answer,) = get_args(operation.__orig_bases__[0])
    for field in (getattr(operation.route, "field", None), *getattr(operation.route, "cursors", ())):
        assert field in (None, *operation.__struct_fields__)
    if isinstance(operation.route, InTurn):
        assert "after" in operation.__struct_fields__
        assert "after" in (get_origin(answer) or answer).__struct_fields__
