"""Where a body goes while it is downloaded."""

import os
import random
import stat
from pathlib import Path

import pytest

from crawlerd.plugins.protocols.download import Download, Spool, SpoolError
from crawlerd.settings.schema import MIB

PIECE = random.Random(1).randbytes(100_000)


async def filled(spool, pieces):
    download = Download(spool)
    for _ in range(pieces):
        await download.write(PIECE)
    return download


async def test_a_large_body_goes_to_a_private_file_with_no_name(tmp_path):
    download = await filled(Spool(tmp_path, 100 * MIB, lambda: 0), 20)
    assert await download.finish() == b""
    await download.close()
    with download.spooled as file:
        assert os.pread(file.fileno(), 3 * MIB, 0) == PIECE * 20
        assert Path(os.readlink(f"/proc/self/fd/{file.fileno()}")).parent == tmp_path
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == 0o600
        assert list(tmp_path.iterdir()) == []


async def test_bodies_stay_in_memory_only_while_their_shared_allowance_lasts(tmp_path):
    spool = Spool(tmp_path, 900_000, waiting_bytes=lambda: 200_000)
    first, second = await filled(spool, 5), await filled(spool, 5)
    assert await second.finish() == b""
    second.spooled.close()
    await second.close()
    await first.close()  # As after a failed request.
    third = await filled(spool, 7)
    assert await third.finish() == PIECE * 7


async def test_a_spool_that_cannot_be_written_says_why(tmp_path):
    with pytest.raises(SpoolError, match="No such file"):
        await filled(Spool(tmp_path / "missing", 0, lambda: 0), 1)
