from crawlerd.model import Content
from crawlerd.parsers.pdf import PdfParser
from crawlerd.plugins import Context
from crawlerd.settings_file import from_table


def links_of(uris, **settings):
    """Of a one-page PDF with a link to each URI. PDFium makes the table of offsets itself."""
    links = "".join(f"<</Subtype/Link/Rect[0 0 9 9]/A<</S/URI/URI({uri})>>>>" for uri in uris)
    body = (
        "%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n"
        "2 0 obj<</Type/Pages/Count 1/Kids[3 0 R]>>endobj\n"
        f"3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 99 99]/Annots[{links}]>>endobj\n"
        "trailer<</Root 1 0 R>>\n%%EOF"
    )
    parser = PdfParser(Context(from_table(settings)))
    return [link.url for link in parser.parse(Content("http://a.test/", body.encode(), "")).outlinks]


def test_repeated_and_overlong_uris_are_dropped():
    longest = "http://a.test/".ljust(200, "x")
    uris = ["http://a.test/1", longest, "http://a.test/1", longest + "x"]
    assert links_of(uris, urls={"max_length": 200}) == ["http://a.test/1", longest]


def test_one_link_more_than_the_limit_is_kept_to_show_the_cut():
    uris = [f"http://a.test/{number}" for number in range(10)]
    assert links_of(uris, parse={"max_outlinks": 3}) == uris[:4]
