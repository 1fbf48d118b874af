import tomllib

import pytest

from crawlerd.errors import UsageError
from crawlerd.lasting_settings import SettingsSource
from crawlerd.login_secrets import file_without_login_values
from crawlerd.parse.briefing import briefing_for
from crawlerd.plugin_setup import check_plugins
from crawlerd.plugins import Context
from crawlerd.settings_file import flatten
from tests.support.login_site import everything_in, serving_login_site

ENTRY = '{origin = "http://a.test", login = {url = "/login", fields = {u = "crawler", p = %s}}}'


def given(directory, password='"sesame"', entry=ENTRY):
    return SettingsSource(directory, None, (f"fetch.credentials=[{entry % password}]",), lasting=True)


def test_a_login_lasts_for_its_command_and_is_not_remembered(tmp_path):
    source = given(tmp_path).remember()
    assert source.load().fetch.credentials[0].login.fields["p"] == "sesame"
    assert SettingsSource(tmp_path).load().fetch.credentials[0].login.fields["p"] == "***"
    assert b"sesame" not in everything_in(tmp_path)


def test_a_login_that_names_the_place_of_its_password_is_remembered_whole(tmp_path):
    source = given(tmp_path, '{env = "PASSWORD"}')
    source.remember()
    assert SettingsSource(tmp_path).load() == source.load()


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
    "fields",
    [
        'login.fields = { u = "crawler", p = "ses\\"ame" }',
        "login.fields.u = 'crawler'\nlogin.fields.'p' = '''\nsesame'''",
        '[fetch.credentials.login.fields]\nu="crawler"\n"p" = """sesame"""  # It\'s new.',
    ],
)
def test_a_settings_file_loses_only_its_login_fields(tmp_path, fields):
    file = tmp_path / "crawlerd.toml"
    file.write_text(f'agent.name = "crawler"\n[[fetch.credentials]]\n{fields}\n')
    assert tomllib.loads(file_without_login_values(file).decode()) == {
        "agent": {"name": "crawler"},
        "fetch": {"credentials": [{"login": {"fields": {"u": "***", "p": "***"}}}]},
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
