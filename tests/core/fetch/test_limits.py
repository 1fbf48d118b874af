"""Gates and request slots."""

import asyncio

import pytest

from crawlerd.core.fetch.limits import Gate, RequestSlots
from tests.support.fetching import ManualClock, run_jumping


def entries(limit, rest_s, holds_s):
    """When each of some tasks, started together, enters a gate that it then holds for so long."""

    async def main():
        clock = asyncio.get_running_loop().time
        began = clock()
        gate = Gate(limit, clock)
        gate.rest_until(began + rest_s)

        async def use(hold_s):
            await gate.enter()
            entered_s = clock() - began
            await asyncio.sleep(hold_s)
            gate.leave()
            return entered_s

        return await asyncio.gather(*map(use, holds_s))

    return run_jumping(main())


def test_a_gate_lets_in_so_many_at_once_in_order_and_after_its_rest():
    assert entries(limit=2, rest_s=10, holds_s=[5, 1, 7, 1]) == pytest.approx([10, 10, 11, 15], abs=0.01)


async def test_a_rest_beyond_patience_is_not_waited_for():
    clock = ManualClock()
    gate = Gate(1, clock)
    gate.rest_until(clock() + 61)
    assert not gate.try_enter()
    assert not await gate.enter(patience_s=60)
    assert gate.busy == 0
    clock.advance(61)
    assert gate.try_enter()


@pytest.mark.parametrize("already_admitted", [False, True])
async def test_a_cancelled_waiter_passes_its_turn_on(already_admitted):
    gate = Gate(1, ManualClock())
    gate.try_enter()
    cancelled, patient = asyncio.create_task(gate.enter()), asyncio.create_task(gate.enter())
    await asyncio.sleep(0)
    steps = [gate.leave, cancelled.cancel]
    for step in steps if already_admitted else reversed(steps):
        step()
    assert await patient
    assert gate.busy == 1


async def test_a_higher_limit_admits_those_who_wait():
    gate = Gate(1, ManualClock())
    gate.try_enter()
    waiter = asyncio.create_task(gate.enter())
    await asyncio.sleep(0)
    gate.set_limit(2)
    assert await waiter


async def test_a_slot_is_reserved_at_once_and_free_while_it_is_lent():
    freed = []
    slots = RequestSlots(1, ManualClock(), lambda: freed.append(True))
    slot = slots.slot()
    assert not slots.has_room()
    async with slot:
        async with slot.lent():
            assert slots.has_room()
        assert not slots.has_room()
    assert slots.has_room()
    assert len(freed) == 2


async def test_a_slot_is_freed_only_once_after_an_error_while_it_was_lent():
    slots = RequestSlots(1, ManualClock(), lambda: None)
    with pytest.raises(KeyError):
        async with slots.slot() as slot, slot.lent():
            raise KeyError
    async with slots.slot():
        assert not slots.has_room()
