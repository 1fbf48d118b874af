import io
import random
import zipfile
from contextlib import suppress

import pytest

from crawlerd.model.records import Content
from crawlerd.plugins.loading import Context
from crawlerd.plugins.parsers.base import ParseError
from crawlerd.plugins.parsers.office.parser import OfficeParser
from crawlerd.settings.file import from_table
from tests.support.documents import (
    SAMPLES,
    compound_file,
    epub,
    markdown,
    odf,
    pptx,
    relations,
    shape,
    slide,
    word,
)
from tests.support.parsing import parse, zipped


def test_docx_runs_join_and_paragraphs_do_not():
    body = word(
        "<w:p><w:r><w:t>un</w:t><w:t>broken</w:t><w:tab/><w:t>a</w:t></w:r></w:p><w:p><w:r><w:t>b</w:t></w:r></w:p>"
    )
    assert parse(body, "").text == "unbroken a\n\nb"


def test_nested_links_do_not_each_copy_one_long_text():
    opening = '<text:a xlink:href="http://b.test/">'
    body = odf(f"<text:p>{opening * 100}{'y' * 10_000}{'</text:a>' * 100}</text:p>")
    found = OfficeParser(Context()).parse(Content("http://a.test/", body, ""))
    assert [len(link.anchor) for link in found.outlinks] == [1000] * 100


@pytest.mark.parametrize(
    "body",
    [
        pytest.param(pptx({name: slide(shape("x" * 30_000)) for name in "abcd"}), id="slides"),
        pytest.param(epub(dict.fromkeys("abcd", "x" * 30_000)), id="chapters"),
        pytest.param(
            word(
                '<w:hyperlink r:id="a"/>' * 50,
                {"word/_rels/document.xml.rels": relations(a=("hyperlink", "x" * 9000))},
            ),
            id="links",
        ),
    ],
)
def test_all_parts_and_uses_share_one_limit(body):
    parser = OfficeParser(Context(from_table({"fetch": {"max_bytes": 25_000}})))
    with pytest.raises(ParseError, match="larger than 100000 bytes"):
        parser.parse(Content("http://a.test/", body, ""))


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (zipped({"word/document.xml": "<a/>"}, zipfile.ZIP_BZIP2), "not deflate"),
        (compound_file({"EncryptionInfo": b"a", "EncryptedPackage": b"b"}), "needs a password"),
        (
            odf("", files={"META-INF/manifest.xml": "<m><file><encryption-data/></file></m>"}),
            "needs a password",
        ),
        (zipped({"a.txt": "a"}), "no office document"),
    ],
    ids=["bzip2", "encrypted-docx", "encrypted-odt", "other-zip"],
)
def test_refused_with_a_reason(body, reason):
    with pytest.raises(ParseError, match=reason):
        parse(body, next(iter(SAMPLES)))


@pytest.mark.parametrize("kind", SAMPLES)
def test_damaged_xml_gives_a_page_or_a_reason(kind):
    rng = random.Random(1)
    archive = zipfile.ZipFile(io.BytesIO(SAMPLES[kind]))
    files = {name: archive.read(name) for name in archive.namelist()}
    pages = 0
    for _ in range(60):
        name = rng.choice(list(files))
        data = bytearray(files[name])
        at = rng.randrange(len(data))
        data[at : at + rng.randint(0, 3)] = rng.choice([rng.randbytes(1), b"<", b"&", b"-9", b'"'])
        body = zipped(files | {name: bytes(data)})
        with suppress(ParseError):
            markdown(body)
            pages += 1
    assert pages > 10
