"""Free space."""

import errno
import shutil
from pathlib import Path

_RESUME_FACTOR = 1.25  # More is needed to resume than to go on, so that a crawl does not flap at the limit.


def shortage(path: Path, min_free_bytes: int, was_short: bool = False) -> str:
    """Why there is too little room to go on; empty if there is enough. A fifth of the disk is always enough."""
    usage = shutil.disk_usage(path)
    needed = min(min_free_bytes, usage.total // 5) * (_RESUME_FACTOR if was_short else 1)
    if usage.free >= needed:
        return ""
    return f"low disk space: {usage.free / 1e6:.0f} MB is free, and {needed / 1e6:.0f} MB is needed (storage.min_free_bytes)"


def is_out_of_space(error: BaseException | None) -> bool:
    """LevelDB and tantivy give the cause only as text."""
    while error is not None:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            return True
        if "No space left" in str(error) or "quota exceeded" in str(error):
            return True
        error = error.__cause__
    return False
