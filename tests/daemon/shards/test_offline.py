import shutil

import pytest

from tests.support.wide_web import publish, seeds_of


@pytest.mark.slow
async def test_copies_are_only_read_and_a_change_makes_them_old(crawler, web, tmp_path):
    crawler.shards, sites, folder = 2, publish(web, hosts=3, pages=2), crawler.directory / "shards-2"
    await crawler.crawl(*seeds_of(sites))
    shutil.copytree(folder.rename(tmp_path / "originals"), folder)
    assert len(crawler.found("common")) == 6
    crawler.cli("backup", tmp_path / "backup")
    for command in (["linkrank"], ["host", sites[0].address, "--pause"]):
        assert "is a copy" in crawler.cli(*command, status=1).stderr
    folder.rename(tmp_path / "copies")
    (tmp_path / "originals").rename(folder)
    crawler.cli("host", sites[0].address, "--pause")
    shutil.rmtree(folder)
    (tmp_path / "copies").rename(folder)
    assert "is an old copy" in crawler.cli("status", status=1).stderr
