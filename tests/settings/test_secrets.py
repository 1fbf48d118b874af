import json

import pytest

from crawlerd.core.workers.briefing import briefing_for
from crawlerd.model.errors import UsageError
from crawlerd.plugins.loading import Context
from crawlerd.plugins.setup import check_plugins
from crawlerd.settings.file import flatten
from crawlerd.store.lasting_settings import SettingsSource
from tests.support.login_site import everything_in, serving_login_site

ENTRY = '{origin = "http://a.test", login = {url = "/login", fields = {u = "crawler", p = %s}}}'


def given(directory, password='"sesame"', entry=ENTRY):
    return SettingsSource(directory, None, (f"fetch.credentials=[{entry % password}]",), lasting=True)


def test_a_login_lasts_for_its_command_and_is_not_remembered(tmp_path):
    source = given(tmp_path).remember()
    assert source.load().fetch.credentials[0].login.fields["p"] == "sesame"
    assert SettingsSource(tmp_path).load().fetch.credentials[0].login.fields["p"] == "***"
    assert b"sesame" not in everything_in(tmp_path)


def test_a_login_that_names_the_places_of_its_fields_is_remembered_whole(tmp_path):
    source = given(tmp_path, '{env = "PASSWORD"}', ENTRY.replace('"crawler"', '{env = "USER"}'))
    source.remember()
    assert SettingsSource(tmp_path).load() == source.load()


def test_a_login_field_is_a_secret_whatever_its_name(tmp_path):
    given(tmp_path, entry=ENTRY.replace('"crawler", p', '{env = "USER"}, senha')).remember()
    assert b"sesame" not in everything_in(tmp_path)


def test_a_user_name_that_format_2_has_remembered_stays(tmp_path):
    entry = {"origin": "http://a.test", "login": {"url": "/in", "fields": {"u": "me", "p": {"env": "P"}}}}
    remembered = {"key": ["fetch", "credentials"], "value": [entry], "file_had": "74234e98afe7498f"}
    (tmp_path / "SETTINGS").write_text(json.dumps({"values": [remembered]}))
    SettingsSource(tmp_path, None, ("fetch.delay_s=2",), lasting=True).remember()
    assert SettingsSource(tmp_path).load().fetch.credentials[0].login.fields["u"] == "me"


def test_config_set_refuses_what_it_could_not_keep(tmp_path):
    with pytest.raises(UsageError, match="does not store the values"):
        given(tmp_path).resolve(keep_all=True)


def test_neither_config_nor_a_worker_gets_a_field(tmp_path):
    settings = given(tmp_path).load()
    assert "sesame" not in repr([list(flatten(settings)), briefing_for(Context(settings), [])])


def test_a_file_is_found_beside_the_settings(tmp_path):
    (tmp_path / "crawlerd.toml").write_text("fetch.credentials = [" + ENTRY % '{file = "password"}' + "]")
    (entry,) = dict(flatten(SettingsSource(tmp_path).load()))["fetch.credentials"]
    assert entry["login"]["fields"] == {"u": "***", "p": {"file": str(tmp_path / "password")}}


@pytest.mark.parametrize("url", ["https://a.test/login", "http://a.test:81/", "http://a.test@b.test/"])
def test_the_login_page_must_lie_in_the_origin(tmp_path, url):
    with pytest.raises(UsageError, match="must start with its origin"):
        check_plugins(Context(given(tmp_path, entry=ENTRY.replace("/login", url)).load()))


@pytest.mark.parametrize(
    "mistake",
    [
        "web.password sesame",
        "web.password:sesame==",
        "web.listen=me:sesame@127.0.0.1:80",
        "fetch.proxy=http://me:sesame@proxy",
        "fetch.proxy=http://me:sesame@[proxy:80",
        "fetch.proxy=socks5://me:sesame@proxy:99999",
        "fetch.proxy=http://me:sesame\u2100@proxy:80",
        "fetch.proxy=http://me:sesame#1@proxy:80",
        'index.solr.bearer="sesame\\n"',
        'sites=[{url = "me:sesame@a.test"}]',
        'sites=[{url = "http://me:sesame#1@a.test"}]',
        'fetch.credentials=[{origin = "http://me:sesame/1@a.test", bearer = "x"}]',
        'fetch.credentials=[{origin = "http://me:sesame@a.test", bearer = "x"}]',
        'fetch.credentials=[{origin = "http://a.test", pasword = "sesame"}]',
        'fetch.credentials=[{origin = "http://a.test", headers = {"X-Key: sesame" = ""}}]',
        "fetch.credentials=[{origin = http://a.test, bearer = sesame}]",
    ],
)
def test_an_error_does_not_repeat_a_secret(tmp_path, mistake):
    with pytest.raises(UsageError) as error:
        check_plugins(Context(SettingsSource(tmp_path, None, (mistake,)).load()))
    assert "sesame" not in str(error.value)


def test_config_shows_only_the_options_that_a_plugin_calls_public(crawler):
    crawler.install_plugin("url_filters", "mine", "class Plugin:\n    public_options = ['word']")
    options = '--set=plugin.mine={word = "quince", senha = "sesame", more = [{a = "sesame"}], limit = 3}'
    (shown,) = crawler.json("config", options)
    assert shown["plugin"] == {
        "mine": {"word": "quince", "senha": "***", "more": [{"a": "***"}], "limit": "***"}
    }


def test_a_backup_has_no_password(crawler, tmp_path):
    with serving_login_site() as app:
        crawler.directory.mkdir()
        (crawler.directory / "crawlerd.toml").write_text(
            f'[[fetch.credentials]]\norigin = "{app.origin}"\n'
            'login = { url = "/login", fields = { user = "crawler", password = "open sesame & é" } }\n'
        )
        done = crawler.cli("crawl", app.url(), "--set", "log.level=debug")
        crawler.cli("backup", tmp_path / "copy", plain=True)
    stored = everything_in(tmp_path / "copy") + done.stderr.encode()
    assert b"private word1" in stored
    assert [secret for secret in ("sesame", *app.sessions) if secret.encode() in stored] == []
