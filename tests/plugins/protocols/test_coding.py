import gzip
import zlib

import brotli
import pytest
import zstandard

from crawlerd.plugins.protocols.coding import CodingError, decode

BODY = b"".join(b"line %d\n" % number for number in range(5000))
CODINGS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "Deflate": lambda data: zlib.compress(data, wbits=-15),
    "br": lambda data: brotli.compress(data, quality=1),
    "zstd": zstandard.compress,
    "gzip, br": lambda data: brotli.compress(gzip.compress(data)),
}


@pytest.mark.parametrize("name", CODINGS)
def test_round_trip_bomb_and_cut(name):
    packed = CODINGS[name](BODY)
    assert decode(packed, name, len(BODY)) == BODY
    assert len(decode(CODINGS[name](bytes(30_000_000)), name, 100_000)) == 100_001
    with pytest.raises(CodingError):
        decode(packed[: len(packed) // 2], name, 1 << 20)


@pytest.mark.parametrize("name", ["gzip", "zstd"])
def test_every_member_is_read(name):
    assert decode(CODINGS[name](b"one ") + CODINGS[name](b"two"), name, 100) == b"one two"


def test_a_name_that_is_no_coding_is_passed_over():
    assert decode(b"plain", "UTF-8", 100) == b"plain"
