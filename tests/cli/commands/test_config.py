import tomllib

from crawlerd.settings.file import from_table


def test_config_prints_settings_that_load_again(crawler):
    settings = from_table(tomllib.loads(crawler.cli("config", "--set", r"scope.exclude=\.pdf$").stdout))
    assert settings.scope.exclude == (r"\.pdf$",)
    assert settings.fetch.delay_s == 0


def test_the_built_in_plugins_come_by_entry_points(crawler):
    enabled = {(row["kind"], row["name"]) for row in crawler.json("plugins") if row["enabled"]}
    assert len({kind for kind, _ in enabled}) == 10
    assert ("scoring_filters", "opic") in enabled
