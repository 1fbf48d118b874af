import re
import tomllib

import pytest

from crawlerd.model.errors import UsageError
from crawlerd.settings.file import flatten, from_table
from crawlerd.settings.schema import Settings
from crawlerd.store.lasting_settings import SettingsSource
from tests.support.harness import ROOT

DEFAULTS = dict(flatten(Settings()))


def load(tmp_path, *overrides):
    return SettingsSource(tmp_path, None, overrides).load()


def test_the_example_shows_every_setting_with_its_default():
    text = (ROOT / "config" / "crawlerd.toml").read_text()
    assert from_table(tomllib.loads(text)) == Settings()
    shown = dict(flatten(from_table(tomllib.loads(re.sub(r"(?m)^#(?=\w+ = )", "", text)))))
    for key in ("urls.filters", "urls.normalisers"):  # The example rule files add their plugin to these.
        shown[key] = tuple(name for name in shown[key] if name != "regex")
    keys, section = {}, ""
    for header, key, is_example in re.findall(
        r"(?m)^\[(.*)\]|^#(\w+) = .*?(  # Not set by default\.)?$", text
    ):
        section = header or section
        if key:
            keys[f"{section}.{key}"] = bool(is_example)
    assert keys.keys() == DEFAULTS.keys() - {"plugin", "sites", "webhooks"}
    for key, is_example in keys.items():
        assert not DEFAULTS[key] if is_example else shown[key] == DEFAULTS[key], key


def test_the_example_explains_every_setting():
    text = (ROOT / "config" / "crawlerd.toml").read_text()
    explained = re.findall(r"(?m)^# .+\n#\w+ = ", text)
    assert len(explained) == len(DEFAULTS.keys() - {"plugin", "sites", "webhooks"})


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("fetch.delay=2", "unknown setting fetch.delay; did you mean fetch.delay_s?"),
        ("fetcher.per_host=2", "did you mean fetch.per_host?"),
        ("fetch.delay_s=soon", "fetch.delay_s: expected float, got str"),
        ("fetch.delay_s=-1", "fetch.delay_s: expected float >= 0"),
        ("fetch.delay_s=nan", "fetch.delay_s: expected float"),
        ("fetch=1", "fetch: expected object"),
        ("scope.mode=Domain", "did you mean domain?"),
        ("scope.mode=web", "agent.contact: "),
        ("fetch.allow_networks=lan", "fetch.allow_networks: 'lan' is not a CIDR block"),
        ("scoring.chain=[opic, depth]", "quote the list"),
        ('agent.contact="a\\r\\nX: y"', "agent.contact: "),
        ("fetch.nameservers=bogus", "fetch.nameservers: 'bogus' is not an IP address"),
        ("nonsense", "key=value"),
    ],
)
def test_a_mistake_names_its_key(tmp_path, override, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        load(tmp_path, override)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_is_read_however_it_was_saved(tmp_path, encoding):
    text = (
        '[fetch]\r\ndelay_s = 3\r\nper_ip = 2\r\nca_file = "ca.pem"\r\n[scope]\r\nexclude = "café crème"\r\n'
    )
    (tmp_path / "crawlerd.toml").write_bytes(text.encode(encoding))
    settings = load(tmp_path, "fetch.per_ip=4")
    assert (settings.fetch.delay_s, settings.fetch.per_ip, settings.scope.exclude) == (3, 4, ("café crème",))
    assert settings.fetch.ca_file == str(tmp_path / "ca.pem")


@pytest.mark.parametrize(
    "url", ["http://me:hunter2@127.0.0.1:1/s", "me:hunter2@127.0.0.1:1/s", "http://me:hun/ter@2@127.0.0.1/"]
)
def test_a_password_in_a_url_is_never_shown(tmp_path, url):
    assert "hun" not in dict(flatten(load(tmp_path, f"index.solr.url={url}")))["index.solr.url"]
