import shutil
import stat
import tomllib
from pathlib import Path

import pytest

from crawlerd.model.errors import UsageError
from crawlerd.plugins.setup import fingerprints
from crawlerd.settings.file import flatten, from_table
from crawlerd.store.lasting_settings import SettingsSource, write_memory
from tests.support.harness import wait_for
from tests.support.stored import warc_records


@pytest.fixture
def directory(tmp_path):
    return tmp_path / "crawl"


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text("fetch.delay_s = 2\nscope.exclude = ['/private']")
    return path


def run(directory, *overrides, file=None):
    """What a command that changes the crawl does with its settings."""
    return SettingsSource(directory, file, overrides, lasting=True).remember()


def plain(directory):
    return SettingsSource(directory).load()


def test_what_shaped_the_crawl_holds_and_what_concerns_one_process_does_not(directory, file, monkeypatch):
    monkeypatch.chdir(file.parent)
    options = ["fetch.delay_s=3", "urls.filter_file=rules.txt", "web.listen=127.0.0.1:80", "log.level=debug"]
    same_process = run(directory, *options, file=Path(file.name))
    monkeypatch.chdir("/")
    later = plain(directory)
    assert later.fetch.delay_s == 3
    assert later.scope.exclude == ("/private",)
    assert later.urls.filter_file == str(file.with_name("rules.txt"))
    assert later.web.listen is None
    assert later.log.level == "info"
    assert same_process.load().log.level == "debug"


def test_a_reading_command_changes_nothing(directory, file):
    run(directory, "fetch.delay_s=3")
    assert SettingsSource(directory, file, ("fetch.delay_s=9",)).remember().load().fetch.delay_s == 9
    assert plain(directory) == from_table({"fetch": {"delay_s": 3}})


def test_credentials_are_remembered_in_a_private_file(directory):
    run(directory, 'fetch.credentials=[{origin="http://a.test", bearer="sesame"}]')
    assert plain(directory).fetch.credentials[0].bearer == "sesame"
    assert [stat.S_IMODE(path.stat().st_mode) for path in directory.iterdir()] == [0o600]


@pytest.mark.parametrize(
    ("edited", "delay_s"),
    [
        pytest.param("fetch.delay_s = 5", 5, id="the-same-key-wins"),
        pytest.param("fetch.delay_s = 2\nfetch.per_ip = 1", 3, id="another-key-changes-nothing"),
        pytest.param("", 1, id="a-deleted-line-is-an-edit"),
    ],
)
def test_an_edit_of_the_file_is_never_shadowed(directory, file, edited, delay_s):
    run(directory, "fetch.delay_s=3", file=file)
    file.write_text(edited)
    assert plain(directory).fetch.delay_s == delay_s


def test_a_value_that_an_edit_has_overruled_does_not_come_back(directory, file):
    run(directory, "fetch.delay_s=3", file=file)
    file.write_text("fetch.delay_s = 5")
    run(directory)
    file.write_text("fetch.delay_s = 2")
    assert plain(directory).fetch.delay_s == 2


def test_a_file_that_is_added_later_wins(directory):
    run(directory, "fetch.delay_s=3", "fetch.per_ip=2")
    (directory / "crawlerd.toml").write_text("fetch.delay_s = 5")
    assert plain(directory) == from_table({"fetch": {"delay_s": 5, "per_ip": 2}})


@pytest.mark.parametrize("name", ["mine.toml", "crawl/crawlerd.toml"])
def test_a_remembered_file_that_is_missing_is_an_error(directory, file, name):
    directory.mkdir()
    path = file.rename(directory.parent / name)
    run(directory, file=None if path.parent == directory else path)
    path.unlink()
    with pytest.raises(UsageError, match=f"{name}, which is missing"):
        plain(directory)
    run(directory, file=Path("/dev/null"))
    assert plain(directory) == from_table({})


def test_a_crawlerd_toml_that_would_be_ignored_is_an_error(directory, file):
    run(directory, file=file)
    (directory / "crawlerd.toml").write_text("fetch.delay_s = 5")
    with pytest.raises(UsageError, match="say which of the two counts"):
        plain(directory)
    run(directory, file=directory / "crawlerd.toml")
    assert plain(directory).fetch.delay_s == 5


