"""What depends on where and how crawlerd was installed."""

import shlex
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

from crawlerd.model.errors import CrawlerdError


def require_linux() -> None:
    if sys.platform != "linux":
        raise CrawlerdError(
            f"only Linux is supported, not {sys.platform}; use a Linux container or virtual machine"
        )


def install_command(extra: str) -> str:
    """A shell command that adds an extra to this installation.

    The command names the extra's requirements, because the name `crawlerd` in a registry is not this project's.
    """
    from importlib.metadata import requires  # Most commands need no metadata.

    lines = (line.partition(";") for line in requires("crawlerd") or ())
    needed = [requirement.strip() for requirement, _, marker in lines if f'extra == "{extra}"' in marker]
    if not needed:  # A clone has gained the extra since it was installed, so its metadata is out of date.
        needed = ["-e", f"{Path(__file__).parents[2]}[{extra}]"]
    return f"{_installer()} {shlex.join(needed)}"


def _installer() -> str:
    venv = Path(sys.prefix)
    python = shlex.quote(sys.executable)
    if (venv / "pipx_metadata.json").exists():
        inject = f"pipx inject {shlex.quote(venv.name)}"
        is_users_own = venv.is_relative_to(Path("~").expanduser())
        return inject if is_users_own else f"PIPX_HOME={shlex.quote(str(venv.parents[1]))} {inject}"
    if find_spec("pip"):
        return f"{python} -m pip install"
    config = venv / "pyvenv.cfg"
    is_made_by_uv = config.exists() and b"\nuv = " in config.read_bytes()
    if is_made_by_uv or shutil.which("uv"):
        return f"uv pip install --python {python}"
    if find_spec("ensurepip"):
        return f"{python} -m ensurepip && {python} -m pip install"
    return f"pip --python {python} install"
