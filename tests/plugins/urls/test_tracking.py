import pytest

from crawlerd.plugins.loading import Context
from crawlerd.plugins.urls.rules import UrlRules


@pytest.mark.parametrize(
    ("path", "kept"),
    [
        ("/a?utm_source=x&UTM_Medium=y", "/a"),
        ("/a?b=1&fbclid=x&&a=2", "/a?b=1&&a=2"),
        ("/a;JSESSIONID=1A.node2;v=1/b?PHPSESSID=x&q", "/a;v=1/b?q"),
        ("/a?q=utm_source=x&autm_b=1&session_id=100123", None),
        ("/a=b?", None),
    ],
)
def test_dropped_parameters(path, kept):
    assert UrlRules(Context(), ["http"]).normalise(f"http://a.test{path}") == f"http://a.test{kept or path}"
