"""PDF: title, text and web links."""

import ctypes
from collections.abc import Iterator
from typing import Any

from crawlerd.model import Content, Outlink, Parse
from crawlerd.parsers.base import ParseError
from crawlerd.plugins import Plugin


class PdfParser(Plugin):
    content_types = ("application/pdf",)

    def parse(self, content: Content) -> Parse:
        import pypdfium2  # Only a worker that meets a PDF pays for loading it.

        settings = self.context.settings
        limit = settings.fetch.max_bytes
        texts = []
        size = 0
        uris: dict[str, None] = {}  # Thousands of links may share one long URI, so each is kept once.
        try:
            with pypdfium2.PdfDocument(content.body) as document:
                parse = Parse(title=document.get_metadata_value("Title"))
                for page in document:
                    texts.append(page.get_textpage().get_text_bounded())
                    for uri in _links(pypdfium2.raw, document, page, settings.urls.max_length):
                        if len(uris) > settings.parse.max_outlinks:  # One too many shows that some were cut.
                            break
                        uris[uri] = None
                    page.close()
                    size += len(texts[-1])
                    if size > limit:
                        raise ParseError(f"its text is larger than fetch.max_bytes ({limit} bytes)")
        except pypdfium2.PdfiumError as error:
            raise ParseError(f"the PDF cannot be read: {error}") from None
        parse.outlinks = [Outlink(uri) for uri in uris]
        # PDFium marks a hyphen that only breaks a word at the end of a line.
        parse.text = " ".join(" ".join(texts).replace("\x02", "").replace("\ufffe", "").split())
        return parse


def _links(raw: Any, document: Any, page: Any, max_length: int) -> Iterator[str]:
    position = ctypes.c_int(0)
    link = raw.FPDF_LINK()
    while raw.FPDFLink_Enumerate(page, position, link):
        action = raw.FPDFLink_GetAction(link)
        size = raw.FPDFAction_GetURIPath(document, action, None, 0) if action else 0  # With its final NUL.
        if 1 < size <= max_length + 1:
            buffer = ctypes.create_string_buffer(size)
            raw.FPDFAction_GetURIPath(document, action, buffer, size)
            yield buffer.value.decode(errors="replace")
