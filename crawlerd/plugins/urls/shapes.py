"""What a URL looks like: its parameters and its shape. These functions keep no state, and judge nothing."""

import re

from crawlerd.plugins.urls.parts import origin_of

_SHAPE_FOLDERS = 2
_SHAPE_CHARS = 200
_DIGITS = re.compile("[0-9]+")
_TOKEN = re.compile(r"(?<![0-9a-z])(?=[a-z]*[0-9])[0-9a-z]{16,}", re.I)
_PATH_PARAMETER = re.compile(";([^/;=]+=[^/;]*)")
# A prefix such as "Category:" works as a folder does.
_FOLDER = re.compile("[^/:]*[/:]")


def split_parameters(url: str) -> tuple[str, list[str]]:
    """The URL without parameters, and its name=value pairs. A pair may also follow a semicolon in the path."""
    place, _, query = url.partition("?")
    pairs = []
    if ";" in place:
        pairs = _PATH_PARAMETER.findall(place)
        place = _PATH_PARAMETER.sub("", place)
    pairs += filter(None, query.replace(";", "&").split("&"))
    return place, pairs


def shape_of(url: str) -> str:
    """The first folders of the path, and the names of the parameters. In a shape, * is any text and # is a number or an id.

    So /2020/09/title/ has the shape /#/#/*/, its second page has /#/#/#/, and /job?id=7 has /*?id=#.
    """
    place, pairs = split_parameters(url)
    path = _without_numbers(place[len(origin_of(url)) + 1 :])
    slash = "/" if path.endswith("/") else ""
    path = path.removesuffix("/")
    folders = _FOLDER.findall(path)
    last_part = "#" if path.endswith("/#") or path == "#" else "*"
    parameters = "&".join(sorted(set(map(_parameter_shape, pairs))))
    shape = f"/{''.join(folders[:_SHAPE_FOLDERS])}{last_part}{slash}?{parameters}"
    return shape.removesuffix("?")[:_SHAPE_CHARS]


def _parameter_shape(pair: str) -> str:
    name, has_value, value = _without_numbers(pair).partition("=")
    if not has_value:
        return "*"
    return f"{name}=#" if value == "#" else f"{name}=*"


def _without_numbers(text: str) -> str:
    return _DIGITS.sub("#", _TOKEN.sub("#", text))


def has_token(url: str) -> bool:
    """Whether the URL holds a long id, such as that of a session or a revision."""
    return _TOKEN.search(url) is not None
