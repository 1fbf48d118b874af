import pytest
from hypothesis import given, settings

from crawlerd.model import CrawlDatum, Parse
from crawlerd.parse.sketch import sketch_of
from crawlerd.urls.shapes import shape_of, simpler_forms
from tests.support.fuzzing import pieces


@settings(max_examples=300)
@given(pieces("a=b", ";", "/", "-", "9", "\r\n", "?", "&", "sid=", "2020/1", "²", ":"))
def test_fuzz_shapes(text):
    url = f"http://a.test/{text}"
    assert shape_of(url).own.startswith("/")
    assert url not in simpler_forms(url)
    assert 0 <= sketch_of(url, CrawlDatum(depth=200, parent=url), Parse(text=f"a {text}"), b"").whole < 2**32


@pytest.mark.parametrize(
    ("path", "group"),
    [
        ("/wiki/Pear", "/wiki/*"),
        ("/wiki/Talk:Pear", "/wiki/Talk:*"),
        ("/news/2020/01/story", "/news/#/#/*"),
        ("/index.php?title=Pear&action=edit", "/index.php?action&title"),
        ("/repo/tree/README?id=1", "/repo/tree/*?id"),
        ("/cart;jsessionid=12", "/cart?jsessionid"),
    ],
)
def test_a_group_is_a_folder_with_the_names_of_parameters(path, group):
    assert shape_of(f"http://a.test{path}").own == group
