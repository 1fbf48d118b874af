import pytest

from crawlerd.plugins.setup import check_plugins, context_for
from crawlerd.store.lasting_settings import SettingsSource
from tests.support.harness import ROOT


@pytest.mark.parametrize(
    ("name", "scope", "versions"),
    [
        ("site-search", "host", 3),
        ("intranet", "domain", 3),
        ("focused", "web", None),
        ("broad", "web", 1),
        ("archive", "host", None),
    ],
)
def test_ready_settings_load_with_their_plugins(tmp_path, name, scope, versions):
    settings = SettingsSource(
        tmp_path, ROOT / "config" / f"{name}.toml", ("agent.contact=tests@example.org",)
    ).load()
    check_plugins(context_for(settings, tmp_path))
    assert (settings.scope.mode, settings.segments.keep_versions) == (scope, versions)
    assert f"config/{name}.toml" in (ROOT / "docs" / "settings.md").read_text()
