"""Topics and text for a generated web, in made-up words.

Most of any page is general vocabulary. The rest is jargon, of its own topic and of one other, and
topics draw their jargon from one pool, so they overlap. Word frequencies follow Zipf's law.
"""

from itertools import product

import numpy as np
from numpy.random import Generator

from benchmarks.graphs import Floats, Ints

TOPICS = 10
_HOST_LOYALTY = 0.8  # The other pages of a host have any topic.
_GENERAL_WORDS, _JARGON_POOL, _JARGON_PER_TOPIC = 5000, 1500, 400
_STOP_WORDS = 30  # The ranks that a stop list would have taken off the top of the general vocabulary.
_MEDIAN_WORDS = 250


def draw_topics(hosts: Ints, random: Generator) -> Ints:
    """Each page's topic. Hosts take turns, so that every topic has some."""
    loyal = random.random(len(hosts)) < _HOST_LOYALTY
    return np.where(loyal, hosts % TOPICS, random.integers(TOPICS, size=len(hosts)))


class Language:
    def __init__(self, random: Generator) -> None:
        self._random = random
        # No stemmer changes a word that ends in "k".
        syllables = map("".join, product("bdfglmnprstv", "aiou"))
        words = ["".join(parts) + "k" for parts in product(syllables, repeat=3)]
        self._words = random.choice(words, _GENERAL_WORDS + _JARGON_POOL, replace=False)
        self._general = self._zipf(np.arange(_GENERAL_WORDS), _STOP_WORDS)
        self._jargon = [
            self._zipf(_GENERAL_WORDS + random.choice(_JARGON_POOL, _JARGON_PER_TOPIC, replace=False), 3)
            for _ in range(TOPICS)
        ]

    def text(self, topic: int) -> str:
        """One page. On average a fifth of it is jargon, and three quarters of that its own topic's."""
        random = self._random
        jargon_share, own_share = random.beta(2, 8), random.beta(6, 2)
        jargon = own_share * self._jargon[topic] + (1 - own_share) * self._jargon[random.integers(TOPICS)]
        chances = jargon_share * jargon + (1 - jargon_share) * self._general
        length = 1 + int(_MEDIAN_WORDS * random.lognormal(0, 0.7))
        return " ".join(random.choice(self._words, length, p=chances))

    def _zipf(self, words: Ints, skipped_ranks: int) -> Floats:
        chances = np.zeros(len(self._words))
        chances[words] = 1 / (1 + skipped_ranks + np.arange(len(words)))
        return chances / float(chances.sum())
