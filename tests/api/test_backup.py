import shutil
import stat
from pathlib import Path

import pytest

import crawlerd
from crawlerd.api.backup_settings import SettingsCopy
from crawlerd.model.errors import UsageError
from crawlerd.settings.file import flatten
from crawlerd.store.lasting_settings import SettingsSource, write_memory
from tests.support.endless import endless_site
from tests.support.harness import Crawler, wait_for
from tests.support.login_site import everything_in


@pytest.mark.slow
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
@pytest.mark.slow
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
    "plugin.mine.senha": "sesame",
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


IN_FILE = """
# The old password was sesame.
#web.password = "sesame"
web.password = 'sesame'  # Or "sesame".
index.solr = { url = "http://u:sesame@127.0.0.1:9/solr/a", timeout_s = 5 }
plugin.mine = { senha = "sesame", since = 2020-01-01, limit = inf, "a b" = true }
[fetch]
proxy = "socks5://u:ses\\u0061me@127.0.0.1:9"
[[fetch.credentials]]
origin = "http://a.test"
headers.X-Key = '''
sesame'''
login.url = "/in"
login.fields = { u = { env = "NO_SUCH_NAME" }, senha = "sesame" }
[[fetch.credentials]]
origin = "http://b.test"
bearer = { file = "token" }
[[fetch.credentials]]
origin = "http://c.test"
cookies_file = "cookies.txt"
"""


@pytest.mark.parametrize(("name", "shards"), [("crawl/crawlerd.toml", 1), ("elsewhere.toml", 2)])
async def test_a_backup_has_no_secret_of_the_settings_file(crawler, site, web, tmp_path, name, shards):
    crawler.shards = shards
    await crawler.crawl(site.add_page("/", "quince"))
    file = tmp_path / name
    file.write_text(IN_FILE)
    for secret in ("token", "cookies.txt"):
        file.with_name(secret).write_text("sesame")
    crawler.cli("config", "set", "--config", file, plain=True)
    copy = Crawler(tmp_path / "copy", web)
    crawler.cli("backup", copy.directory, plain=True)
    assert b"sesame" not in everything_in(copy.directory)
    assert "sesame" not in crawler.cli("config").stdout
    assert copy.cli("config", plain=True).stdout.count("timeout_s = 5.0") == 1
    assert copy.found("quince") == [site.url()]
    site.log.clear()
    for command in (["crawl"], ["parsechecker", site.url()]):
        refusal = copy.cli(*command, status=2).stderr
        needed = ["web.password", "solr.url", "mine.senha", "mine.limit", "fetch.proxy", "[0].headers.X-Key"]
        assert [key for key in needed if key not in refusal] == []
    assert not site.log


@pytest.mark.parametrize(
    "secret",
    [
        'bearer.file = "{}/token"',
        'cookies_file = "{}/token"',
        'headers.X-Key.env = "NO_SUCH_NAME"',
        'login = {{url = "/in", fields = {{p = "sesame"}}}}',
    ],
)
async def test_a_restored_crawl_fetches_no_page_without_its_secret(crawler, site, web, tmp_path, secret):
    await crawler.crawl(site.add_page("/", "quince"))
    (crawler.directory / "token").write_text("sesame")
    entry = f'[[fetch.credentials]]\norigin = "{site.origin}"\n{secret.format(crawler.directory)}'
    (crawler.directory / "crawlerd.toml").write_text(entry)
    crawler.cli("recrawl")
    copy = Crawler(tmp_path / "copy", web)
    crawler.cli("backup", copy.directory, plain=True)
    site.log.clear()
    assert "no page could be fetched" in copy.cli("crawl", status=1).stderr
    assert "/" not in [request.path for request in site.log]
    assert copy.found("quince") == [site.url()]


@pytest.mark.slow
def test_a_restored_focused_crawl_starts_elsewhere(crawler, site, web, tmp_path):
    crawler.cli("init", "focused", plain=True)
    (crawler.directory / "topic.txt").write_text("quince jam")
    (tmp_path / "rules.txt").write_text("-private\n+.")
    site.add_page("/", "quince jam " * 100, ["/a", "/private"])
    site.add_page("/a", "How to boil a quince with sugar until it sets as jam", title="Recipe")
    options = ["--set=agent.contact=a@b.test", f"--set=urls.filter_file={tmp_path}/rules.txt"]
    crawler.cli("crawl", site.url(), "--max-pages", 1, *options)
    for name in ("copy", "copy of the copy"):
        crawler.cli("backup", tmp_path / "backup", plain=True)
        shutil.rmtree(crawler.directory)
        (tmp_path / "rules.txt").unlink(missing_ok=True)
        crawler = Crawler((tmp_path / "backup").rename(tmp_path / name), web)
        crawler.cli("crawl", plain=True)
        assert crawler.statuses(site).keys() - {"/sitemap.xml"} == {"/", "/a"}
        assert len(crawler.found("quince")) == 2


def test_the_next_loop_over_a_backup_starts_with_the_unread_pages(crawler, site, tmp_path):
    site.add_page("/", links=[site.add_page("/a")])
    for _ in crawlerd.crawl(site.url(), dir=crawler.directory, settings=crawler.settings):
        wait_for(lambda: crawler.status()["by_status"].get("fetched") == 2)
        break
    crawler.cli("backup", tmp_path / "copy")
    assert len(list(crawlerd.crawl(dir=tmp_path / "copy"))) == 1


