import gzip

import pytest

from crawlerd.core.workers.digests import digests_of
from crawlerd.plugins.parsers.base import ParseError
from tests.support.parsing import SITEMAP, parse


@pytest.mark.parametrize(
    ("body", "label"),
    [
        ('name,note\r\n\r\n"Lee, Ann","a|\n*b*"\r\n', "text/csv"),
        ("name;note\nLee, Ann;a| *b*", "text/csv"),
        ("sep=;\r\nname;note\nLee, Ann;a| *b*", "application/csv"),
        ('name, note\n"Lee, Ann", "a| *b*"', "text/x-comma-separated-values"),
        ("name\tnote\nLee, Ann\ta| *b*", "text/tab-separated-values"),
    ],
)
def test_csv_is_a_table(body, label):
    found = parse(body, label)
    assert found.text == "name\tnote\nLee, Ann\ta| *b*"
    assert found.markdown == "| name | note |\n| --- | --- |\n| Lee, Ann | a\\| \\*b\\* |"


@pytest.mark.parametrize("body", ['a,"b\nc,d', "1," * 1_000_001], ids=["stray-quote", "too-many-cells"])
def test_csv_that_makes_no_table_stays_text(body):
    assert parse(body, "text/csv").text == body


@pytest.mark.parametrize(
    ("body", "label", "markdown"),
    [
        (
            r'["caf\u00e9", "\\u00e9\ud800"]',
            "application/json",
            '```json\n["caf\\u00e9", "\\\\u00e9\\ud800"]\n```',
        ),
        ("{}", "application/geo+json", "```json\n{}\n```"),
        ("if a; then\n  echo '```'", "application/x-sh", "````sh\nif a; then\n  echo '```'\n````"),
    ],
)
def test_json_and_scripts_are_code(body, label, markdown):
    assert parse(body, label).markdown == markdown


def test_words_at_json_escapes_are_whole():
    found = parse(
        r'"\u003eGo\nl\u0027eau caf\u00e9\u00a0au\u0000lait\ud800\\new \ud83d\ude00"', "application/json"
    )
    assert found.text.split() == ['">Go', "l'eau", "café", "au", "lait", "\\new", '😀"']


@pytest.mark.parametrize("title", ["Prices, March\n\n", "Prices, March;\n;\n"])
def test_a_title_above_csv_is_no_header(title):
    found = parse(title + "name;price\nAnn;1,50\nBo;2,75", "text/csv")
    assert found.markdown == "Prices, March\n\n| name | price |\n| --- | --- |\n| Ann | 1,50 |\n| Bo | 2,75 |"


@pytest.mark.parametrize(("name", "pack"), [("a.CSV", bytes), ("a.csv.gz", gzip.compress)])
def test_unlabelled_csv_is_known_by_its_name(name, pack):
    found = parse(pack(b"a;1,5"), "application/octet-stream", content_disposition=f"inline; filename={name}")
    assert found.markdown.startswith("| a | 1,5 |")


def test_source_code_in_any_language_is_text():
    assert parse("main = pure ()", "text/x-haskell").text == "main = pure ()"


def test_a_gzip_file_is_read_only_if_it_holds_text():
    assert parse(gzip.compress(b"the news"), "application/gzip").text == "the news"
    assert parse(gzip.compress(SITEMAP.encode()), "application/gzip").kind == "sitemap"
    with pytest.raises(ParseError, match="no parser"):
        parse(gzip.compress(b"a.txt".ljust(512, b"\0")), "application/gzip")


@pytest.mark.parametrize(
    ("disposition", "title"),
    [
        ("", "page"),
        ('attachment; filename="a b.txt"', "a b.txt"),
        ("attachment; filename*=UTF-8''caf%C3%A9%00.txt", "café .txt"),
    ],
)
def test_a_document_with_no_title_takes_its_file_name(disposition, title):
    assert parse("words", "text/plain", content_disposition=disposition).title == title


def test_copies_with_different_file_names_are_still_duplicates():
    one, other = (
        parse("words", "text/plain", content_disposition=f"inline; filename={name}") for name in "ab"
    )
    assert digests_of(one).text == digests_of(other).text
