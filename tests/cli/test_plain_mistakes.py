"""Values as people type them, and output in any locale."""

import io
import json

import pytest

from crawlerd.cli.output import print_json
from crawlerd.model.errors import UsageError
from crawlerd.settings.file import from_table, parse_override


@pytest.mark.parametrize("password", ["123456", "1_000", "1.50", "true", "2020-01-01", "[1]", "12 #3"])
def test_a_setting_that_takes_text_gets_it_as_typed(password):
    assert from_table(parse_override(f"web.password={password}")).web.password == password


def test_a_number_for_text_in_a_file_is_told_to_take_quotes():
    with pytest.raises(UsageError, match=r"web\.password: .* double quotes"):
        from_table({"web": {"password": 123456}})


def test_a_bad_agent_name_is_explained_in_words():
    with pytest.raises(UsageError, match=r"agent\.name: it must be one word of letters") as caught:
        from_table(parse_override("agent.name=My Bot/1.0"))
    assert "regex" not in str(caught.value)


@pytest.mark.parametrize("encoding", ["ascii", "latin-1", "utf-8"])
def test_json_is_valid_in_any_locale(monkeypatch, encoding):
    row = {"title": "café 日本 🙂 \x9b"}
    stdout = io.TextIOWrapper(io.BytesIO(), encoding, "backslashreplace", write_through=True)
    monkeypatch.setattr("sys.stdout", stdout)
    print_json([row])
    assert json.loads(stdout.buffer.getvalue().decode()) == row
