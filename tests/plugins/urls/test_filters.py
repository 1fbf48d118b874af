import pytest

from crawlerd.model.errors import UsageError
from crawlerd.plugins.loading import Context
from crawlerd.plugins.urls.rules import UrlRules
from crawlerd.settings.file import from_table


def rules(**scope):
    return UrlRules(Context(from_table({"scope": scope})), ["http", "https"])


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
