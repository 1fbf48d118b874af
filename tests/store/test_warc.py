import gzip

from hypothesis import given
from hypothesis import strategies as st

from crawlerd.plugins.protocols.base import archived_response
from crawlerd.store import warc


@given(st.binary(), st.binary().filter(lambda value: not set(value) & set(b"\r\n")))
def test_a_warc_record_reads_back(body, value):
    response = archived_response(200, b"HTTP/1.1 200 OK", [(b"X-Any", value)])
    response.body = body
    _, back = warc.read_record(
        warc.response_record("http://a.test/", 1.0, response, warc.payload_digest(body))
    )
    assert (back.head, back.body) == (response.head, body)


def test_a_compressed_body_is_copied_into_a_valid_gzip_member():
    response = archived_response(200, b"HTTP/1.1 200 OK", [(b"Content-Encoding", b"gzip")])
    response.body = gzip.compress(b"words " * 2000, compresslevel=0)
    record = warc.response_record("http://a.test/", 1.0, response, warc.payload_digest(response.body))
    assert response.body in record
    assert gzip.decompress(record).endswith(response.body + b"\r\n\r\n")
