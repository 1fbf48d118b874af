"""Who can read a crawl directory. The other users are real, so most of these tests need root."""

import asyncio
import grp
import os
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from crawlerd.daemon.shards.reshard import reshard
from crawlerd.maintenance.rebuild import rebuild_crawldb
from tests.support.harness import Crawler
from tests.support.sim import Sim
from tests.support.small_web import two_editions

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
OTHER_UID = 54321
OUTSIDERS_GID = 54321
MEMBERS = "daemon"  # A group that every Linux has, and that the tests do not run in.
STORES = {"crawldb", "linkdb", "segments", "indexes", "set-aside"}


@pytest.fixture
def directory():
    """Under umask 022, in a place that everyone can reach. pytest's own folders are private."""
    umask = os.umask(0o022)
    with tempfile.TemporaryDirectory() as parent:
        os.chmod(parent, 0o755)
        yield Path(parent) / "crawl"
    os.umask(umask)


def run_as(gid, *command):
    return subprocess.run(command, user=OTHER_UID, group=gid, extra_groups=[], capture_output=True, text=True)


def readable_by(gid, directory):
    """The files that a user of this group can open, even if the user knows every name."""
    files = [path for path in directory.rglob("*") if path.is_file()]
    assert any(path.suffix == ".gz" for path in files)
    script = 'for file; do if [ -r "$file" ]; then echo "$file"; fi; done'
    return [Path(line) for line in run_as(gid, "sh", "-c", script, "sh", *files).stdout.splitlines()]


def in_a_store(paths):
    return [path for path in paths if STORES & set(path.parts)]


def socket_admits(gid, directory):
    """Python may be installed where that user cannot run it, so the child changes user once it has started."""
    script = (
        f"import os, socket, sys; os.setgroups([]); os.setgid({gid}); os.setuid({OTHER_UID}); "
        "channel = socket.socket(socket.AF_UNIX); channel.connect(sys.argv[1]); "
        r"channel.sendall(b'GET /status HTTP/1.0\r\n\r\n'); print(channel.recv(20))"
    )
    child = subprocess.run([sys.executable, "-c", script, directory / "control.sock"], capture_output=True)
    assert child.returncode == 0 or b"PermissionError" in child.stderr, child.stderr
    return b"200 OK" in child.stdout


def simulate_crawl(directory):
    sim = Sim(directory)
    two_editions(sim)
    sim.close()
    return sim


def open_to_all(directory, folder_mode=0o755):
    """As release 0.1.0 left a crawl."""
    for path in [directory, *directory.rglob("*")]:
        path.chmod(folder_mode if path.is_dir() else folder_mode & 0o666)


def test_a_new_crawl_and_its_stores_are_private(directory):
    simulate_crawl(directory)
    modes = {stat.S_IMODE(path.stat().st_mode) for path in [directory, *directory.iterdir()] if path.is_dir()}
    assert modes == {0o700}


@needs_root
@pytest.mark.parametrize("existing", ["nothing", "an empty folder", "settings"])
def test_another_user_can_read_nothing_of_a_new_crawl(directory, existing):
    if existing != "nothing":
        directory.mkdir()
    if existing == "settings":
        (directory / "crawlerd.toml").write_text("")
    simulate_crawl(directory)
    assert readable_by(OUTSIDERS_GID, directory) == []
    assert readable_by(os.getegid(), directory) == []


@needs_root
def test_a_crawl_from_an_earlier_release_is_closed_when_it_is_opened(directory):
    sim = simulate_crawl(directory)
    elsewhere = (directory / "segments").rename(directory.with_name("segments"))
    (directory / "segments").symlink_to(elsewhere)
    open_to_all(directory.parent)
    assert in_a_store(readable_by(OUTSIDERS_GID, directory.parent))
    sim.open().close()
    assert readable_by(OUTSIDERS_GID, directory.parent) == []


@needs_root
def test_the_owner_can_share_the_segments_with_a_group(directory):
    sim = simulate_crawl(directory)
    for folder in (directory, directory / "segments"):
        os.chown(folder, -1, OUTSIDERS_GID)
        folder.chmod(0o750)
    sim.open().close()
    assert set(in_a_store(readable_by(OUTSIDERS_GID, directory))) == set(directory.glob("segments/*/*/*"))


@needs_root
@pytest.mark.slow
def test_what_rebuild_and_reshard_make_is_private_by_itself(directory):
    sim = simulate_crawl(directory)
    for change in (
        lambda: rebuild_crawldb(sim.context, lambda text: None),
        lambda: reshard(sim.context, 2, lambda text: None),
        lambda: reshard(sim.context, 1, lambda text: None),
    ):
        change()
        assert readable_by(OUTSIDERS_GID, directory) == []
        directory.chmod(0o711)
        assert in_a_store(readable_by(OUTSIDERS_GID, directory)) == []


@needs_root
@pytest.mark.parametrize("case", ["new", "sharded", "old crawl of that group"])
@pytest.mark.slow
async def test_the_control_group_reaches_the_socket_but_no_page(directory, web, site, case):
    members = grp.getgrnam(MEMBERS).gr_gid
    crawler = Crawler(directory, web)
    crawler.shards = 2 if case == "sharded" else 1
    await crawler.crawl(site.add_page("/"))
    if case == "old crawl of that group":  # As under the systemd unit, whose umask is 027.
        open_to_all(directory, 0o750)
        for path in [directory, *directory.rglob("*")]:
            os.chown(path, -1, members)
    crawler.settings["control.group"] = MEMBERS
    async with crawler.running():
        assert await asyncio.to_thread(socket_admits, members, directory)
        assert not await asyncio.to_thread(socket_admits, OUTSIDERS_GID, directory)
        assert in_a_store(readable_by(members, directory)) == []
        assert readable_by(OUTSIDERS_GID, directory) == []
