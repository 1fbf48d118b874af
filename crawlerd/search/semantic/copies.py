"""Vectors are slow to make, so `backup` and `reshard` carry them along. A copy that lacks them makes its own."""

import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from crawlerd.model.errors import describe
from crawlerd.search.semantic.vectors import DAMAGE_ERRORS, VectorStore
from crawlerd.store.directory import delete_atomically

log = logging.getLogger(__name__)


def copy_vectors(source: Path, target: Path, keep_alive: Callable[[], None]) -> None:
    if not VectorStore.exists(source):
        return
    try:
        with closing(VectorStore(source)) as store:
            for _ in store.copy_to(target):
                keep_alive()
    except DAMAGE_ERRORS as error:
        log.warning("the vectors in %s are damaged, and are left out: %s", source, describe(error))
        delete_atomically(target)


def divide_vectors(sources: Sequence[Path], target_of: Callable[[str], Path | None]) -> None:
    """Give each embedded page to the folder that `target_of` names for its URL, if any."""
    targets: dict[Path, VectorStore] = {}
    with ExitStack() as opened:
        for folder in filter(VectorStore.exists, sources):
            try:
                source = opened.enter_context(closing(VectorStore(folder)))
                fingerprint = source.fingerprint
                is_sound = not source.damage()
            except DAMAGE_ERRORS:
                continue
            if fingerprint is None or not is_sound:
                continue
            for url, digest, passages in source.embedded_pages():
                if (target := target_of(url)) is None:
                    continue
                if target not in targets:
                    made = VectorStore.create(target, fingerprint)
                    targets[target] = opened.enter_context(closing(made))
                if targets[target].fingerprint == fingerprint:
                    targets[target].adopt(url, digest, passages)
