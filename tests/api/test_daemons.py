"""What cannot work stops the start, before Ray is started or joined and before the directory changes."""

import shutil
import socket
import subprocess
import sys

import pytest

from tests.support.harness import needs_ray
from tests.support.wide_web import publish, seeds_of

SEED = "http://never-fetched.test/"


@pytest.fixture
def closed_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


@pytest.mark.slow
@needs_ray
def test_a_new_crawl_is_not_begun(crawler, closed_port):
    def refusal(*options, status=2):
        return crawler.cli("run", SEED, *options, status=status).stderr

    assert "ray start --head" in refusal("--shards", 2, "--ray", f"127.0.0.1:{closed_port}", status=1)
    assert "HOST:PORT" in refusal("--shards", 2, "--ray", f"ray://127.0.0.1:{closed_port}")
    assert "give --shards" in refusal("--ray", f"127.0.0.1:{closed_port}")
    assert 'use "host" or "domain"' in refusal("--shards", 2, "--set", "fetch.queue_mode=ip")
    assert not crawler.directory.exists()


@pytest.mark.slow
def test_ray_is_needed_only_for_shards(crawler, site):
    def without_ray(*arguments):
        program = "import sys; sys.modules['ray'] = None; from crawlerd.cli.main import main; main()"
        line = [sys.executable, "-c", program, *arguments, "--dir", crawler.directory]
        return subprocess.run(line, capture_output=True, text=True)

    page = site.add_page("/", "common")
    assert without_ray("crawl", page).returncode == 0
    assert without_ray("reshard", "2").returncode == 0
    assert page in without_ray("search", "common").stdout
    refused = without_ray("crawl")
    assert refused.returncode == 2
    assert "the extra `cluster`: " in refused.stderr and " 'ray<" in refused.stderr


@pytest.mark.slow
async def test_a_directory_that_does_not_fit_is_named(crawler, web):
    await crawler.crawl(*seeds_of(publish(web, hosts=3, pages=2)))
    assert "is not sharded" in crawler.cli("run", "--shards", 2, status=2).stderr
    crawler.cli("reshard", 2)
    for count in (1, 3):
        assert f"`crawlerd reshard {count} " in crawler.cli("crawl", "--shards", count, status=2).stderr
    shard, old = crawler.directory / "shards-2" / "1", crawler.directory.with_name("old")
    assert f"give --dir {crawler.directory}" in crawler.cli("run", "--dir", shard, status=2).stderr

    shutil.copytree(shard, old)
    crawler.cli("compact")
    shutil.rmtree(shard)
    assert f"({shard}) is missing" in crawler.cli("search", "common", status=1).stderr
    old.rename(shard)
    assert f"({shard}) is an old copy" in crawler.cli("reshard", 1, status=1).stderr
