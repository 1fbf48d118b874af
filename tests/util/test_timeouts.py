"""A timeout that does not count a freeze."""

import asyncio

import pytest

from crawlerd.util.timeouts import RunningTimeout
from tests.support.fetching import run_jumping


async def seconds_until_timeout(frozen_s):
    loop = asyncio.get_running_loop()
    began = loop.time()
    loop.call_later(10.5, loop.clock.advance, frozen_s)
    with pytest.raises(TimeoutError):
        async with RunningTimeout(30) as timeout:
            await asyncio.sleep(1e6)
    assert timeout.elapsed_s() <= 31
    return loop.time() - began


@pytest.mark.parametrize("frozen_s", [0, 35, 3600])
def test_a_freeze_uses_up_a_second_at_most(frozen_s):
    assert 29 <= run_jumping(seconds_until_timeout(frozen_s)) - frozen_s <= 30.01
