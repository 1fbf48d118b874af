import pytest

from crawlerd.features.login.cookie_file import jar_from

ORIGIN = "https://wiki.example.org"


@pytest.mark.parametrize(
    "line",
    [
        "wiki.example.org\tFALSE\t/\tTRUE\t0\tid\ta=b",
        "#HttpOnly_.example.org\tTRUE\t/\tFALSE\t99999999999.5\tid\ta=b\r",
        "  Wiki.Example.org   false  /  false  0  id  a=b  ",
        "wiki.example.org\tFALSE\t/\tFALSE\t\tid\ta=b",
    ],
)
def test_only_the_origin_gets_its_cookies(line):
    others = "# A comment.\n\nexample.org\tFALSE\t/\tFALSE\t0\tparent\t1\n.ample.org\tTRUE\t/\tFALSE\t0\tother\t1\n"
    jar = jar_from(others + line, ORIGIN)
    assert jar.header(ORIGIN + "/page") == "id=a=b"
    assert jar.header("https://www.example.org/") == ""


def cookie(domain, path, name, value):
    return f"{domain}\t{HOST not in domain}\t{path}\tFALSE\t0\t{name}\t{value}"


HOST = "wiki.example.org"
PARENT = ".example.org"


@pytest.mark.parametrize(
    ("cookies", "sent"),
    [
        pytest.param([(PARENT, "/", "id", 1), (HOST, "/", "id", 2)], "id=1; id=2", id="host-and-parent"),
        pytest.param(
            [(HOST, "/", "id", 1), ("." + HOST, "/", "id", 2)], "id=1; id=2", id="host-and-its-domain"
        ),
        pytest.param(
            [(HOST, "/", "z", 1), (HOST, "/", "id", 2), (PARENT, "/a", "id", 3), (HOST, "/ab", "id", 4)],
            "id=3; z=1; id=2",
            id="longer-paths-and-then-older-cookies-first",
        ),
        pytest.param(
            [("\ufeff#HttpOnly_" + HOST, "/", "id", 1), ("#HttpOnly_" + PARENT, "/", "id", 2)],
            "id=1; id=2",
            id="http-only",
        ),
        pytest.param(
            [(HOST, "/", "my id", "a b"), (HOST, "/", "e", "")], "my id=a b; e=", id="spaces-and-no-value"
        ),
        pytest.param(
            [(HOST, "/", f"c{n}", n) for n in range(300)],
            "; ".join(f"c{n}={n}" for n in range(300)),
            id="many",
        ),
        pytest.param(
            [(HOST, "/", "id", 1), *[(HOST, f"/app{n}", "token", "x" * 4000) for n in range(100)]],
            "id=1",
            id="large-cookies-for-other-paths",
        ),
    ],
)
def test_all_that_a_browser_would_send_is_sent(cookies, sent):
    jar = jar_from("\n".join(cookie(*each) for each in cookies), ORIGIN).copy()
    jar.update(ORIGIN + "/", ["other=1; Path=/other"])
    assert jar.header(ORIGIN + "/a/page") == sent


def test_the_site_renews_and_deletes_only_the_cookie_that_it_names():
    jar = jar_from(cookie(PARENT, "/", "id", 1) + "\n" + cookie(HOST, "/", "id", 2), ORIGIN)
    jar.update(ORIGIN + "/", ["id=3; Domain=example.org"])
    assert jar.header(ORIGIN + "/") == "id=3; id=2"
    jar.update(ORIGIN + "/", ["id=; Max-Age=0"])
    assert jar.header(ORIGIN + "/") == "id=3"
    assert jar.header("https://www.example.org/") == ""


def test_a_large_token_in_several_cookies_is_sent_whole():
    lines = [f"wiki.example.org\tFALSE\t/\tTRUE\t0\tpart{n}\t{'x' * 4000}" for n in range(3)]
    assert jar_from("\n".join(lines), ORIGIN).header(ORIGIN + "/").count("x") == 12_000


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[{"name": "id", "value": "secret"}]', "Netscape format"),
        ("b.test\tFALSE\t/\tFALSE\t0\tid\tsecret", "no cookie for a.test"),
        ("a.test\tFALSE\t/\tFALSE\t1000\tid\tsecret", "have expired"),
        ("a.test\tFALSE\t/\tTRUE\t0\tid\tsecret", "https only"),
    ],
)
def test_a_useless_file_is_explained(text, said):
    with pytest.raises(ValueError, match=said) as raised:
        jar_from(text, "http://a.test")
    assert "secret" not in str(raised.value)
