import stat

import pytest

from crawlerd.lasting_settings import SettingsSource, without_secrets, write_memory
from crawlerd.settings_file import flatten
from tests.support.endless import endless_site
from tests.support.harness import Crawler, wait_for
from tests.support.login_site import everything_in


def test_a_running_crawl_verifies_and_its_backup_opens(crawler, site, web, tmp_path):
    crawler.settings["fetch.delay_s"] = 0.02
    crawler.start_daemon(endless_site(site))
    wait_for(lambda: len(site.log) > 50 and crawler.found("page"))
    crawler.cli("verify")
    acknowledged = crawler.status()["visits"]
    copy = Crawler(tmp_path / "copy", web)
    crawler.cli("backup", copy.directory)
    assert "not empty" in crawler.cli("backup", copy.directory, status=2).stderr
    for what in ("linkdb", "index"):
        crawler.cli("rebuild", what)
    assert "in use" in crawler.cli("rebuild", "crawldb", status=1).stderr
    crawler.cli("compact")
    assert crawler.json("verify")[0]["notes"] == []
    crawler.cli("stop")
    assert copy.json("verify")[0]["checked"]["documents"] > 0
    assert copy.status()["visits"] >= acknowledged
    copy.cli("crawl", "--max-pages", 5)
    assert len(copy.found("page", 10_000)) == copy.status()["by_status"]["fetched"]


@pytest.mark.parametrize("made_beforehand", [False, True])
async def test_a_backup_is_private_under_umask_022(crawler, site, tmp_path, made_beforehand):
    await crawler.crawl(site.add_page("/"))
    crawler.directory.chmod(0o755)  # As an earlier release left it.
    copy = tmp_path / "copy"
    if made_beforehand:
        copy.mkdir()
        copy.chmod(0o755)
    crawler.cli("backup", copy, umask=0o022)
    assert stat.S_IMODE(copy.stat().st_mode) == 0o700


SECRETS = {
    "fetch.credentials": '[{origin = "http://a.test", username = "u", password = "sesame"},'
    ' {origin = "http://b.test", bearer = "sesame", headers = {X-Key = "sesame", env = "sesame"}}]',
    "fetch.proxy": "http://u:sesame@127.0.0.1:9",
    "index.solr.bearer": "sesame",
    "index.opensearch.url": "http://u:sesame@127.0.0.1:9/pages",
    "web.password": "sesame",
    "plugin.mine.api_key": "sesame",
}


async def test_a_backup_has_no_remembered_secret_and_crawls_only_once_it_is_given(
    crawler, site, web, tmp_path
):
    await crawler.crawl(site.add_page("/", "quince"))
    overrides = [f"--set={key}={value}" for key, value in SECRETS.items()]
    crawler.cli("config", "set", *overrides, plain=True)
    copy = Crawler(tmp_path / "copy", web)
    crawler.cli("backup", copy.directory, plain=True)
    assert b"sesame" in everything_in(crawler.directory)
    assert b"sesame" not in everything_in(copy.directory)
    assert copy.found("quince") == [site.url()]
    refusal = copy.cli("crawl", status=2).stderr
    assert [key for key in SECRETS if key not in refusal] == []
    copy.cli("config", "set", *overrides, plain=True)
    copy.cli("crawl")


def test_a_backup_keeps_the_places_of_secrets(tmp_path):
    credentials = (
        '[{origin = "http://a.test", username = "u", password = {env = "P"}, headers = {X-Key = {file = "/key"}}},'
        ' {origin = "http://b.test", login = {url = "/in", fields = {u = "crawler", p = {env = "P"}}}}]'
    )
    overrides = (f"fetch.credentials={credentials}", "fetch.proxy=http://127.0.0.1:9", "plugin.mine={}")
    memory = SettingsSource(tmp_path, None, overrides).resolve().memory
    assert without_secrets(memory) == memory


def restored(folder, *overrides):
    """The settings of a backup, of a crawl that remembers these."""
    write_memory(folder, without_secrets(SettingsSource(folder, None, overrides).resolve().memory))
    return SettingsSource(folder).resolve()


def test_a_backup_keeps_site_settings_that_only_look_like_secrets(tmp_path):
    loaded = restored(tmp_path, 'sites=[{url = "http://a.test/@me/", fields = {product_key = "span.key"}}]')
    assert loaded.lacking_secrets == ()
    (shown,) = dict(flatten(loaded.settings))["sites"]
    assert (shown["url"], shown["fields"]) == ("http://a.test/@me/", {"product_key": "span.key"})
    assert None not in shown.values()  # `config` prints TOML.


def test_a_backup_does_not_fall_back_on_a_value_that_its_secret_had_overridden(tmp_path):
    (tmp_path / "crawlerd.toml").write_text('index.solr.url = "http://127.0.0.1:9/old"')
    loaded = restored(tmp_path, "index.solr.url=http://u:sesame@127.0.0.1:9/new")
    assert loaded.lacking_secrets == ("index.solr.url",)
    assert SettingsSource(tmp_path).resolve(unset=["index.solr.url"]).settings.index.solr.url.endswith("/old")


def test_a_secret_that_a_backup_lacks_may_be_added_to_the_settings_file(tmp_path):
    restored(tmp_path, "index.solr.bearer=sesame")
    (tmp_path / "crawlerd.toml").write_text('index.solr.bearer = "sesame"')
    loaded = SettingsSource(tmp_path).resolve()
    assert (loaded.lacking_secrets, loaded.settings.index.solr.bearer) == ((), "sesame")
