"""The lines of a seed list: a URL, then `key=value` pairs, as typed or as a spreadsheet saves them."""

import csv
import math
import re
import unicodedata
from collections.abc import Sequence
from itertools import zip_longest

from crawlerd.model.records import CENTURY_S, MAX_SCORE, Seed
from crawlerd.plugins.urls.normalise import without_userinfo
from crawlerd.plugins.urls.seeds.layout import ends_at_host, layout_of

MAX_LINE_CHARS = 65_536
_MAX_TITLE_LINES = 5
_NUMBERS = {
    "nutch.score": MAX_SCORE,
    "nutch.fetchinterval": CENTURY_S,
    "nutch.fetchinterval.fixed": CENTURY_S,
    "_maxdepth_": 2.0**48,
}
_SURE_URL_COLUMNS = frozenset({"url", "urls", "seed", "seeds"})
# Under these other names a table may also have a site's name, or a street address.
_URL_COLUMNS = _SURE_URL_COLUMNS | {"link", "address", "site", "website", "host", "domain"}
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")
_BARE_HOST = re.compile(
    r"(?:(?:[\w-]+\.)+[\w-]+\.?|localhost|\[[0-9a-f:.]+\]|[\w-]+(?=:\d))(?::\d+)?(?:[/?#]|$)", re.I
)
_PAIR = r"[A-Za-z_][\w.-]*\s*="
# Commas and semicolons are legal in URLs, so only these signs prove that one separates cells.
_SURE_SEPARATOR = re.compile(
    r'"\s*([,;])|([,;])\s*(?:"|nutch\.|_maxdepth_)|^([,;])|([,;]) |/([,;])[,;]*$|([,;])\6+$', re.I
)
_UNSURE_SEPARATOR = re.compile(rf"^[^?]*?/([,;])(?!jsessionid){_PAIR}", re.I)
# A single space within a path may be part of a file's name. These spaces cannot be.
_SPACE_BETWEEN_CELLS = re.compile(rf'\s+(?="?{_PAIR}|"?https?://)|(?<=[/"])\s+|\s\s+')
_SPACE_AFTER_HOST = re.compile(r"^(\w+://[^/\s]+)\s")
_SETTING = re.compile(r"nutch\.(?:score|fetchinterval)|_maxdepth_", re.I)
_NOT_UTF8 = "the line is not UTF-8 text; save the file as UTF-8"


class BadLine(ValueError):
    """Says what is wrong with a line."""


class Note(BadLine):
    """Something to tell the user that costs no seed."""


class TitleLine(Note):
    """A line of words above the first URL, such as a spreadsheet's title. It is skipped with a note."""


def with_scheme(text: str) -> str | None:
    """`text` as a URL, or None if it does not look like one. A bare host name means HTTP."""
    if _SCHEME.match(text):
        return text
    return f"http://{text}" if _BARE_HOST.match(text) else None


class SeedLines:
    """Reads one list, line by line. A header row, or the layout of its first lines, settles the separator."""

    def __init__(self, first_lines: Sequence[str] = ()) -> None:
        self._layout = layout_of(line for line in first_lines if len(line) <= MAX_LINE_CHARS)
        self._separator = self._layout.separator
        self._has_decimal_commas = self._layout.has_decimal_commas
        self._columns: list[str] = []
        self._titles_left = _MAX_TITLE_LINES
        self._is_separator_guessed = self._layout.is_guess
        self._guessed_mark = ""  # What the latest line was split at, if only a guess made that a separator.
        self._has_told_doubt = False

    def doubt(self, seed: Seed) -> Note | None:
        """What to say if the seed that was just parsed could be read in two ways. A list gets one such note."""
        if self._has_told_doubt:
            return None
        if mark := self._guessed_mark:
            message = (
                f'"{mark}" is taken to separate columns, so the URL is {without_userinfo(seed.url)[:80]}; '
                "if it is part of a URL, put that URL in double quotes"
            )
        elif (mark := self._layout.doubt) and not self._separator and mark in seed.url:
            message = (
                f'every URL has "{mark}", which is taken as part of it; '
                f'if it separates columns, make "sep={mark}" the first line'
            )
        else:
            return None
        self._has_told_doubt = True
        return Note(message)

    def parse(self, line: str) -> Seed | None:
        """The seed on a line, or None for a blank, a comment or a header. Raises BadLine."""
        if len(line) > MAX_LINE_CHARS:
            raise BadLine(f"the line is longer than {MAX_LINE_CHARS} characters")
        if "\0" in line:
            raise BadLine(_NOT_UTF8)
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
        if "\ufffd" in text:
            raise BadLine(_NOT_UTF8)
        url = with_scheme(text)
        if url is None:
            if self._titles_left and "://" not in text:
                self._titles_left -= 1
                raise TitleLine(f"skipped as a title: {without_userinfo(line)[:80]}")
            raise BadLine(f"not a URL: {without_userinfo(text)[:80]}")
        self._titles_left = 0
        seed = Seed(url)
        for column, cell in named:
            if not column and "\t" not in line:
                self._check_unnamed(cell)
            _set(seed, column, cell, self._has_decimal_commas or self._separator == ";")
        return seed

    def _check_unnamed(self, cell: str) -> None:
        """Without tabs, a cell under no header may be no remark, but a lost seed or a piece of the URL."""
        if _SCHEME.match(cell):
            raise BadLine(f"a second URL, {without_userinfo(cell)[:80]}; put each on a line of its own")
        if self._columns and self._separator in (",", ";") and not re.match(_PAIR, cell):
            raise BadLine("the row has more cells than the header; put its URL in double quotes")

    def _is_header(self, line: str) -> bool:
        if sep := re.fullmatch("sep=(.)", line):  # Excel's hint.
            self._separator = sep[1]
            self._is_separator_guessed = False
            return True
        separator = next((s for s in "\t;," if s in line), "\t")
        names = _split(line, separator)
        if "://" in line or _URL_COLUMNS.isdisjoint(name.lower() for name in names):
            return False
        if _BARE_HOST.match(names[0]) and names[0].lower() not in _NUMBERS:  # A seed, and then a remark.
            return False
        self._separator = separator
        self._is_separator_guessed = False
        self._columns = [_KEYS_BY_LETTERS.get(_letters(name), name) for name in names]
        return True

    def _cells(self, line: str) -> list[str]:
        self._guessed_mark = ""
        if "\t" in line:
            # Under a CSV header, a tab that comes after the first separator is part of a cell's text.
            is_csv_row = bool(self._columns) and self._separator in line.partition("\t")[0]
            return _split(line, self._separator if is_csv_row else "\t")
        if "," in line or ";" in line:
            first = line.split(None, 1)[0]
            if not self._separator and (sure := _SURE_SEPARATOR.search(line, 0, len(first) + 1)):
                mark = sure[sure.lastindex or 0]
                cells = _split_alone(line, mark)
                if line.rstrip(mark) == cells[0] and not ends_at_host(cells[0]):
                    self._guessed_mark = mark
                return cells
            if self._separator in (",", ";"):
                if self._is_separator_guessed:
                    self._guessed_mark = self._separator
                return _split(line, self._separator)
            if not self._separator and first[0] != '"' and (unsure := _UNSURE_SEPARATOR.match(first)):
                raise BadLine(
                    f'cannot tell whether "{unsure[1]}" ends the URL; '
                    "put a tab before key=value, or the URL in double quotes"
                )
        if " " not in line and '"' not in line:
            return [line]
        line = re.split(r"\s+#\s", line)[0]
        return _split_at_spaces(_SPACE_AFTER_HOST.sub(r"\1  ", line))


