"""Sites whose pages are filled by scripts, and the browser's processes."""

import os
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.support.web import Reply

# Scripts write this, so that a page is not taken for one that is still empty.
FILLER = "and these are some more words, which make the page long enough"


def script(code, **reply):
    return Reply(code, content_type="text/javascript", **reply)


def data(text, **reply):
    return Reply(text, content_type="text/plain", **reply)


def shell(code="", head="", **reply):
    """In `code`, `show(html)` fills the page, and `text(url)` fetches."""
    helpers = (
        f"const show = html => app.innerHTML = `<p>${{html}} {FILLER}</p>`;"
        "const text = (...request) => fetch(...request).then(response => response.text());"
    )
    page = f"<!doctype html><head>{head}</head><div id=app></div><script>{helpers}{code}</script>"
    return Reply(page, **reply)


def library(name):
    path = Path(sys.prefix) / "js" / name
    if not path.exists():
        assert os.environ.get("CI") != "true", f"{path} is missing"
        pytest.skip("needs the libraries of .ci/install-js")
    return path.read_bytes()


def browser_processes():
    """In a test's own namespace, these are all that there are."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.NoSuchProcess):
            line = " ".join(process.cmdline())
            if any(part in line for part in ("crawlerd.features.render.worker", "/chromium")):
                found.append(process)
    return found
