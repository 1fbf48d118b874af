"""The stages that share the update thread."""

from collections.abc import Iterable

from crawlerd.admin.compact import Compactor
from crawlerd.admin.purge import Purger
from crawlerd.followers.linkdb import Inverter
from crawlerd.followers.linkrank import Ranker
from crawlerd.plugins import Context
from crawlerd.store.store import Store
from crawlerd.update.background import Upkeep
from crawlerd.update.generate import Generator
from crawlerd.update.updater import Updater


class Stages:
    def __init__(self, store: Store, context: Context, schemes: Iterable[str], once: bool) -> None:
        store.check()
        self.updater = Updater(store, context, schemes)
        self.generator = Generator(self.updater)
        self.inverter = Inverter(self.updater)
        self.ranker = Ranker(self.updater, self.inverter)
        self.compactor = Compactor(self.updater)
        self.purger = Purger(self.updater, self.compactor)
        self.upkeep = Upkeep(self.updater, self.generator, self.inverter, self.ranker, once)

    def keep_house(self) -> bool:
        """A slice of the work that fetches nothing and judges nothing by the settings. Returns whether there was any."""
        busy = self.updater.duplicates.repoint_some()
        self.updater.commit()
        busy |= bool(self.updater.shadows and self.updater.shadows.mail_noted())
        busy |= self.purger.step(self.inverter.caught_up)
        return self.compactor.step() or busy

    def tend(self, last_chance: bool = False) -> bool:
        """A slice of all background work."""
        return self.upkeep.step(last_chance) | self.keep_house()

    def housekeeping_left(self) -> bool:
        meta = self.updater.tx.meta
        pending = meta.compaction or meta.purge or meta.doomed or meta.scrubbed != meta.purges
        return bool(pending) and not self.compactor.waiting_for_room
