"""The parts of a URL that name a visitor or a campaign, and not a page."""

import re
from collections.abc import Callable, Iterable
from fnmatch import translate

# Sites also use these names for content, such as the sessions of a conference.
_SESSION_NAME = re.compile(r"[\w.-]*sess(?:ion)?(?:[_-]?(?:id|key|token))?|[\w.-]*sid|s", re.I)
_COLD_FUSION_SESSION = ("cfid", "cftoken")
_RANDOM_VALUE = re.compile(r"(?=\D*\d)(?:(?=.*[a-z])[\w%,.-]{8,}|\d{12,})", re.I)
_PATH_PARAMETER = re.compile(r";([^;/=]+)=([^;/]*)")


def name_matcher(patterns: Iterable[str]) -> Callable[[str, str], bool]:
    """A test for `without_parameters`, by name alone and in any case. In a pattern, * stands for any text."""
    names = re.compile("|".join(map(translate, patterns)) or "(?!)", re.I)
    return lambda name, value: bool(names.match(name))


def without_parameters(url: str, is_unwanted: Callable[[str, str], bool]) -> str:
    """`url` without those parameters of its query and its path (;name=value). All else keeps its spelling."""
    place, mark, query = url.partition("?")
    if ";" in place:
        place = _PATH_PARAMETER.sub(lambda found: "" if is_unwanted(found[1], found[2]) else found[0], place)
    if not query:
        return place + mark
    kept = [pair for pair in query.split("&") if not is_unwanted(*pair.partition("=")[::2])]
    return f"{place}?{'&'.join(kept)}" if kept else place


def names_session(name: str) -> bool:
    """For a parameter that is known to be no part of the content."""
    return "sess" in name.lower() or name.lower() in _COLD_FUSION_SESSION


def without_likely_session(url: str) -> str:
    """Only a comparison of the two pages can tell whether the result names the same one."""
    return without_parameters(url, _is_likely_session) if "=" in url else url


def _is_likely_session(name: str, value: str) -> bool:
    return bool(_SESSION_NAME.fullmatch(name) and _RANDOM_VALUE.fullmatch(value))
