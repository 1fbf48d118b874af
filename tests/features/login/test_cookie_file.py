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