def test_a_file_in_the_crawl_directory_moves_with_it(directory, file):
    directory.mkdir()
    run(directory, file=file.rename(directory / file.name))
    assert plain(Path(shutil.move(directory, directory.with_name("moved")))).fetch.delay_s == 2


def test_unset_goes_back_to_the_file_and_names_what_it_cannot_do(directory, file):
    run(directory, "fetch.delay_s=3", file=file)
    write_memory(directory, SettingsSource(directory).resolve(unset=["fetch.delay_s"]).memory)
    assert plain(directory).fetch.delay_s == 2
    with pytest.raises(UsageError, match=r"is set in .*mine\.toml"):
        SettingsSource(directory).resolve(unset=["fetch.delay_s"])
    with pytest.raises(UsageError, match=r"did you mean fetch\.delay_s"):
        SettingsSource(directory).resolve(unset=["fetch.delay"])


@pytest.mark.parametrize("option", ["tokenizer", "sort_key", "password"])
def test_a_changed_plugin_option_is_noticed_but_not_shown(option):
    before, after = (
        fingerprints(from_table({"plugin": {"mine": {option: value}}}), "plugin")
        for value in ("one", "other")
    )
    assert before != after
    assert "other" not in str(after)


@pytest.mark.slow
def test_plain_commands_keep_the_settings_of_the_first(crawler, site, file):
    site.add_page("/", links=["/private", "/a"])
    site.add_page("/a", "first", links=["/too-deep"])
    credentials = f'{{origin = "{site.origin}", bearer = "sesame"}}'
    file.write_text(
        f"scope.exclude = ['/private']\nsegments.keep_versions = 3\nfetch.credentials = [{credentials}]"
    )
    crawler.cli("crawl", site.url("/"), "--config", file, "--depth", 2)
    site.add_page("/a", "first and second", links=["/too-deep"])
    for command in ("recrawl", "crawl", "compact"):
        crawler.cli(command, plain=True)
    assert sorted(site.paths()) == ["/", "/", "/a", "/a"]
    assert {seen.headers["authorization"] for seen in site.log} == {"Bearer sesame"}
    assert len([body for _, _, body in warc_records(crawler.directory) if b"first" in body]) == 2

    copy = crawler.directory.with_name("copy")
    crawler.cli("backup", copy, plain=True)
    assert list(flatten(plain(copy))) == list(flatten(plain(crawler.directory)))
    assert plain(copy).fetch.credentials[0].bearer == "***"
    shown = crawler.cli("config", plain=True).stdout
    assert f"segments.keep_versions = 3  # {file}\n" in shown
    assert "scoring.depth.max = 2  # remembered\n" in shown
    assert tomllib.loads(shown)["fetch"]["delay_s"] == 0


@pytest.mark.slow
def test_a_running_daemon_takes_up_new_settings_and_no_wrong_ones(crawler, site):
    site.add_graph({"a": "b", "b": ""})
    crawler.start_daemon(site.url("/a"), "--set", "log.level=warning")
    wait_for(lambda: len(crawler.found("page")) == 2)
    crawler.cli("config", "set", "scope.exclude", "/b", plain=True)
    wait_for(lambda: len(crawler.found("page")) == 1)
    crawler.cli("config", "set", "control.group", "no-such-group", plain=True, status=2)
    crawler.cli("config", "unset", "scope.exclude", plain=True)
    wait_for(lambda: len(crawler.found("page")) == 2)

    crawler.cli("crawl", "--set", "fetch.per_ip=2", plain=True, status=1)  # The daemon has the directory.
    crawler.cli("inject", site.url("/b"), "--set", "fetch.delay_s=0.5", plain=True)
    (shown,) = crawler.json("config", plain=True)
    assert shown["fetch"]["per_ip"] == 8
    assert shown["fetch"]["delay_s"] == 0.5
    assert shown["log"]["level"] == "warning"
    assert shown["sources"]["fetch.delay_s"] == "remembered"
