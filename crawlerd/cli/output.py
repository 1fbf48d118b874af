"""Results to stdout, remarks to stderr. Control characters in crawled text are printed as escapes."""

import codecs
import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice
from typing import Any

import msgspec
from msgspec import Struct

from crawlerd.util.logs import printable, printable_json

Printable = Mapping[str, Any] | Struct
_SEED_COUNTS = {
    "added": "new",
    "updated": "updated",
    "known": "already known",
    "repeated": "repeated",
    "bad": "bad",
}


def say(text: str = "") -> None:
    print(printable(text))


def remark(text: str) -> None:
    print(printable(text), file=sys.stderr)


def fields_of(row: Printable) -> dict[str, Any]:
    """The row as its JSON has it."""
    return dict(msgspec.to_builtins(row) if isinstance(row, Struct) else row)


def print_json(rows: Iterable[Printable]) -> None:
    """In a locale that is not UTF-8, JSON's own escapes stand for all that is not ASCII."""
    only_ascii = codecs.lookup(sys.stdout.encoding or "utf-8").name != "utf-8"
    for row in rows:
        text = json.dumps(fields_of(row), ensure_ascii=only_ascii)
        print(printable_json(text.encode(errors="replace")).decode())


def cell(value: Any) -> str:
    match value:
        case None | "" | []:
            return "-"
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.4g}" if abs(value) < 1000 else f"{value:.0f}"
        case dict():
            parts = (
                f"{key} ({cell(item)})" if isinstance(item, dict) else f"{key} {cell(item)}"
                for key, item in value.items()
            )
            return ", ".join(parts) or "-"
        case list():
            return ", ".join(map(cell, value))
        case _:
            return printable(str(value))


def print_fields(row: Printable, as_json: bool) -> None:
    if as_json:
        print_json([row])
        return
    fields = fields_of(row)
    width = max(map(len, fields))
    for name, value in fields.items():
        say(f"{name:<{width}}  {cell(value)}")


def print_table(rows: Iterable[Printable], columns: Sequence[str], as_json: bool) -> None:
    """Streams: the columns take their widths from the first rows."""
    if as_json:
        print_json(rows)
        return
    lines = ([cell(row[column]) for column in columns] for row in map(fields_of, rows))
    first = [[column.upper() for column in columns], *islice(lines, 200)]
    widths = [min(max(len(line[i]) for line in first), 70) for i in range(len(columns))]
    if len(first) == 1:
        remark("none")
        return
    for line in chain(first, lines):
        print("  ".join(text.ljust(width) for text, width in zip(line, widths, strict=True)).rstrip())


def size_text(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 1000:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.3g} TB"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def seed_counts_text(counts: dict[str, int]) -> str:
    parts = [f"{count:,} {_SEED_COUNTS[name]}" for name, count in counts.items() if count]
    return f"{counted(sum(counts.values()), 'seed')}: {', '.join(parts)}"
