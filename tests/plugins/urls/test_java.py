import pytest

from crawlerd.plugins.urls.java import java_pattern, java_substitution


@pytest.mark.parametrize(
    ("pattern", "substitution", "text", "result"),
    [
        (r"\Qa.b\E+", "-", "a.bb axb", "- axb"),
        (r"\p{Punct}[\p{Digit}x]\P{Lower}", "-", "$1A +xb", "- +xb"),
        (r"(?<d>\d)\k<d>", "${d}", "1123", "123"),
        (r"(a)|(b)", r"$2$10\$", "ab", "a0$b0$"),
        (r"/((?i)index|default)\.html(?=$)", "/", "/DEFAULT.HTML/DEFAULT.html", "/DEFAULT.HTML/"),
        (r"(?U)a+", "-", "aaa", "-"),
        (r"a++b\Z", "-", "abaab", "ab-"),
        (r"x*", "-", "axb", "-a--b-"),
        (r"^a", "-", "aaa", "-aa"),
        (r"(?<!:)/{2,}", "/", "h://a//b", "h://a/b"),
    ],
)
def test_replacing_gives_what_java_gives(pattern, substitution, text, result):
    compiled = java_pattern(pattern, "here")
    assert compiled.replace(text, java_substitution(substitution, compiled, "here")) == result
