import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlerd.errors import UsageError
from crawlerd.plugins import Context
from crawlerd.settings_file import from_table
from crawlerd.urls.normalise import resolve
from crawlerd.urls.parts import domain_of, host_of, origin_of, port_of
from crawlerd.urls.rules import UrlRules
from crawlerd.urls.scope import Scope, marks
from tests.support.harness import data_rows

RULES = UrlRules(Context(), ["http", "https"])


def rules(**scope):
    return UrlRules(Context(from_table({"scope": scope})), ["http", "https"])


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
    for base in ("http://a.test/x/one?q=/1", "http://a.test/x/two"):
        try:
            expected = RULES.normalise(href, base), None
        except ValueError:
            expected = None
        assert RULES.links([href], base)[href] == expected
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


def test_parts():
    url = "https://[::1]:8443/a:b"
    assert (origin_of(url), host_of(url), port_of(url)) == ("https://[::1]:8443", "[::1]", 8443)
    assert (host_of("https://[::1]/"), port_of("https://[::1]/"), port_of("http://a.test/")) == (
        "[::1]",
        443,
        80,
    )
    assert [domain_of(h) for h in ("a.b.co.uk", "me.github.io", "10.0.0.1")] == [
        "b.co.uk",
        "me.github.io",
        "10.0.0.1",
    ]


def test_exclude_beats_include_and_seeds_need_no_include():
    chain = rules(include=["/blog/"], exclude=[r"\.pdf$"])
    assert chain.refusal("http://a.test/blog/x") is None
    assert "scope.exclude" in chain.refusal("http://a.test/blog/x.pdf", seed=True)
    assert "scope.include" in chain.refusal("http://a.test/")
    assert chain.refusal("http://a.test/", seed=True) is None


def test_no_pattern_can_stall():
    url = "http://a.test/" + "a" * 3000 + "!"
    assert rules(exclude=["(a|aa)+$"]).refusal(url) is None
    assert "TimeoutError" in rules(exclude=[r"(a|aa)+\1$"]).refusal(url)
    assert rules(exclude=[r"/(\w+)/\1/"]).refusal("http://a.test/x/x/")


def test_bad_pattern_names_its_setting():
    with pytest.raises(UsageError, match=r"scope\.exclude: \(a "):
        rules(exclude=["(a"])


@pytest.mark.parametrize(
    ("mode", "seed", "url", "inside"),
    [
        ("host", "http://a.test/x", "https://www.a.test:8443/", True),
        ("host", "http://www.a.test/", "http://a.test/", True),
        ("host", "http://a.test/", "http://docs.a.test/", False),
        ("domain", "http://www.a.co.uk/", "http://docs.a.co.uk/", True),
        ("domain", "http://www.a.co.uk/", "http://b.co.uk/", False),
        ("domain", "http://10.0.0.1/", "http://10.1.0.1/", False),
        ("prefix", "http://a.test/docs/intro.html", "https://a.test/docs/x/y", True),
        ("prefix", "http://a.test/docs", "http://a.test/docs/", True),
        ("prefix", "http://a.test/docs", "http://a.test/docs-old/", False),
        ("prefix", "http://a.test/docs/", "http://a.test/?to=/docs/", False),
        ("web", "http://a.test/", "http://b.test/", True),
    ],
)
def test_scope(mode, seed, url, inside):
    assert (url in Scope(mode, set(marks(seed).values()).__contains__)) is inside
