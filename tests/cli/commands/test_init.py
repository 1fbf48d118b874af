import sys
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


def test_the_unit_runs_this_installation(crawler):
    unit = crawler.cli("init", "--unit", plain=True).stdout
    assert f"ExecStart={Path(sys.executable).parent}/crawlerd run\n" in unit
    for name, file in [("sysusers", "crawlerd.sysusers"), ("shards", "shards.conf")]:
        assert crawler.cli("init", "--unit", name, plain=True).stdout == (ROOT / "systemd" / file).read_text()
    assert not crawler.directory.exists()
