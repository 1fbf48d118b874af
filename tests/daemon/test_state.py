import asyncio

import pytest

from crawlerd.daemon.state import Lifecycle, State


@pytest.mark.parametrize(
    "states",
    [
        pytest.param([State.STOPPED, State.RUNNING], id="a-stop-is-final"),
        pytest.param([State.RUNNING, State.STARTING], id="it-starts-once"),
        pytest.param([State.RUNNING, State.WAITING_FOR_ROOM], id="the-engine-ends-before-the-wait"),
    ],
)
def test_an_illegal_move_raises(states):
    lifecycle = Lifecycle()
    lifecycle.move(states[0])
    with pytest.raises(RuntimeError, match="cannot go from"):
        lifecycle.move(states[1])


async def test_settled_waits_out_a_restart():
    lifecycle = Lifecycle()
    waiting = asyncio.create_task(lifecycle.settled())
    lifecycle.move(State.RESTARTING)
    await asyncio.sleep(0)
    assert not waiting.done()
    lifecycle.move(State.RUNNING)
    assert await waiting is State.RUNNING
