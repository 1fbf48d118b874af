import pytest

from crawlerd.features.login.urls import signs_in, signs_out


@pytest.mark.parametrize(
    ("path", "leads"),
    [
        ("/users/sign_in", "in"),
        ("/accounts/login/?next=/logout", "in"),
        ("/wp-login.php", "in"),
        ("/wp-login.php?action=logout", "out"),
        ("/index.php?title=Special:UserLogin&returnto=Special:UserLogout", "in"),
        ("/index.php?title=Special%3AUserLogout", "out"),
        ("/?r=site/logout", "out"),
        ("/blogin", None),
        ("/login/help", None),
        ("/search?q=logout", None),
    ],
)
def test_where_a_url_leads(path, leads):
    url = "https://a.test" + path
    assert {"in": signs_in(url), "out": signs_out(url)} == {"in": leads == "in", "out": leads == "out"}
