"""Results as JSON and as a plot, in benchmarks/out/. They name no path or host of this machine."""

import json
import os
import platform
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil

from benchmarks.fixtures.sites import SITES, find_nginx

OUT = Path(__file__).parents[1] / "out"
_PACKAGES = (
    "crawlerd",
    "aiohttp",
    "uvloop",
    "lxml",
    "isal",
    "tantivy",
    "scrapy",
    "crawlee",
    "ray",
    "turbohtml",
    "trafilatura",
)
_ACCENT, _MUTED = "#1f6fb2", "#aab3bc"


def write_json(name: str, results: Mapping[str, Any]) -> Path:
    header = {"benchmark": name, "date": datetime.now(UTC).date().isoformat()}
    document = header | {"hardware": hardware(), "versions": versions()} | dict(results)
    path = _out_path(f"{name}.json")
    path.write_text(json.dumps(document, indent=2) + "\n")
    return path


def plot_bars(
    name: str, title: str, panels: Mapping[str, Mapping[str, float]], highlight: str = "crawlerd"
) -> Path:
    """Side by side, one panel for each heading in `panels`. All have the same bars, in the same order."""
    from matplotlib.figure import Figure  # Slow to import.

    rows = max(map(len, panels.values()))
    figure = Figure(figsize=(3.6 * len(panels), 1.2 + 0.42 * rows), layout="constrained")
    figure.suptitle(title, fontsize=11)
    all_axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (heading, values) in zip(all_axes, panels.items(), strict=True):
        colours = [_ACCENT if label == highlight else _MUTED for label in values]
        bars = axes.barh(list(values), list(values.values()), color=colours, height=0.65)
        axes.bar_label(bars, [f"{v:,.0f}" if v >= 10 else f"{v:.2g}" for v in values.values()], padding=3)
        axes.set_title(heading, loc="left", fontsize=10)
        axes.margins(x=0.2)
        axes.set_xticks([])
        axes.tick_params(length=0)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    all_axes[0].invert_yaxis()
    path = _out_path(f"{name}.png")
    figure.savefig(path, dpi=150)
    return path


def hardware() -> dict[str, Any]:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    return {
        "cpu": model[1] if model else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "memory_gib": round(psutil.virtual_memory().total / 2**30, 1),
        "system": f"{platform.system()} {platform.release().partition('-')[0]} {platform.machine()}",
    }


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    found["nginx"] = _version([find_nginx() or "nginx", "-v"])
    found["wget"] = _version(["wget", "--version"])
    for site in SITES:
        found[site.package] = _version(["dpkg-query", "--show", "--showformat=${Version}", site.package])
    return {name: version for name, version in found.items() if version}


def _version(command: Sequence[str]) -> str:
    if shutil.which(command[0]) is None:
        return ""
    done = subprocess.run(command, capture_output=True, text=True)
    match = re.search(r"\d+(\.\d+)+", done.stdout + done.stderr)
    return match[0] if match and not done.returncode else ""


def _out_path(file_name: str) -> Path:
    OUT.mkdir(exist_ok=True)
    return OUT / file_name
