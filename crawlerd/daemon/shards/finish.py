"""When a sharded `crawl` is done, and the sharing out of `--max-pages` until then.

A shard with no work and an empty outbox stays idle until it receives a message. So if all shards say twice
that they are done, and none has received a message in between, there was a moment when all were done at once.
"""

import asyncio
import math
from contextlib import suppress

from crawlerd.daemon.shards.members import Members
from crawlerd.daemon.shards.shard_jobs import GetProgress, GivePages, ListWholeIndexes, Progress, TakePages
from crawlerd.model.errors import CrawlerdError

_BUSY_GAP_S = 0.25
_CLOSING_GAP_S = 0.05


async def wait_until_done(members: Members) -> None:
    were_idle = False
    last_counts = None  # Each shard's starts and received messages, if all were done when last asked.
    while True:
        await asyncio.sleep(_CLOSING_GAP_S if were_idle else _BUSY_GAP_S)
        lives = [member.lives for member in members.all]
        try:
            answers = await members.ask_all(GetProgress(is_final=were_idle))
            moved_pages = await _share_pages(members, answers)
        except CrawlerdError:
            were_idle = False
            last_counts = None
            continue
        were_idle = not moved_pages and all(each.idle for each in answers)
        are_done = were_idle and all(each.done for each in answers)
        counts = (lives, [each.received for each in answers]) if are_done else None
        if are_done and counts == last_counts:
            return
        last_counts = counts
        if were_idle:
            await settle_indexes(members)


async def _share_pages(members: Members, answers: list[Progress]) -> bool:
    """Shards that have used up their share get what the idle ones have left. Returns whether any pages moved."""
    starved = [index for index, each in enumerate(answers) if each.starved]
    idle = [index for index, each in enumerate(answers) if each.idle and 0 < each.pages_left < math.inf]
    if not (starved and idle):
        return False
    for index in idle:
        members.all[index].pages_left = 0  # Otherwise a restart of the shard would give it these pages again.
    spare = sum((await members.ask(dict.fromkeys(idle, TakePages()))).values())
    await members.ask({index: GivePages((spare + at) // len(starved)) for at, index in enumerate(starved)})
    return True


async def settle_indexes(members: Members) -> None:
    """After a reshard, the first shard clears an index server of stale documents, once all have sent their own."""
    with suppress(CrawlerdError):
        if members.all[0].heartbeat.has_former_owners:
            everywhere = set.intersection(*map(set, await members.ask_all(ListWholeIndexes())))
            await members.ask({0: ListWholeIndexes(tuple(sorted(everywhere)))})
