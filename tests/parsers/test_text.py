import pytest

from tests.support.parsing import parse


@pytest.mark.parametrize(
    ("text", "encoding", "label"),
    [
        ('Write <meta charset="koi8-r"> for café', "utf-8", "text/plain"),
        ('<?xml version="1.0" encoding="koi8-r"?> café', "utf-8", "text/plain"),
        ('Write <meta charset="utf-8"> for un café très léger', "cp1252", "text/plain"),
        ("привет <", "koi8-r", "text/plain; charset=koi8-r"),
        ("a < é", "utf-16", "text/plain"),
        ("café <meta", "utf-8-sig", "text/plain; charset=iso-8859-1"),
    ],
)
def test_decoding_ignores_what_the_text_quotes(text, encoding, label):
    assert parse(text.encode(encoding), label).text == text


def test_paragraphs_are_kept_whatever_ends_a_line():
    assert parse("a\r\nb\r\n\r\nc\r\rd\n", "text/plain").text == "a\nb\n\nc\n\nd"


@pytest.mark.parametrize(
    ("label", "text"),
    [
        ("text/markdown", "---\nkey: 1\n---\n# One #\n```\n# comment\n```\n\nC#\n---\n"),
        ("text/x-rst", "===\nOne\n===\n\ntext\n\n----\n\nC#\n~~~\n"),
    ],
)
def test_headings(label, text):
    assert parse(text, label).headings == ["One", "C#"]


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("# One\n\n# Two", "One"),
        ("```\n# comment\n```\n\nOne\n===", "One"),
        ("No heading.", ""),
        ("---\ntitle: One # why\n---\n# Two", "One"),
        ("\ufeff---\r\nTitle: 'It''s: #1'\r\n...\r\n", "It's: #1"),
        ('+++\ndate = 2024\ntitle = "A \\"b\\""\n+++\n# Two', 'A "b"'),
        ("---\ntitle: >-\n  One and\n  two\nkey: 1\n---", "One and two"),
        ("---\n# comment\ntitle:\nseo:\n  title: Inner\n---\n## One", "One"),
        ("---\n# One\n---\ntext", "One"),
        ("# One\n\ntitle: Two", "One"),
        ("# [One](http://a.test/) [![build](b.svg)](http://b.test/)", "One"),
        ("# **The** `a_*b*` _of_ snake_case_name &amp; \\* {#id}", "The a_*b* of snake_case_name & *"),
        ("# __init__ and Vec<T>", "__init__ and Vec<T>"),
    ],
)
def test_a_markdown_title_is_that_of_the_front_matter_or_the_first_heading(text, title):
    assert parse(text, "text/markdown").title == title


def test_a_restructured_text_title_is_the_first_heading():
    assert parse("===\nOne\n===\n\nTwo\n---\n", "text/x-rst").title == "One"
