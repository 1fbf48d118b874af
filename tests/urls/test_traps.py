import pytest
from hypothesis import given, settings

from crawlerd.urls.traps import absurdity, families, trap_digest
from tests.support.fuzzing import pieces


@settings(max_examples=300)
@given(pieces("a=b", ";", "/", "-", "9", "\r\n", "?", "&", "sid=", "2020/1"))
def test_fuzz_trap_shapes(text):
    url = f"http://a.test/{text}"
    assert all(family.allowance > 0 for family in families(url, 200, url))
    assert absurdity(url) != ""
    assert len(trap_digest(url, text, [url])) == 20


@pytest.mark.parametrize(
    ("path", "absurd"),
    [
        pytest.param("/docs" * 3 + "/x", False, id="three-repeats"),
        pytest.param("/docs" * 4, True, id="four-repeats"),
        pytest.param("/a" * 7, False, id="seven-short-repeats"),
        pytest.param("/a" * 8, True, id="eight-short-repeats"),
        pytest.param("/" * 7, False, id="seven-empty-parts"),
        pytest.param("/" * 8, True, id="eight-empty-parts"),
        pytest.param("/01" * 20, False, id="numbers"),
    ],
)
def test_a_part_may_repeat_only_so_often(path, absurd):
    assert (absurdity(f"http://a.test{path}") is not None) is absurd
