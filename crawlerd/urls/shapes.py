"""The groups that a URL belongs to by its shape. These functions keep no state, and judge nothing."""

import re
from typing import NamedTuple

from crawlerd.urls.parts import origin_of

_MAX_FOLDERS = 4
_MAX_PARAMETERS = 12
_MAX_NAME_CHARS = 40
_DIGITS = re.compile("[0-9]+")
_TOKEN = re.compile(r"(?<![0-9a-z])(?=[a-z]*[0-9])[0-9a-z]{16,}", re.I)
_FOLDER = re.compile("[^/:]*[/:]")  # A prefix such as "Category:" works as a folder does.
_PATH_PARAMETER = re.compile(";([^/;=]+=[^/;]*)")


class Shape(NamedTuple):
    """The names of a URL's groups within its origin. In a name, * is any text and # is a number or an id."""

    own: str  # Its folder and the names of its parameters.
    narrow: list[str]  # Its own group, with the value of one parameter.
    broad: list[str]  # The folders above it, and each parameter's name anywhere on the site.
    parameters: int


def split_parameters(url: str) -> tuple[str, list[str]]:
    """The URL without parameters, and its name=value pairs. A pair may also follow a semicolon in the path."""
    place, _, query = url.partition("?")
    pairs = []
    if ";" in place:
        pairs = _PATH_PARAMETER.findall(place)
        place = _PATH_PARAMETER.sub("", place)
    pairs += filter(None, query.replace(";", "&").split("&"))
    return place, pairs


def without_numbers(text: str) -> str:
    return _DIGITS.sub("#", _TOKEN.sub("#", text))


def shape_of(url: str) -> Shape:
    place, pairs = split_parameters(url)
    pairs = sorted(set(pairs))[:_MAX_PARAMETERS]
    path = without_numbers(place[len(origin_of(url)) + 1 :])
    folders = _FOLDER.findall(path, 0, max(path.rfind("/"), path.rfind(":")) + 1)
    names = sorted({_name_in(pair) for pair in pairs})
    query = "?" + "&".join(names) if names else ""
    # A folder's own page is seldom of the same kind as the pages in it.
    ending = f"/{query}" if path.endswith("/") else query
    # Near the root, a path with parameters is mostly a script, and its name tells what it does.
    is_script = bool(pairs) and len(folders) < 2
    own = f"/{path}{query}" if is_script else f"/{''.join(folders[:_MAX_FOLDERS])}*{ending}"
    depths = range(1, min(len(folders), _MAX_FOLDERS - 1) + 1)
    broad = [f"/{''.join(folders[:depth])}**{ending}" for depth in depths]
    broad += [f"any URL with the parameter {name}" for name in names]
    narrow = []
    if len(pairs) > 1:
        narrow = [f"{own} with {pair[: 2 * _MAX_NAME_CHARS]}" for pair in pairs]
    return Shape(own, narrow, broad, len(pairs))


def _name_in(pair: str) -> str:
    name, has_value, _ = pair.partition("=")
    return without_numbers(name[:_MAX_NAME_CHARS]) if has_value else "*"


def has_token(url: str) -> bool:
    """Whether the URL holds a long id, such as that of a session or a revision."""
    return _TOKEN.search(url) is not None


def pinning_ids(url: str) -> int:
    """How many parameters are long ids, if a script has three or more. Such an id often pins a past revision."""
    pairs = split_parameters(url)[1]
    return len([pair for pair in pairs if _TOKEN.search(pair)]) if len(pairs) > 2 else 0


def without_tokens(url: str) -> str:
    """The URL without the parameters whose values are long ids, as those of sessions are."""
    place, pairs = split_parameters(url)
    kept = [pair for pair in pairs if not _TOKEN.search(pair)]
    return f"{place}?{'&'.join(kept)}" if kept else place


def simpler_forms(url: str) -> list[str]:
    """The URLs of which this one may be only a view. The simplest comes first."""
    if "?" not in url and ";" not in url:
        return []
    forms = dict.fromkeys([split_parameters(url)[0], without_tokens(url)])
    return [form for form in forms if form != url]


def page_name(url: str) -> str:
    """The last part of the path. It is empty for a script, a number or an index, which name no one page."""
    place, pairs = split_parameters(url)
    path = place[len(origin_of(url)) :].rstrip("/")
    name = path.rpartition("/")[2]
    is_script = bool(pairs) and path.count("/") < 3
    return "" if is_script or name.isdecimal() or name.startswith("index.") else name


def is_step_from(parent: str, url: str) -> bool:
    """Whether the two URLs differ only in their numbers, as neighbours in a list or a calendar do."""
    return not _TOKEN.search(url) and _DIGITS.sub("#", url) == _DIGITS.sub("#", parent)
