"""The stages that share the update thread."""

from collections.abc import Iterable

from crawlerd.plugins import Context
from crawlerd.stages.generate import Generator
from crawlerd.stages.invert import Inverter
from crawlerd.stages.rank import Ranker
from crawlerd.stages.update import Updater
from crawlerd.stages.upkeep import Upkeep
from crawlerd.store.store import Store


class Stages:
    def __init__(self, store: Store, context: Context, schemes: Iterable[str], once: bool) -> None:
        self.updater = Updater(store, context, schemes)
        self.generator = Generator(self.updater)
        self.inverter = Inverter(self.updater)
        self.ranker = Ranker(self.updater, self.inverter)
        self.upkeep = Upkeep(self.updater, self.generator, self.inverter, self.ranker, once)
