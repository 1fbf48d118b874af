"""A body parsed as a worker would parse it, and small documents to parse."""

import io
import zipfile

from crawlerd.core.messages import ParseTask
from crawlerd.core.workers.page import Processor
from crawlerd.model.records import CrawlDatum
from crawlerd.plugins.loading import Context
from crawlerd.plugins.parsers.markdown import markdown_of
from crawlerd.plugins.protocols.base import Response

PROCESSOR = Processor(Context(), ["http", "https"])


def task_for(body, content_type="text/html", **headers):
    headers = {"content-type": content_type} | {
        name.replace("_", "-"): value for name, value in headers.items()
    }
    response = Response(200, headers, body.encode() if isinstance(body, str) else body)
    return ParseTask("http://a.test/dir/page", CrawlDatum(), 0, 0, response)


def parse(body, content_type="text/html", **headers):
    return PROCESSOR.reader.parse(task_for(body, content_type, **headers))[1]


def markdown(body, content_type="text/html"):
    return markdown_of(parse(body, content_type))


SITEMAP = '<?xml version="1.0"?><urlset><url><loc>http://a.test/p?a=1&b=2&amp;c</loc></url></urlset>'


def zipped(files, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data, zipfile.ZIP_STORED if name == "mimetype" else method)
    return file.getvalue()
