import pytest

from crawlerd.search.query.names import _words_in_path


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("/tax.html", "tax"),
        ("/tax.PDF", "tax"),
        ("/html.parser.html", "html parser"),
        ("/os.path", "os path"),
        ("/tax/index.html", "tax"),
        ("/tax/Default.aspx", "tax"),
        ("/tax/index", "tax"),
        ("/index/tax", "index tax"),
        ("/price-index.html", "price index"),
        ("/index.php?title=Event+loop&print", "event loop"),
        ("/event%20loop/", "event loop"),
    ],
)
def test_only_words_that_name_the_page_count(path, words):
    assert _words_in_path("http://a.test" + path) == set(words.split())
