import os

import pytest

from crawlerd.cli.main import app
from tests.support.harness import ROOT


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["status"], 1, "no crawl in"),
        (["crawl"], 1, "no crawl in"),
        (["crawl", "missing-seeds.txt"], 2, "no such file"),
        (["crawl", "http://a.test/", "--max-pages", "0"], 2, "--max-pages"),
        (["crawl", "http://a.test/", "--set", "fetch.dely_s=1"], 2, "did you mean fetch.delay_s"),
        (["inject", "http://a.test/", "--set", "scoring.chain=opik"], 2, "did you mean opic"),
        (["run", "--config", "absent.toml"], 2, "absent.toml"),
        (["readdb", "--status", "done"], 2, "--status"),
        (["status", "--bogus"], 2, "--bogus"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_nothing(crawler, arguments, status, cause):
    (line,) = crawler.cli(*arguments, status=status).stderr.splitlines()
    assert cause in line
    assert not crawler.directory.exists()


def test_a_folder_of_other_things_and_a_newer_format_are_left_alone(crawler):
    crawler.directory.mkdir()
    (crawler.directory / "thesis.tex").touch()
    assert "not a crawl directory" in crawler.cli("inject", "http://a.test/", status=2).stderr
    assert os.listdir(crawler.directory) == ["thesis.tex"]
    (crawler.directory / "FORMAT").write_text("crawlerd format 99\n")
    assert "upgrade" in crawler.cli("status", status=1).stderr


def test_the_docs_cover_every_command():
    text = (ROOT / "docs" / "commands.md").read_text()
    assert [name for name in app.commands if f"| `{name}" not in text] == []


def test_a_setting_that_its_plugin_refuses_is_not_remembered(crawler):
    crawler.cli("inject", "http://a.test/")
    assert "fetch.ca_file" in crawler.cli("recrawl", "--set", "fetch.ca_file=/dev/null", status=2).stderr
    assert "/dev/null" not in crawler.cli("config").stdout
