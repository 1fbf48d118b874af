import os
import shutil
import subprocess

import pytest

from tests.support.endless import endless_site
from tests.support.harness import wait_for


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=60m", "tmpfs", folder], capture_output=True
    ).returncode:
        pytest.skip("needs to mount a small file system")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.slow
@pytest.mark.parametrize("warned", [True, False], ids=["paused-in-time", "a-write-fails"])
def test_a_full_disk_pauses_the_crawl_and_it_resumes_by_itself(small_disk, crawler, site, warned):
    crawler.directory = small_disk / "crawl"
    crawler.settings |= {"fetch.delay_s": 0.01} | ({} if warned else {"storage.min_free_bytes": 0})
    process = crawler.start_daemon(endless_site(site, 5000))
    wait_for(lambda: len(site.log) > 20)
    with (small_disk / "ballast").open("wb") as ballast:
        os.posix_fallocate(
            ballast.fileno(), 0, shutil.disk_usage(small_disk).free - (8_000_000 if warned else 1_000_000)
        )
    paused = wait_for(lambda: (now := crawler.status())["state"] == "paused" and now)
    assert "disk" in paused["paused_because"]
    if not warned:
        assert "disk" in crawler.cli("inject", site.url("/9999"), status=1).stderr
    (small_disk / "ballast").unlink()
    wait_for(lambda: crawler.status()["visits"] > paused["visits"] + 30)
    crawler.cli("stop")
    assert ("the disk is full" in process.stderr.read()) is not warned
    crawler.cli("verify")
