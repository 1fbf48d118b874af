import pytest
from hypothesis import given, settings

from crawlerd.core.workers.sketch import sketch_of
from crawlerd.features.traps.patterns import names_in
from crawlerd.model.records import Parse
from crawlerd.plugins.urls.shapes import shape_of
from tests.support.fuzzing import pieces


@settings(max_examples=300)
@given(pieces("a=b", ";", "/", "-", "9", "\r\n", "?", "&", "sid=", "2020/1", "²", ":"))
def test_fuzz_shapes(text):
    url = f"http://a.test/{text}"
    assert shape_of(url).startswith("/")
    assert names_in(url)
    assert all(0 <= each < 2**32 for each in sketch_of(url, url, Parse(text=f"a {text}")).sentences)


@pytest.mark.parametrize(
    ("path", "shape"),
    [
        ("/wiki/Pear", "/wiki/*"),
        ("/wiki/Talk:Pear", "/wiki/Talk:*"),
        ("/news/2020/01/story", "/news/#/*"),
        ("/2020/01/story/feed/", "/#/#/*/"),
        ("/2020/01/story/2/", "/#/#/#/"),
        ("/index.php?title=Pear&action=edit", "/*?action=*&title=*"),
        ("/repo/tree/README?id=1", "/repo/tree/*?id=#"),
        ("/cart;jsessionid=12", "/*?jsessionid=#"),
    ],
)
def test_a_shape_is_the_first_folders_with_the_names_of_parameters(path, shape):
    assert shape_of(f"http://a.test{path}") == shape
