import gzip

import pytest

from crawlerd.plugins.parsers.base import ParseError
from tests.support.parsing import SITEMAP, parse


@pytest.mark.parametrize(
    ("body", "label"),
    [
        ('name,note\r\n\r\n"Lee, Ann","a|\n*b*"\r\n', "text/csv"),
        ("name;note\nLee, Ann;a| *b*", "text/csv"),
        ("name\tnote\nLee, Ann\ta| *b*", "text/tab-separated-values"),
    ],
)
def test_csv_is_a_table(body, label):
    found = parse(body, label)
    assert found.text == "name\tnote\nLee, Ann\ta| *b*"
    assert found.markdown == "| name | note |\n| --- | --- |\n| Lee, Ann | a\\| \\*b\\* |"


def test_csv_with_a_stray_quote_stays_text():
    assert parse('a,"b\nc,d', "text/csv").text == 'a,"b\nc,d'


@pytest.mark.parametrize(
    ("body", "label", "markdown"),
    [
        (r'["caf\u00e9", "\\u00e9\ud800"]', "application/json", '```json\n["café", "\\\\u00e9\\ud800"]\n```'),
        ("{}", "application/geo+json", "```json\n{}\n```"),
        ("if a; then\n  echo '```'", "application/x-sh", "````sh\nif a; then\n  echo '```'\n````"),
    ],
)
def test_json_and_scripts_are_code(body, label, markdown):
    assert parse(body, label).markdown == markdown


def test_source_code_in_any_language_is_text():
    assert parse("main = pure ()", "text/x-haskell").text == "main = pure ()"


def test_a_gzip_file_is_read_only_if_it_holds_text():
    assert parse(gzip.compress(b"the news"), "application/gzip").text == "the news"
    assert parse(gzip.compress(SITEMAP.encode()), "application/gzip").kind == "sitemap"
    with pytest.raises(ParseError, match="no parser"):
        parse(gzip.compress(b"a.txt".ljust(512, b"\0")), "application/gzip")
