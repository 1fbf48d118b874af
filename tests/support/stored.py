"""Reading and damaging the files of a crawl directory."""

import fastwarc
from warcio.archiveiterator import ArchiveIterator


def warc_records(directory):
    records = []
    for path in sorted(directory.glob("segments/*/content/*.warc.gz")):
        with path.open("rb") as file:
            records += [
                (r.rec_type, r.rec_headers, r.raw_stream.read())
                for r in ArchiveIterator(file, check_digests="raise")
            ]
        with path.open("rb") as file:
            for record in fastwarc.ArchiveIterator(file):
                assert (
                    record.record_type != fastwarc.WarcRecordType.response or record.verify_payload_digest()
                )
    return records


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 0x55
    path.write_bytes(data)
