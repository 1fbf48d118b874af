"""The parser of office documents and EPUB books."""

from crawlerd.model.records import Content, Parse
from crawlerd.plugins.loading import Plugin
from crawlerd.plugins.parsers.sniff import DOC, DOCX, EPUB, ODP, ODS, ODT, PPT, PPTX, RTF, XLS, XLSX


class OfficeParser(Plugin):
    content_types = (DOCX, PPTX, XLSX, ODT, ODP, ODS, EPUB, DOC, PPT, XLS, RTF)

    def parse(self, content: Content) -> Parse:
        # Only a worker that meets a document pays for loading anydoc.
        from crawlerd.plugins.parsers.office.reader import read

        parse = read(content, self.context.settings.fetch.max_bytes)
        if not parse.title and parse.headings and content.content_type not in (XLSX, XLS, ODS):
            parse.title = parse.headings[0]
        return parse
