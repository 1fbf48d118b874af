import asyncio

import pytest

from crawlerd.daemon.state import DaemonState, Lifecycle


@pytest.mark.parametrize(
    "states",
    [
        pytest.param([DaemonState.STOPPED, DaemonState.RUNNING], id="a-stop-is-final"),
        pytest.param([DaemonState.RUNNING, DaemonState.STARTING], id="it-starts-once"),
        pytest.param(
            [DaemonState.RUNNING, DaemonState.WAITING_FOR_ROOM], id="the-engine-ends-before-the-wait"
        ),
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
    lifecycle.move(DaemonState.RESTARTING)
    await asyncio.sleep(0)
    assert not waiting.done()
    lifecycle.move(DaemonState.RUNNING)
    assert await waiting is DaemonState.RUNNING
