import os
import shutil
import site
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from crawlerd.plugins.setup import check_plugins, context_for
from crawlerd.store.lasting_settings import SettingsSource
from tests.support.harness import ROOT


@pytest.mark.parametrize("file", sorted((ROOT / "config").glob("*.toml")), ids=lambda file: file.stem)
def test_each_profile_is_written_with_the_files_that_it_names(crawler, file):
    profile = [] if file.stem == "crawlerd" else [file.stem]
    written = crawler.json("init", *profile, plain=True)

    assert (crawler.directory / "crawlerd.toml").read_bytes() == file.read_bytes()
    assert sorted(row["path"] for row in written) == sorted(map(str, crawler.directory.iterdir()))
    settings = SettingsSource(crawler.directory, None, ("agent.contact=tests@example.org",)).load()
    check_plugins(context_for(settings, crawler.directory))


def test_no_settings_are_replaced_and_an_unknown_profile_names_the_others(crawler):
    assert "site-search" in crawler.cli("init", "sites", plain=True, status=2).stderr
    assert not crawler.directory.exists()
    crawler.cli("init", "Site-Search", plain=True)
    crawler.cli("init", "site-search", plain=True)
    (crawler.directory / "crawlerd.toml").write_text("fetch.delay_s = 7")
    assert "exists already" in crawler.cli("init", "broad", plain=True, status=2).stderr
    assert SettingsSource(crawler.directory).load().fetch.delay_s == 7


@pytest.mark.slow
@pytest.mark.parametrize("moved", [None, "venv", "venv/bin/crawlerd", "venv/bin/python", "source/crawlerd"])
def test_the_unit_runs_this_installation_unless_it_would_hide_a_part(moved):
    python = Path(f"/usr/bin/python3.{sys.version_info.minor}")  # The tests' own may lie in a home folder.
    if not python.exists():
        pytest.skip(f"there is no {python}")
    with (
        tempfile.TemporaryDirectory(dir="/dev/shm") as seen,
        tempfile.TemporaryDirectory(dir="/tmp") as hidden,
    ):
        subprocess.run([python, "-m", "venv", "--without-pip", f"{seen}/venv"], check=True)
        Path(seen, "venv/bin/crawlerd").touch()
        shutil.copytree(ROOT / "crawlerd", f"{seen}/source/crawlerd")
        if moved == "venv/bin/python":  # Only a link in the middle of the chain is hidden.
            Path(hidden, "part").symlink_to(python)
            Path(seen, moved).unlink()
        elif moved:
            shutil.move(f"{seen}/{moved}", f"{hidden}/part")
        if moved:
            Path(seen, moved).symlink_to(f"{hidden}/part")
        env = {"PYTHONPATH": os.pathsep.join([f"{seen}/source", *site.getsitepackages()])}
        line = [f"{seen}/venv/bin/python", "-m", "crawlerd", "init", "--unit"]
        done = subprocess.run(line, env=env, cwd=seen, capture_output=True, text=True)
    if moved:
        assert (done.returncode, done.stdout) == (2, "")
        assert f"could not reach {hidden}/part" in done.stderr and "-m venv /opt/crawlerd" in done.stderr
    else:
        assert f"ExecStart={seen}/venv/bin/crawlerd run\n" in done.stdout


def test_the_other_systemd_files_come_from_any_installation(crawler):
    for name, file in [("sysusers", "crawlerd.sysusers"), ("shards", "shards.conf")]:
        assert crawler.cli("init", "--unit", name, plain=True).stdout == (ROOT / "systemd" / file).read_text()
    assert not crawler.directory.exists()
