"""Writes the samples of the present format that are missing: `python -m tests.formats.make`.

A sample that has been released is never made again.
"""

import json
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

import crawlerd
from crawlerd.daemon.shards.offline import OfflineShards
from crawlerd.daemon.shards.reshard import reshard
from crawlerd.model.records import Seed
from crawlerd.model.results import Injected
from crawlerd.store.directory import FORMAT, SUFFIX_FILE
from tests.support.harness import Crawler
from tests.support.sim import Sim
from tests.support.small_web import two_editions
from tests.support.web import Web


def anonymous(info):
    info.uid, info.gid, info.uname, info.gname = 0, 0, "", ""
    return None if Path(info.name).name in ("LOG", "LOG.old", "lock") else info


def contents(directory):
    with crawlerd.open_crawl(directory) as crawl:
        return {
            "records": {url: [record.status, record.depth] for url, record in crawl.crawldb.items()},
            "inlinks": {url: sorted(map(list, crawl.linkdb.inlinks(url))) for url in crawl.crawldb},
            "searchable": sorted(hit.url for hit in crawl.search("page OR edition OR words")),
            "responses": sum(1 for segment in crawl.segments for _ in segment.content),
        }


def split_with_mail_waiting(crawler, context):
    reshard(context, 2, print)
    crawler.cli("rebuild", "index")
    for path in crawler.directory.rglob(SUFFIX_FILE):
        path.write_text("test\n")
    with closing(OfflineShards(context)) as shards:
        url, reducers = "http://late.test/", shards.reducers()
        reducers[reducers[0].store.partition.shard_of(url)].injector.inject([Seed(url)], "keep", Injected())


def make(archive, sharded):
    with tempfile.TemporaryDirectory() as temporary, closing(Web()) as web:
        sim = Sim(Path(temporary) / "crawl")
        sim.time_s = 1_700_000_000.0
        two_editions(sim, scoring__chain=["opic", "depth", "urlmeta", "linkrank"]).compact(2)
        sim.inject("waiting", score=2, metadata={"topic": "sample"})
        sim.settle()
        sim.close()
        crawler = Crawler(sim.directory, web)
        crawler.settings = sim.settings
        if sharded:
            split_with_mail_waiting(crawler, sim.context)
        expected = {"checked": crawler.json("verify")[0]["checked"]} | contents(sim.directory)
        with tarfile.open(archive, "x:gz") as tar:
            tar.add(sim.directory, ".", filter=anonymous)
        archive.with_suffix("").with_suffix(".json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    for suffix in ("", "-shards"):
        if not (path := Path(__file__).with_name(f"format-{FORMAT}{suffix}.tar.gz")).exists():
            make(path, sharded=bool(suffix))
