import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import click
import pytest
from click.shell_completion import ShellComplete

from crawlerd.cli.main import app
from tests.support.harness import ROOT


def bash(script, home):
    env = {"PATH": f"{Path(sys.executable).parent}:{os.defpath}", "HOME": str(home)}
    done = subprocess.run(["bash", "-c", script], env=env, cwd=home, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_version(tmp_path):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert bash("crawlerd --version", tmp_path) == f"crawlerd {version}\n"


def test_the_list_of_commands_has_a_whole_sentence_for_each(capsys):
    with pytest.raises(click.exceptions.Exit):
        app.make_context("crawlerd", ["--help"])
    listed = " ".join(capsys.readouterr().out.partition("Commands:")[2].split())
    assert "purge Erase pages from every store, for good, and keep them from coming back. readdb" in listed
    assert "..." not in listed


@pytest.mark.slow
def test_bash_completes_commands_and_options(tmp_path):
    script = """eval "$(_CRAWLERD_COMPLETE=bash_source crawlerd)"
        [[ $(complete -p crawlerd) =~ -F\\ ([^ ]+) ]] && completer=${BASH_REMATCH[1]}
        tab() { COMPREPLY=(); COMP_WORDS=(crawlerd "$@"); COMP_CWORD=$#; $completer crawlerd; echo "${COMPREPLY[*]}"; }
        compopt() { printf '%s %s' "$@"; }
        tab from-
        tab crawl --max-p
        tab crawl --config some"""
    # The option `default` has bash offer file names.
    assert bash(script, tmp_path).splitlines() == ["from-nutch", "--max-pages", "-o default"]


@pytest.mark.parametrize(
    "line", ["status --dir", "crawl", "run", "inject", "freegen", "import", "backup", "from-nutch"]
)
def test_the_shell_is_asked_to_complete_a_path(line):
    offered = ShellComplete(app, {}, "crawlerd", "").get_completions(line.split(), "some")
    assert [item.type for item in offered] == ["file"]


@pytest.mark.parametrize("name", app.commands)
def test_help_has_an_example_that_the_command_accepts(name, capsys):
    command = app.commands[name]
    with pytest.raises(click.exceptions.Exit):
        command.make_context(name, ["--help"])
    example = " ".join(capsys.readouterr().out.partition("Example:")[2].split())
    found = re.search(rf"crawlerd {name}\b(.*?)( [>|&].*)?$", example)
    assert found, example
    command.make_context(name, shlex.split(found[1]))
