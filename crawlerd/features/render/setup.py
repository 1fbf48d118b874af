"""Whether pages can be rendered here, and with which browser."""

import shutil
from importlib.util import find_spec

from crawlerd.settings.schema import Settings

INSTALL_EXTRA = "pip install 'crawlerd[browser]'"
_MODULES = ("playwright", "psutil")
_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")


class NoBrowser(Exception):
    """The message says what is missing, and how to get it."""


def find_browser(settings: Settings) -> str:
    """The path of the program. Raises NoBrowser."""
    if not all(find_spec(name) for name in _MODULES):
        raise NoBrowser(f"the extra `browser` is not installed: {INSTALL_EXTRA}")
    named = settings.render.browser
    for name in _PROGRAMS if named is None else (named,):
        if path := shutil.which(name):
            return path
    if named is not None:
        raise NoBrowser(f"render.browser names {named}, which is no program")
    raise NoBrowser("there is no Chromium on PATH: install it, or name it in render.browser")


def has_browser(settings: Settings) -> bool:
    try:
        find_browser(settings)
    except NoBrowser:
        return False
    return True
