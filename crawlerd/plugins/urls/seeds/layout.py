"""How a seed list is laid out, judged from its first lines.

Commas and semicolons are legal in URLs, so one line alone often cannot tell whether they separate cells.
A spreadsheet gives every row the same number of cells, which the URLs of a plain list seldom do.
"""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

_ROWS_EXAMINED = 1000
_DECIMAL_COMMA = re.compile(r'(?:[\t;"]|nutch\.score\s*=\s*)\d+,\d+f?\s*(?:[\t;"]|$)', re.I)
_SETTING = re.compile(r"nutch\.|_maxdepth_", re.I)
_SPACE_OR_SETTING = re.compile(r"\s|^nutch\.|^_maxdepth_", re.I)
_ENDS_AT_HOST = re.compile(r"(?:\w+://)?[^/]*/?")
_ENDS_AT_FOLDER = re.compile(r"[^?]*/")


@dataclass(frozen=True)
class Layout:
    separator: str = ""  # A comma or semicolon that separates the cells of every row.
    doubt: str = ""  # One that every row has equally often, though it may be part of each URL.
    has_decimal_commas: bool = False
    is_guess: bool = False  # `separator` is only the likelier reading, so the user must be told.


def layout_of(lines: Iterable[str]) -> Layout:
    stripped = (line.strip("\ufeff \r") for line in lines)
    rows = list(islice((line for line in stripped if _is_row(line)), _ROWS_EXAMINED))
    has_decimal_commas = any(_DECIMAL_COMMA.search(row) for row in rows)
    doubt = ""
    if not any("\t" in row for row in rows):
        for separator in ";,":
            table = _as_table(rows, separator)
            if table and _shows_cells(table, rows, separator):
                return Layout(separator, "", has_decimal_commas)
            if table and _suggests_cells(table):
                return Layout(separator, "", has_decimal_commas, is_guess=True)
            ends_every_row = bool(rows) and all(row.endswith(separator) for row in rows)
            if len(table) > 1 or ends_every_row or any(map(_breaks_at_folder, table)):
                doubt = separator
    return Layout("", doubt, has_decimal_commas)


def _is_row(line: str) -> bool:
    """Comments, titles and headers do not count."""
    if line.lstrip('"').startswith("#"):
        return False
    return "://" in line or re.match(r'"?(?!nutch\.)[\w-]+\.[\w.-]+(?:[/:,;"\t]|$)', line, re.I) is not None


def _as_table(rows: list[str], separator: str) -> list[list[str]]:
    """Empty unless all rows have the same number of cells, and more than one."""
    try:
        table = [next(csv.reader([row], delimiter=separator, skipinitialspace=True)) for row in rows]
    except csv.Error:
        return []
    widths = {len(cells) for cells in table}
    return table if len(widths) == 1 and widths != {1} else []


def _shows_cells(table: list[list[str]], rows: list[str], separator: str) -> bool:
    """Whether the table has something that a list of whole URLs would not."""
    for (first, *others), row in zip(table, rows, strict=True):
        if ends_at_host(first) and not _is_session(others[0]):
            return True
        if f'"{separator}' in row or f'{separator}"' in row or f"{separator} " in row:
            return True
        if _SETTING.match(others[0]):
            return True
        is_one_field = row.split(None, 1)[0].count(separator) == row.count(separator)
        if len(table) > 1 and is_one_field and any(_SPACE_OR_SETTING.search(cell) for cell in others):
            return True
    return False


def _suggests_cells(table: list[list[str]]) -> bool:
    """Whether the table has an empty last column, or words after a folder. Whole URLs seldom look like that."""
    if len(table) == 1:
        return _breaks_at_folder(table[0]) and not any(table[0][1:])
    if not any(cells[-1] for cells in table):
        return True
    return any(_breaks_at_folder(cells) and "/" not in cells[1] for cells in table)


def ends_at_host(cell: str) -> bool:
    """Whether the cell has no path. A comma or semicolon after such a cell is no part of a URL."""
    return _ENDS_AT_HOST.fullmatch(cell) is not None


def _breaks_at_folder(cells: list[str]) -> bool:
    return _ENDS_AT_FOLDER.fullmatch(cells[0]) is not None and not _is_session(cells[1])


def _is_session(cell: str) -> bool:
    return cell.lower().startswith("jsessionid=")
