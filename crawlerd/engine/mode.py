"""What a daemon has been started for."""

from enum import Enum, auto


class Mode(Enum):
    SERVE = auto()  # `run`: crawl until stopped.
    CRAWL = auto()  # `crawl`: visit each URL that is due once, and end.
    MAINTAIN = auto()  # Fetch nothing: carry out operations, let the linkdb and the index catch up, and end.

    @property
    def fetches(self) -> bool:
        return self is not Mode.MAINTAIN

    @property
    def ends_when_idle(self) -> bool:
        return self is not Mode.SERVE
