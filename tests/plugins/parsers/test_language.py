import pytest

from crawlerd.plugins.parsers.language import detected_language, language_tag
from tests.support.parsing import parse

GERMAN = "Der Gartenschlauch ist zwanzig Meter lang und lässt sich nach dem Gießen leicht wieder aufrollen. "


@pytest.mark.parametrize(
    ("declared", "tag"),
    [
        (" EN ", "en"),
        ("zh_hant_tw", "zh-Hant-TW"),
        ("es-419", "es-419"),
        ("de-CH-1996", "de-CH"),
        ("en_US.UTF-8", "en-US"),
        ("ger", "de"),
        ("de, en", ""),
        ("und", ""),
        ("x-default", ""),
    ],
)
def test_language_tag(declared, tag):
    assert language_tag(declared) == tag


@pytest.mark.parametrize(
    ("text", "header", "tag"),
    [
        pytest.param(GERMAN * 20, "", "de", id="detected"),
        pytest.param(
            "このホースは長さが二十メートルあり、簡単に巻き取れます。", "", "ja", id="another-script"
        ),
        pytest.param(GERMAN, "fr-ca", "fr-CA", id="header"),
        pytest.param(GERMAN * 2, "fr, de", "de", id="header-with-several"),
        pytest.param("Page not found", "", "", id="too-short"),
        pytest.param("12 34 " * 100, "", "", id="no-words"),
    ],
)
def test_any_document_has_the_headers_language_or_else_its_texts(text, header, tag):
    assert parse(text, "text/plain; charset=utf-8", content_language=header).language == tag


def test_prose_decides_among_commands_and_tables():
    part = (
        "apt-get install package\n" * 9
        + "パッケージは aptitude コマンドで管理します。\n"
        + "libc6 V:917, I:999\n" * 9
    )
    assert detected_language(part * 30) == "ja"
