"""OPIC's cash in a simulated crawl."""

import math

from crawlerd.plugins.scoring.ledger import Ledger


def total_cash(sim):
    ledger = Ledger(sim.store.meta().scoring["opic"])
    cash = [ledger.read(datum)[0] for _, datum in sim.store.crawldb.items()]
    assert min(cash) >= -1e-12
    return math.fsum(cash) + ledger.totals["pool"]
