"""Writes the sample of the present format: `python -m tests.formats.make`.

Run it once for each new format. A sample that has been released is never made again.
"""

import json
import tarfile
import tempfile
from pathlib import Path

import crawlerd
from crawlerd.store.directory import FORMAT
from crawlerd.verify.run import verify
from tests.support.sim import Sim
from tests.support.small_web import two_editions


def anonymous(info):
    info.uid, info.gid, info.uname, info.gname = 0, 0, "", ""
    return None if Path(info.name).name in ("LOG", "LOG.old", "lock") else info


def main():
    with tempfile.TemporaryDirectory() as temporary:
        sim = Sim(Path(temporary) / "crawl")
        sim.time_s = 1_700_000_000.0
        two_editions(sim, scoring__chain=["opic", "depth", "urlmeta", "linkrank"]).compact(2)
        sim.inject("waiting", score=2, metadata={"topic": "sample"})
        sim.settle()
        checked = verify(sim.store, sim.context).checked
        sim.close()
        with crawlerd.open_crawl(sim.directory) as crawl:
            expected = {
                "checked": checked,
                "records": {url: [record.status, record.depth] for url, record in crawl.crawldb.items()},
                "inlinks": {url: sorted(map(list, crawl.linkdb.inlinks(url))) for url in crawl.crawldb},
                "searchable": sorted(hit.url for hit in crawl.search("page OR edition OR words")),
                "responses": sum(1 for segment in crawl.segments for _ in segment.content),
            }
        with tarfile.open(Path(__file__).with_name(f"format-{FORMAT}.tar.gz"), "x:gz") as tar:
            tar.add(sim.directory, ".", filter=anonymous)
        Path(__file__).with_name(f"format-{FORMAT}.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main()
