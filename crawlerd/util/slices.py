"""A resumable pass: long work that shares its thread, and so is done a slice of time at once."""

import time
from collections.abc import Callable, Iterable
from typing import TypeVar

Place = TypeVar("Place")
SLICE_S = 0.05


def run_slice(places: Iterable[Place], step: Callable[[Place], object] = lambda place: None) -> Place | None:
    """Take a step at each place, until the time is up. Returns the last place done, or None at the end of the pass.

    A generator may take the steps itself, and yield each place once it is done. The caller commits the answer with
    the slice's changes, and next time goes on after that place. So a crash neither loses nor repeats any work.
    """
    deadline = time.monotonic() + SLICE_S
    for place in places:
        step(place)
        if time.monotonic() > deadline:
            return place
    return None
