"""When a sharded `crawl` is done, and the sharing out of `--max-pages` until then.

A shard with no work and an empty outbox stays so until it receives a letter. So if all say that they are
done twice, and none has received one in between, there was a moment when all were done at once.
"""

import asyncio
import math
from contextlib import suppress

from crawlerd.cluster.members import Members
from crawlerd.cluster.shard_calls import Row
from crawlerd.errors import CrawlerdError

_BUSY_GAP_S = 0.25
_CLOSING_GAP_S = 0.05


async def wait_until_done(members: Members) -> None:
    everyone, before, at_last = range(len(members.all)), None, False
    while True:
        await asyncio.sleep(_CLOSING_GAP_S if at_last else _BUSY_GAP_S)
        lives = [member.lives for member in members.all]
        try:
            rows = await members.ask("progress", {index: {"at_last": at_last} for index in everyone})
            moved = await _share_pages(members, rows)
        except CrawlerdError:
            before, at_last = None, False
            continue
        idle = not moved and all(row["idle"] for row in rows.values())
        done = idle and all(row["done"] for row in rows.values())
        seen = (lives, [row["received"] for row in rows.values()]) if done else None
        if seen and seen == before:
            return
        before, at_last = seen, idle
        if idle:
            await settle_indexes(members)


async def _share_pages(members: Members, rows: dict[int, Row]) -> bool:
    """Those that have used up their share get what the idle ones have left. Returns whether any moved."""
    starved = [index for index, row in rows.items() if row["starved"]]
    idle = [i for i, row in rows.items() if row["idle"] and 0 < row["pages_left"] < math.inf]
    if not (starved and idle):
        return False
    for index in idle:
        members.all[index].pages_left = 0  # So that a restart cannot bring them back.
    spare = sum((await members.ask("take_pages", {index: {} for index in idle})).values())
    shares = {index: {"count": (spare + at) // len(starved)} for at, index in enumerate(starved)}
    await members.ask("give_pages", shares)
    return True


async def settle_indexes(members: Members) -> None:
    """After a reshard, the first shard clears a server of stale documents once all have sent their own."""
    with suppress(CrawlerdError):
        if members.all[0].pulse.get("has_former_owners"):
            answers = await members.ask("whole_indexes", {member.index: {} for member in members.all})
            everywhere = sorted(set.intersection(*map(set, answers.values())))
            await members.ask("whole_indexes", {0: {"everywhere": everywhere}})
