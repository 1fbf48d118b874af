import pytest

from crawlerd.plugins.urls.scope import Scope, marks
from tests.support.web import redirect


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


@pytest.mark.parametrize("mode", ["host", "domain", "prefix"])
@pytest.mark.parametrize(("target", "also"), [("/pear", []), ("/", ["/apple", "/pearl"])])
def test_a_seed_that_moves_to_a_path_on_another_host_takes_in_only_that_path(sim, mode, target, also):
    other = "http://other.test"
    sim.open(scope__mode=mode).pages["http://old.test/"] = redirect(other + target)
    sim.add_page(other + target, links=[other + path for path in ("/pear/docs", "/apple", "/pearl")])
    sim.inject("old")
    assert set(sim.crawl()) == {"http://old.test/"} | {other + path for path in (target, "/pear/docs", *also)}