def _letters(name: str) -> str:
    return re.sub("[^a-z]", "", name.lower())


# A header may spell a key as words, as in "Nutch Fetch Interval".
_KEYS_BY_LETTERS = {_letters(key): key for key in _NUMBERS}


def _split_at_spaces(line: str) -> list[str]:
    """The URL ends at the first sure space. After that, only a pair or another URL begins a new cell."""
    url, *rest = _SPACE_BETWEEN_CELLS.split(line, maxsplit=1)
    others = re.split(rf'\s+(?="?{_PAIR}|"?https?://)', rest[0]) if rest else []
    return [cell.strip('" ') for cell in (url, *others)]


def _split_alone(line: str, separator: str) -> list[str]:
    """For a list whose other lines do not show that `separator` is one."""
    cells = _split(line, separator)
    is_url_open = _SCHEME.match(line) and not cells[0].endswith("/") and f"{cells[0]}{separator} " not in line
    if (
        is_url_open
        and len(cells) > 1
        and cells[1]
        and not _SETTING.match(cells[1])
        and f'{separator}"' not in line
    ):
        raise BadLine(f'cannot tell which "{separator}" ends the URL; put the URL in double quotes')
    return cells


def _url_position(named: list[tuple[str, str]]) -> int:
    """Which cell holds the URL: the one in a column named for that, or the first that looks most like one."""
    likely = [position for position, (column, _) in enumerate(named) if column.lower() in _URL_COLUMNS]
    if likely:
        return max(likely, key=lambda position: _likeness_to_url(*named[position]))
    for position, (_, cell) in enumerate(named):
        if _SCHEME.match(cell):
            return position
    for position, (column, cell) in enumerate(named):
        if not column and _BARE_HOST.match(cell) and re.search(r"\.[a-z]{2}", cell):
            return position
    return 0


def _likeness_to_url(column: str, cell: str) -> tuple[bool, bool, bool]:
    """A sort key for the cells of a table that has several likely columns, such as "Domain" and "URL"."""
    return column.lower() in _SURE_URL_COLUMNS, bool(_SCHEME.match(cell)), bool(_BARE_HOST.match(cell))


def _split(line: str, separator: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error as error:
        raise BadLine(str(error)) from None


def _set(seed: Seed, column: str, cell: str, has_decimal_commas: bool) -> None:
    if re.match(_PAIR, cell) or ("=" in cell and not column and not _SCHEME.match(cell)):
        key, _, value = (part.strip() for part in cell.partition("="))
    elif column:
        key, value = column, cell
    elif _SETTING.match(cell):
        raise BadLine(f"expected key=value after the URL, found {without_userinfo(cell)[:80]!r}")
    else:
        return  # A remark, which Nutch skips too.
    if "\ufffd" in key + value:
        raise BadLine(_NOT_UTF8)
    name = key.lower()
    if name not in _NUMBERS:
        seed.metadata[_as_it_looks(key)] = _as_it_looks(value)
        return
    # Only a score can have a fraction, so "86.400" is in doubt as any other number.
    if (has_decimal_commas or name != "nutch.score") and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", value):
        raise BadLine(
            f"{key}: {value} is ambiguous, as its point could mark thousands or decimals; "
            f"write {value.replace('.', '')} or {float(value):.4f}"
        )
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


def _as_it_looks(text: str) -> str:
    """Pasted text may have no-break spaces and decomposed accents, which a later match would miss."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")


def _number(key: str, value: str, limit: float) -> float:
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", value):
        raise BadLine(
            f"{key}: {value} is ambiguous, as its comma could mark thousands or decimals; write it without one"
        )
    try:
        number = float(value.replace(",", ".").removesuffix("f"))
    except ValueError:
        number = math.nan
    if not 0 <= number <= limit:
        raise BadLine(f"{key} must be a number from 0 to {limit:g}, not {value[:40]!r}")
    return number
