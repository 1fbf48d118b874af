"""Text whose word frequencies follow Zipf's law, so that it compresses and indexes much as English does."""

from itertools import accumulate
from random import Random

_VOCABULARY = 50_000
_COMMON = (
    "the of and to a in is that for it as was with be by on not this are or from at which but have an they "
    "you were there been one all we their has would when if so no will can more about up out them some into"
)
_ONSETS = "b c d f g h l m n p r s t v w br ch cl gr pl pr sh st th tr"
_RHYMES = "a e i o u al an ar en er es et ic in ion is it on or ou ure y"


class Prose:
    """Every instance gives the same words, in the same order."""

    def __init__(self) -> None:
        self._random = random = Random(0)
        syllables = [onset + rhyme for onset in _ONSETS.split() for rhyme in _RHYMES.split()]
        words = dict.fromkeys(_COMMON.split())
        while len(words) < _VOCABULARY:
            length = 1 if len(words) < 300 else random.choice((2, 2, 3))
            words["".join(random.choices(syllables, k=length))] = None
        self._words = list(words)
        self._weights = list(accumulate(1 / rank for rank in range(2, _VOCABULARY + 2)))

    def phrase(self, fewest: int, most: int) -> str:
        count = self._random.randint(fewest, most)
        return " ".join(self._random.choices(self._words, cum_weights=self._weights, k=count))

    def paragraph(self) -> str:
        return " ".join(f"{self.phrase(8, 24).capitalize()}." for _ in range(4))
