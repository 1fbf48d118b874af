import pytest

from crawlerd.plugins.parsers.sniff import XLSX
from crawlerd.search.query.filters import parse_filter

URLS = {
    "http://a.test/docs/one": ("en", "2023-12-31T23:59:59Z"),
    "https://a.test/blog/a+b(c)": ("pt-BR", "2024-01-01T00:00:00Z"),
    "http://a.test:8080/docs/two": ("pt", "2024-02-29T12:00:00Z"),
    "http://www.a.test/docs/three": ("de", "2025-06-01T00:00:00Z"),
    "http://nota.test/a.test/docs/": ("en", "2020-01-01T00:00:00Z"),
}


@pytest.fixture(scope="module")
def pages(shared_library):
    for url, (lang, date) in URLS.items():
        head = f'<meta property="article:modified_time" content="{date}">'
        shared_library.add(url, f"word at {url}", lang=lang, head=head)
    return shared_library.crawl()


@pytest.mark.parametrize(
    ("typed", "numbers"),
    [
        ("host:a.test", [0, 1, 2, 3]),
        ("host:a.test:8080", [2]),
        ("host:a.test:443", [1]),
        ("host:a.test:80", [0, 3]),
        ("site:A.test/docs", [0, 2, 3]),
        ("host:http://a.test:8080/blog", []),
        ("url:a.test/docs/", [0, 2]),
        ("url:/docs/t", [2, 3]),
        ("host:*.a.test", [0, 1, 2, 3]),
        ("type:.htm", [0, 1, 2, 3, 4]),
        ("url:https://a.test/", [1]),
        ('url:"a.test/blog/a+b("', [1]),
        ("-url:a.test/docs", [1, 3, 4]),
        ("lang:pt", [1, 2]),
        ("lang:pt_BR", [1]),
        ("(lang:de OR lang:en)", [0, 3, 4]),
        ("date:2024", [1, 2]),
        ("date:2024-02-29", [2]),
        ("date:2023-12..2024-01", [0, 1]),
        ("date:..2023", [0, 4]),
        ("after:2024", [1, 2, 3]),
        ("after:2021 before:2024", [0]),
    ],
)
def test_a_filter(pages, typed, numbers):
    hits = pages.search(f"word {typed}").hits
    assert sorted(list(URLS).index(hit.url) for hit in hits) == numbers


def test_a_filter_does_not_make_the_words_optional(pages):
    assert pages.search("zeppelin lang:en").total == 0


def test_the_longest_url_can_be_a_filter(pages):
    assert pages.search("url:a.test:443/" + "x" * 375).total == 0


def test_a_file_name_ending_stands_for_its_media_type():
    assert parse_filter("type", "XLSX") == parse_filter("type", XLSX)
    assert parse_filter("type", "txt") == parse_filter("type", "text/plain")
