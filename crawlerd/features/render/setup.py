"""Whether pages can be rendered here, and with which browser."""

import os
import shutil
from glob import glob
from importlib.util import find_spec
from pathlib import Path

from crawlerd.settings.schema import Settings
from crawlerd.util.installation import install_command

INSTALL_EXTRA = install_command("browser")
# The headless shell has no window to draw, and so needs less CPU.
_PROGRAMS = (
    "chromium-headless-shell",
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
)
_PLAYWRIGHT_PROGRAMS = ("chrome", "chrome-headless-shell", "headless_shell")


class NoBrowser(Exception):
    """The message says what is missing, and how to get it."""


def find_browsers(settings: Settings) -> list[str]:
    """The paths of the programs, in the order in which to try them. Raises NoBrowser."""
    if not find_spec("psutil"):
        raise NoBrowser(f"the extra `browser` is not installed: {INSTALL_EXTRA}")
    named = settings.render.browser
    names = [*_PROGRAMS, *_playwrights_own()] if named is None else [named]
    programs: dict[str, str] = {}  # By real path, since one program may have several names.
    for path in filter(None, map(shutil.which, names)):
        programs.setdefault(os.path.realpath(path), path)
    if programs:
        return list(programs.values())
    if named is not None:
        raise NoBrowser(f"render.browser names {named}, which is no program")
    raise NoBrowser("there is no Chromium on PATH: install it, or name it in render.browser")


def _playwrights_own() -> list[str]:
    """What `playwright install` has put there, newest first."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    folder = os.environ.get("PLAYWRIGHT_BROWSERS_PATH") or cache / "ms-playwright"
    if folder == "0" and (package := find_spec("playwright")) and package.origin:
        folder = Path(package.origin).parent / "driver/package/.local-browsers"
    paths = [path for name in _PLAYWRIGHT_PROGRAMS for path in glob(f"chromium*/*/{name}", root_dir=folder)]
    return [os.path.abspath(Path(folder, path)) for path in sorted(paths, reverse=True)]


def has_browser(settings: Settings) -> bool:
    try:
        find_browsers(settings)
    except NoBrowser:
        return False
    return True
