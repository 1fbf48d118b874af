import json
import os
import re
import subprocess
import tomllib

import pytest

from crawlerd.cli.main import app
from crawlerd.settings_file import from_table
from tests.support.harness import ROOT
from tests.support.web import Reply

ESCAPE = "\x1b]0;owned\x07\x9b2J"


@pytest.fixture
def crawled(crawler, site):
    site.add_page("/about", f"about us {ESCAPE}", title=f"About {ESCAPE}")
    crawler.cli("crawl", site.add_page("/", "home", [("/about", f"who we are {ESCAPE}"), "/missing"]))
    return crawler


def test_each_command_gives_the_same_answer_with_and_without_a_daemon(crawled, site):
    about = site.url("/about")
    commands = [
        ["readdb"],
        ["readdb", about.upper().replace("ABOUT", "about#team")],
        ["readdb", "--status", "gone"],
        ["readdb", "--top", "1"],
        ["readlinkdb", about],
        ["readseg"],
        ["readseg", "--url", about, "--part", "crawl_fetch"],
        ["search", "about", "-home"],
    ]
    stopped = [crawled.json(*command) for command in commands]
    crawled.start_daemon()
    assert [crawled.json(*command) for command in commands] == stopped
    listed, (one,), (gone,), (top,), (inlink,), (segment,), (fetch,), (hit,) = stopped
    assert len(listed) == segment["visits"] == 3
    assert (one["url"], one["status"], one["depth"], one["http_status"]) == (about, "fetched", 2, 200)
    assert (gone["url"], gone["reason"]) == (site.url("/missing"), "HTTP 404 Not Found")
    assert top["score"] == max(row["score"] for row in listed)
    assert (inlink["from"], inlink["anchor"]) == (site.url(), f"who we are {ESCAPE}")
    assert fetch["url"] == hit["url"] == about
    (status,) = crawled.json("status")
    assert (status["state"], status["urls"], status["by_status"]) == ("running", 3, {"fetched": 2, "gone": 1})


def test_crawled_text_cannot_steer_the_terminal(crawled, site):
    about = site.url("/about")
    for command in (
        ["search", "about"],
        ["search", "about", "--json"],
        ["readlinkdb", about],
        ["readseg", "--url", about],
    ):
        output = crawled.cli(*command).stdout
        assert "owned" in output
        assert not re.search("[\x1b\x07\x9b]", output)
    body = crawled.cli("readseg", "--url", about, "--part", "content", text=False).stdout
    assert body == site.routes["/about"][0].body.encode()


def test_inject_reports_bad_lines_and_a_closed_pipe_is_no_error(crawler):
    lines = ["http://a.test/", "what is this", "ftp://b.test/", *(f"http://a.test/{n}" for n in range(5000))]
    result = crawler.cli("inject", "-", "--json", input="\n".join(lines))
    assert json.loads(result.stdout) == {"added": 5001, "updated": 0, "known": 0, "repeated": 0, "bad": 2}
    assert [line.split(" ")[0] for line in result.stderr.splitlines()] == ["-:2:", "-:3:"]
    assert len(crawler.json("readdb")) == 5001
    reader = crawler.start("readdb", "--json")
    reader.stdout.readline()
    assert crawler.json("status")[0]["urls"] == 5001  # A slow reader does not hold the lock.
    reader.stdout.close()
    assert (reader.wait(30), reader.stderr.read()) == (0, "")


def test_crawl_fails_with_the_reason_if_it_gets_nothing(crawler, site):
    site.add("/", Reply(status=403))
    result = crawler.cli("crawl", site.url(), "http://no-such-host.test/", status=1)
    assert "HTTP 403" in result.stderr
    assert "DNS knows no host named no-such-host.test" in result.stderr


def test_depth_and_max_pages_then_resume(crawler, site):
    site.add_graph({n: [n + 1] for n in range(9)})
    crawler.cli("crawl", site.url("/0"), "--max-pages", 2)
    assert len(site.paths()) == 2
    crawler.cli("crawl", "--depth", 4)
    assert len(site.paths()) == 4
    assert "Nothing was due" in crawler.cli("crawl", "--depth", 4).stdout
    crawler.cli("crawl", "--depth", 6)
    assert site.paths() == [f"/{n}" for n in range(6)]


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


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_leaves_the_files_to_their_owner(crawled):
    subprocess.run(["chown", "-R", "12345:12345", crawled.directory], check=True)
    crawled.cli("inject", "http://a.test/")
    crawled.cli("search", "home")
    assert {path.stat().st_uid for path in crawled.directory.rglob("*")} == {12345}


def test_config_prints_settings_that_load_again(crawler):
    settings = from_table(tomllib.loads(crawler.cli("config", "--set", r"scope.exclude=\.pdf$").stdout))
    assert (settings.scope.exclude, settings.fetch.delay_s) == ((r"\.pdf$",), 0)


def test_the_built_in_plugins_come_by_entry_points(crawler):
    enabled = {(row["kind"], row["name"]) for row in crawler.json("plugins") if row["enabled"]}
    assert len({kind for kind, _ in enabled}) == 9
    assert ("scoring_filters", "opic") in enabled


def test_demo_can_be_repeated_but_replaces_no_real_crawl(crawler):
    for _ in range(2):
        assert "/asyncio" in crawler.cli("demo").stdout
    crawler.cli("inject", "http://a.test/")
    assert "another --dir" in crawler.cli("demo", status=2).stderr


def test_the_docs_cover_every_command():
    text = (ROOT / "docs" / "commands.md").read_text()
    assert [info.name for info in app.registered_commands if f"| `{info.name}" not in text] == []
