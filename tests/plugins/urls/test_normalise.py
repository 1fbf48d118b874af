import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlerd.plugins.loading import Context
from crawlerd.plugins.urls.normalise import resolve
from crawlerd.plugins.urls.rules import UrlRules
from tests.support.harness import data_rows

RULES = UrlRules(Context(), ["http", "https"])


def test_whatwg_cases():
    cases = data_rows("urls/wpt.jsonl")
    assert len(cases) == 445
    for case in cases:
        if case.get("failure"):
            with pytest.raises(ValueError):
                resolve(case["input"], case["base"])
        else:
            assert resolve(case["input"], case["base"]) == case["href"].partition("#")[0]


@pytest.mark.parametrize(
    ("given_url", "expected"),
    [
        pytest.param(
            "HTTP://A.test:80/%7euser/./x/../%2f#top", "http://a.test/~user/%2F", id="equivalent-spellings"
        ),
        pytest.param("http://a.test.:81/a./", "http://a.test:81/a./", id="final-dot-of-the-host-only"),
        pytest.param("http://bücher.test/ä", "http://xn--bcher-kva.test/%C3%A4", id="international"),
        pytest.param("http://me:secret@a.test/@x", "http://a.test/@x", id="credentials-dropped"),
        pytest.param(
            "http://a.test//a//b?z=1&a=&a%26b", "http://a.test//a//b?z=1&a=&a%26b", id="resource-kept"
        ),
        pytest.param("http://a.test/%%32%30", "http://a.test/%%32%30", id="no-new-escape-is-spelt"),
        pytest.param("http://0x7f.1/", "http://127.0.0.1/", id="address-in-disguise"),
    ],
)
def test_normalise(given_url, expected):
    assert RULES.normalise(given_url) == expected


HREFS = st.lists(st.sampled_from([*"/.?#%:@ \t\\2eEa", "..", "http:", "%2e", "//", "é"]), max_size=8).map(
    "".join
)


@given(HREFS)
def test_cached_links_match_direct_ones_and_are_normal(href):
    for base in (
        "http://a.test/x/one?q=/1",
        "http://a.test/x/two",
        "http://a.test/y/",
        "https://a.test:8/x/",
    ):
        try:
            expected = RULES.normalise(href, base), None
        except ValueError:
            expected = None
        assert RULES.link_resolver(base)(href) == expected
        assert expected is None or RULES.normalise(expected[0]) == expected[0]


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("mailto:a@b.test", "mailto"),
        ("file:///etc/passwd", "file"),
        ("http://a.test/" + "x" * 5000, "urls.max_length"),
    ],
)
def test_unusable_url_says_why(url, reason):
    with pytest.raises(ValueError, match=reason):
        RULES.normalise(url)
