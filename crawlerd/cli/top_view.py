"""The screen of `top`. Everything is `Text`, so nothing crawled is read as markup."""

import heapq
import os
import select
import sys
import termios
import time
import tty
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from crawlerd.cli.output import cell, size_text
from crawlerd.model.results import Activity, Row
from crawlerd.operations.health import failing_writers, health_of, limit_in_words, progress_in_words

Look = tuple[Row, Activity]  # The daemon's status, and what its hosts are doing.
_REFRESH_S = 1.0
_BAR_CELLS = 5
_COLOURS = {"good": "green", "warn": "yellow", "bad": "red"}


def _table(title: str, columns: dict[str, int | None], rows: Iterable[Iterable[Any]]) -> Table:
    """A column without a width shares what is left."""
    table = Table(
        box=None,
        title=Text(title, "bold"),
        title_justify="left",
        header_style="dim",
        expand=True,
        pad_edge=False,
    )
    for name, width in columns.items():
        table.add_column(name, width=width, ratio=None if width else 1, no_wrap=True, overflow="ellipsis")
    for row in rows:
        table.add_row(*(Text(cell(value)) for value in row))
    return table


def _stages(busy: dict[str, float]) -> Text:
    line = Text(no_wrap=True)
    for stage, share in busy.items():
        filled = round(share * _BAR_CELLS)
        line.append(f"{stage} ").append("█" * filled, "yellow" if share > 0.8 else "green")
        line.append("░" * (_BAR_CELLS - filled), "dim").append(f" {share:4.0%}   ")
    return line


def _view(look: Look, rates: Iterable[float], height: int) -> Group:
    status, activity = look
    rows = max(2, (height - 19) // 3)
    health = health_of(status)
    state = health.word + (f": {status['paused_because']}" if status["paused_because"] else "")
    head = Text.assemble(("crawlerd ", "bold"), (cell(state), _COLOURS[health.look]))
    head.append(f"   up {status['uptime_s']:.0f} s   {status['in_flight']} in flight   q quits")
    head.append(f"\n{cell(progress_in_words(status))}\nlimit: {limit_in_words(status)}")
    if health.troubles:
        head.append(f"\n{cell('; '.join(health.troubles))}", _COLOURS[health.look])
    for name, error in failing_writers(status).items():
        head.append(f"\n{name}: {cell(error)}")
    highest = max(rates, default=0) or 1
    pace = Text(
        f"{status['pages_per_s']:,.1f} pages/s   {size_text(status['bytes_per_s'])}/s   ", no_wrap=True
    )
    pace.append("".join("▁▂▃▄▅▆▇█"[int(7 * rate / highest)] for rate in rates), "cyan")
    counts = ", ".join(f"{count:,} {name}" for name, count in status["by_status"].items())
    if status["failing_urls"]:
        counts = f"{status['failing_urls']:,} failing; {counts}"
    busiest = heapq.nlargest(
        rows, (host for host in activity.hosts if host.visits_per_s), key=lambda host: host.visits_per_s
    )
    troubled = (host for host in activity.hosts if host.errors or host.trouble)
    failing = heapq.nlargest(rows, troubled, key=lambda host: (host.errors, host.wait_s or 0))
    return Group(
        head,
        pace,
        Text(f"{status['urls']:,} URLs: {counts}", no_wrap=True),
        _stages(status["busy"]),
        "",
        _table("Busiest hosts", {"visits/s": 9, "host": None}, ((h.visits_per_s, h.host) for h in busiest)),
        "",
        _table(
            "Failing hosts",
            {"errors": 9, "host": 30, "waits (s)": 9, "because": None},
            ((h.errors, h.host, h.wait_s, h.trouble) for h in failing),
        ),
        "",
        _table(
            "Recent errors",
            {"UTC": 9, "URL": None, "reason": None},
            ((error.at[11:19], error.url, error.reason) for error in activity.errors[:rows]),
        ),
    )


def show_once(look: Callable[[], Look]) -> None:
    Console(width=120).print(_view(look(), (), 45))


@contextmanager
def _single_keys() -> Iterator[None]:
    before = termios.tcgetattr(sys.stdin) if sys.stdin.isatty() else None
    try:
        if before:
            tty.setcbreak(sys.stdin)
        yield
    except KeyboardInterrupt:
        return
    finally:
        if before:
            termios.tcsetattr(sys.stdin, termios.TCSADRAIN, before)


def watch(look: Callable[[], Look]) -> None:
    console = Console()
    rates = deque[float](maxlen=40)
    seen = look()
    with _single_keys(), Live(console=console, screen=True, auto_refresh=False) as live:
        while True:
            status, _ = seen
            rates.append(status["pages_per_s"])
            live.update(_view(seen, rates, console.height), refresh=True)
            if not sys.stdin.isatty():
                time.sleep(_REFRESH_S)
            elif select.select([sys.stdin], [], [], _REFRESH_S)[0] and os.read(0, 1) in (b"q", b"Q", b""):
                return
            seen = look()
