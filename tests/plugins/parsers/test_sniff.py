import io
import random
import zipfile

import pytest

from crawlerd.plugins.loading import Context
from crawlerd.plugins.parsers.base import ParseError, Parsers
from crawlerd.plugins.parsers.sniff import DOCX, ODT, XLSX
from tests.support.documents import SAMPLES
from tests.support.parsing import parse, zipped


@pytest.mark.parametrize("declared", ["", "application/octet-stream", "text/plain", "image/png"])
def test_mislabelled_html_is_read(declared):
    assert parse("<!DOCTYPE html><title>T</title><p>x", declared).title == "T"


def test_binary_labelled_as_html_is_not_text():
    with pytest.raises(ParseError, match="no parser"):
        parse(bytes(range(256)) * 8)


PARSERS = Parsers(Context())
NOISE = random.Random(1).randbytes(2000)


@pytest.mark.parametrize(
    "declared", ["", "application/zip", "text/html", "application/vnd.ms-excel", DOCX, ODT]
)
@pytest.mark.parametrize("kind", SAMPLES)
def test_a_mislabelled_document_is_downloaded_and_gets_its_true_type(kind, declared):
    archive = zipfile.ZipFile(io.BytesIO(SAMPLES[kind]))
    files = {name: archive.read(name) for name in archive.namelist()} | {"picture": NOISE}
    for body in (zipped(files), zipped({"docProps/thumbnail.jpeg": NOISE} | files)):
        assert PARSERS.unwanted({"content-type": declared}, body[:1024]) is None
        found = parse(body, declared)
        assert (found.content_type, "words" in found.text) == (kind, True)


@pytest.mark.parametrize("first", [{}, {"mimetype": "application/vnd.oasis.opendocument.graphics"}])
def test_another_zip_file_is_not_downloaded(first):
    start = zipped(first | {"META-INF/MANIFEST.MF": NOISE})[:1024]
    assert "no parser" in PARSERS.unwanted({"content-type": "application/zip"}, start)
    assert PARSERS.unwanted({"content-type": XLSX}, start) is None
