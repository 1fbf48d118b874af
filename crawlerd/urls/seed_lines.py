"""The lines of a seed list: a URL, then `key=value` pairs, as typed or as a spreadsheet saves them."""

import csv
import math
import re
from itertools import zip_longest

from crawlerd.model import CENTURY_S, MAX_SCORE, Seed
from crawlerd.urls.normalise import without_userinfo

MAX_LINE_CHARS = 65_536
_MAX_TITLE_LINES = 5
_NUMBERS = {
    "nutch.score": MAX_SCORE,
    "nutch.fetchinterval": CENTURY_S,
    "nutch.fetchinterval.fixed": CENTURY_S,
    "_maxdepth_": 2.0**48,
}
_URL_COLUMNS = frozenset(
    {"url", "urls", "seed", "seeds", "link", "address", "site", "website", "host", "domain"}
)
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")
_BARE_HOST = re.compile(
    r"(?:(?:[\w-]+\.)+[\w-]+\.?|localhost|\[[0-9a-f:.]+\]|[\w-]+(?=:\d))(?::\d+)?(?:[/?#]|$)", re.I
)
_PAIR = r"[A-Za-z_][\w.-]*\s*="
# Commas and semicolons are legal in URLs, so only these signs prove that one separates cells.
_SURE_SEPARATOR = re.compile(r'"\s*([,;])|([,;])\s*(?:"|nutch\.|_maxdepth_|[,;]*$)|^([,;])|([,;]) ', re.I)
_UNSURE_SEPARATOR = re.compile(rf"^[^?]*?([,;])(?!jsessionid){_PAIR}", re.I)


class BadLine(ValueError):
    """Says what is wrong with a line."""


class TitleLine(BadLine):
    """A line of words above the first URL, such as a spreadsheet's title. It is skipped with a note."""


def with_scheme(text: str) -> str | None:
    """`text` as a URL, or None if it does not look like one. A bare host name means HTTP."""
    if _SCHEME.match(text):
        return text
    return f"http://{text}" if _BARE_HOST.match(text) else None


class SeedLines:
    """Reads one list, line by line. A header row, or an earlier line, settles the separator."""

    def __init__(self) -> None:
        self._separator = ""
        self._columns: list[str] = []
        self._titles_left = _MAX_TITLE_LINES

    def parse(self, line: str) -> Seed | None:
        """The seed on a line, or None for a blank, a comment or a header. Raises BadLine."""
        if len(line) > MAX_LINE_CHARS:
            raise BadLine(f"the line is longer than {MAX_LINE_CHARS} characters")
        if "\ufffd" in line or "\0" in line:
            raise BadLine("the line is not UTF-8 text; save the file as UTF-8")
        line = line.strip("\ufeff\u200b\xa0 \r\n")
        if not line.strip(' \t,;"') or line.lstrip('"\t').startswith("#"):
            return None
        cells = self._cells(line)
        if self._titles_left and self._is_header(line):
            return None
        named = [(column, cell) for column, cell in zip_longest(self._columns, cells, fillvalue="") if cell]
        if not named:
            return None
        _, text = named.pop(_url_position(named))
        url = with_scheme(text)
        if url is None:
            if self._titles_left and "://" not in text:
                self._titles_left -= 1
                raise TitleLine(f"skipped as a title: {without_userinfo(line)[:80]}")
            raise BadLine(f"not a URL: {without_userinfo(text)[:80]}")
        self._titles_left = 0
        seed = Seed(url)
        for column, cell in named:
            _set(seed, column, cell)
        return seed

    def _is_header(self, line: str) -> bool:
        if sep := re.fullmatch("sep=(.)", line):  # Excel's hint.
            self._separator = sep[1]
            return True
        separator = next((s for s in "\t;," if s in line), "\t")
        names = _split(line, separator)
        if "://" in line or _URL_COLUMNS.isdisjoint(name.lower() for name in names):
            return False
        self._separator = separator
        self._columns = names
        return True

    def _cells(self, line: str) -> list[str]:
        if "\t" in line:
            return _split(line, "\t")
        if "," in line or ";" in line:
            first = line.split(None, 1)[0]
            if not self._separator and (sure := _SURE_SEPARATOR.search(line, 0, len(first) + 1)):
                return _split(line, sure[sure.lastindex or 0])
            if self._separator in (",", ";"):
                return _split(line, self._separator)
            if not self._separator and first[0] != '"' and (unsure := _UNSURE_SEPARATOR.match(first)):
                raise BadLine(
                    f'cannot tell whether "{unsure[1]}" ends the URL; '
                    "put a tab before key=value, or the URL in double quotes"
                )
        if " " not in line and '"' not in line:
            return [line]
        line = re.split(r"\s+#\s", line)[0]
        return [cell.strip('" ') for cell in re.split(rf'\s+(?="?{_PAIR}|"?https?://)', line)]


def _url_position(named: list[tuple[str, str]]) -> int:
    """Which cell holds the URL: the one in a column named for that, or the first with a scheme, or the first."""
    for position, (column, _) in enumerate(named):
        if column.lower() in _URL_COLUMNS:
            return position
    for position, (_, cell) in enumerate(named):
        if _SCHEME.match(cell):
            return position
    return 0


def _split(line: str, separator: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error as error:
        raise BadLine(str(error)) from None


def _set(seed: Seed, column: str, cell: str) -> None:
    if re.match(_PAIR, cell) or ("=" in cell and not column and not _SCHEME.match(cell)):
        key, _, value = (part.strip() for part in cell.partition("="))
    elif column:
        key, value = column, cell
    elif cell.startswith("#"):
        return
    else:
        raise BadLine(f"expected key=value after the URL, found {without_userinfo(cell)[:80]!r}")
    name = key.lower()
    if name not in _NUMBERS:
        seed.metadata[key] = value
        return
    number = _number(key, value, _NUMBERS[name])
    if name == "nutch.score":
        seed.score = number
    elif number < 1:
        raise BadLine(f"{key} must be at least 1, not {value}")
    elif name == "_maxdepth_":
        seed.max_depth = int(number)
    elif name.endswith(".fixed") or not seed.fixed_interval:
        seed.interval_s = number
        seed.fixed_interval = name.endswith(".fixed")


def _number(key: str, value: str, limit: float) -> float:
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", value):
        raise BadLine(f"{key}: the comma in {value} could mark thousands or decimals; write it without one")
    try:
        number = float(value.replace(",", ".").removesuffix("f"))
    except ValueError:
        number = math.nan
    if not 0 <= number <= limit:
        raise BadLine(f"{key} must be a number from 0 to {limit:g}, not {value[:40]!r}")
    return number