def restored(folder, *overrides):
    """The settings of a backup, of a crawl that remembers these."""
    write_memory(folder, SettingsSource(folder, None, overrides).resolve().memory)
    SettingsCopy(folder).write(folder / "copy")
    return SettingsSource(folder / "copy").resolve()


@pytest.fixture
def copy(tmp_path):
    (tmp_path / "copy").mkdir()
    return tmp_path / "copy"


def test_a_backup_keeps_the_places_of_secrets(tmp_path, copy):
    credentials = (
        '[{origin = "http://a.test", username = "u", password = {env = "P"}, headers = {X-Key = {file = "/key"}}},'
        ' {origin = "http://b.test", login = {url = "/in", fields = {p = {env = "P"}}}}]'
    )
    overrides = (f"fetch.credentials={credentials}", "fetch.proxy=http://127.0.0.1:9", "plugin.mine={}")
    assert restored(tmp_path, *overrides).settings == SettingsSource(tmp_path).load()


def test_a_backup_has_certificates_without_their_keys(tmp_path, copy):
    key = "-----BEGIN EC PRIVATE KEY-----\nsesame\n-----END EC PRIVATE KEY-----"
    (tmp_path / "ca.pem").write_text(f"{key}certificate")
    assert restored(tmp_path, f"fetch.ca_file={tmp_path}/ca.pem").settings.fetch.ca_file == str(
        copy / "ca.pem"
    )
    assert (copy / "ca.pem").read_text() == "certificate"


def test_a_backup_keeps_site_settings_that_only_look_like_secrets(tmp_path, copy):
    loaded = restored(tmp_path, 'sites=[{url = "http://a.test/@me/", fields = {product_key = "span.key"}}]')
    assert loaded.lacking_secrets == ()
    (shown,) = dict(flatten(loaded.settings))["sites"]
    assert (shown["url"], shown["fields"]) == ("http://a.test/@me/", {"product_key": "span.key"})
    assert None not in shown.values()  # `config` prints TOML.


def test_a_backup_does_not_fall_back_on_a_value_that_its_secret_had_overridden(tmp_path, copy):
    (tmp_path / "crawlerd.toml").write_text('index.solr.url = "http://127.0.0.1:9/old"')
    loaded = restored(tmp_path, "index.solr.url=http://u:sesame@127.0.0.1:9/new")
    assert loaded.lacking_secrets == ("index.solr.url",)
    assert loaded.settings.index.solr.url.endswith("/new")


def test_a_secret_that_overrode_the_files_is_given_back_in_the_file(tmp_path, copy):
    file = copy / "crawlerd.toml"
    (tmp_path / file.name).write_text('[[fetch.credentials]]\norigin = "http://a.test"\nbearer = "old"')
    restored(tmp_path, 'fetch.credentials=[{origin = "http://a.test", bearer = "new"}]')
    file.write_text(file.read_text().replace("***", "new"))
    loaded = SettingsSource(copy).resolve()
    assert (loaded.lacking_secrets, loaded.settings.fetch.credentials[0].bearer) == ((), "new")


@pytest.mark.parametrize(
    ("secret", "key"),
    [
        ("plugin.mine.pin=98765432", "plugin.mine.pin"),
        ("index.solr.username=98765432", "index.solr.username"),
        (
            'fetch.credentials=[{origin = "http://a.test", username = "98765432"}]',
            "fetch.credentials[0].username",
        ),
    ],
)
def test_a_number_or_a_lone_user_name_may_be_a_secret(tmp_path, copy, secret, key):
    assert restored(tmp_path, secret).lacking_secrets == (key,)
    assert b"98765432" not in everything_in(copy)
    assert "98765432" not in str(list(flatten(SettingsSource(tmp_path).load())))


@pytest.mark.parametrize(
    "spoil", [Path.unlink, lambda file: file.write_text("typo = 1")], ids=["gone", "typo"]
)
async def test_a_crawl_whose_settings_file_is_unusable_is_backed_up(crawler, site, web, tmp_path, spoil):
    await crawler.crawl(site.add_page("/", "quince"))
    file, other = tmp_path / "mine.toml", tmp_path / "other.toml"
    file.write_text("")
    other.write_text("fetch.attempts = 5")
    crawler.cli("config", "set", "--config", file, plain=True)
    spoil(file)
    copy = Crawler(tmp_path / "copy", web)
    crawler.cli("backup", copy.directory, "--config", other, plain=True)
    assert copy.found("quince") == [site.url()]
    assert SettingsSource(copy.directory).load().fetch.attempts == 5
    # Beside a daemon, `backup` needs no --config. Such a copy does not run until it is given settings.
    SettingsCopy(crawler.directory).write(tmp_path / "bare")
    with pytest.raises(UsageError, match="which is missing"):
        SettingsSource(tmp_path / "bare").load()


def test_a_secret_that_a_backup_lacks_may_be_added_to_the_settings_file(tmp_path, copy):
    restored(tmp_path, "index.solr.bearer=sesame")
    (copy / "crawlerd.toml").write_text('index.solr.bearer = "sesame"')
    loaded = SettingsSource(copy).resolve()
    assert (loaded.lacking_secrets, loaded.settings.index.solr.bearer) == ((), "sesame")
