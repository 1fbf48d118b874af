"""What `verify` has found."""

from collections import Counter
from typing import Any, Literal

Store = Literal["crawldb", "segments", "linkdb", "index"]
_LISTED_FOR_EACH_STORE = 1000


class Findings:
    """Owns the problems that one run has found. Only the thread that runs `verify` may call it."""

    def __init__(self) -> None:
        self.problems: list[dict[str, str | None]] = []
        self.counts: Counter[Store] = Counter()
        self.checked: Counter[str] = Counter()
        self.damaged_segments: set[str] = set()
        self.notes: list[str] = []

    def add(self, store: Store, problem: str, url: str | None = None) -> None:
        self.counts[store] += 1
        if self.counts[store] <= _LISTED_FOR_EACH_STORE:
            self.problems.append({"store": store, "problem": problem, "url": url})

    def expect(self, store: Store, what: str, stated: object, found: object) -> None:
        if stated != found:
            self.add(store, f"{what}: it says {stated}, but there are {found}")

    def row(self) -> dict[str, Any]:
        return {
            "ok": not self.counts,
            "problems": self.problems,
            "counts": dict(self.counts),
            "checked": dict(self.checked),
            "damaged_segments": sorted(self.damaged_segments),
            "notes": self.notes,
        }
