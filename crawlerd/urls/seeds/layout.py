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
_SPACE_OR_SETTING = re.compile(r"\s|^nutch\.|^_maxdepth_", re.I)
_ENDS_AT_HOST_OR_FOLDER = re.compile(r"(?:\w+://)?[^/]*(?:/[^?]*/|/)?")


@dataclass(frozen=True)
class Layout:
    separator: str = ""  # A comma or semicolon that certainly separates the cells of every row.
    doubt: str = ""  # One that every row has equally often, though it may be part of each URL.
    has_decimal_commas: bool = False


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
            if len(table) > 1:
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
    if len(table) > 1 and not any(cells[-1] for cells in table):
        return True
    for (first, *others), row in zip(table, rows, strict=True):
        if _ENDS_AT_HOST_OR_FOLDER.fullmatch(first) and not others[0].lower().startswith("jsessionid="):
            return True
        if f'"{separator}' in row or f'{separator}"' in row or f"{separator} " in row:
            return True
        is_one_field = row.split(None, 1)[0].count(separator) == row.count(separator)
        if len(table) > 1 and is_one_field and any(_SPACE_OR_SETTING.search(cell) for cell in others):
            return True
    return False
