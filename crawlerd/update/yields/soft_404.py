"""Telling a page that says "not found" under a status of 200. No I/O.

Neither sign is enough alone. A real page may have several URLs, and a site may show its front page for any path.
A real page may also be about missing pages. So a soft 404 must both stand at unrelated URLs and read like one.
"""

import re

from crawlerd.model import Parse
from crawlerd.urls.parts import origin_of
from crawlerd.urls.shapes import split_parameters

LEAST_URLS = 3
_MAX_CHARS = 600
_ENDING = re.compile(r"/index\.\w+$|\.html?$|/+$")
_SAYS_MISSING = re.compile(
    r"\b404\b|(?:\bnot|n['’]t|\bcannot|\bunable to)(?: be| seem to)? (?:found|find|exist|here)\b"
    r"|\bnothing (?:was )?found|\bno such page|\bno longer exists"
    r"|nicht gefunden|existiert nicht|introuvable|non trouvée?|n['’]existe pas|no encontrad|no existe"
    r"|não (?:foi )?encontrad|non trovat|niet gevonden|nie znaleziono|hittades inte|bulunamadı|не найден"
    r"|見つかりません|未找到|找不到|不存在|찾을 수 없",
    re.I,
)


def is_variant(url: str, plain: str) -> bool:
    """Whether a URL has the plain one's name and parameters, as a real page has in another version or by another link."""
    has_parameters = set(split_parameters(url)[1]) >= set(split_parameters(plain)[1])
    return has_parameters and _name_of(url) == _name_of(plain)


def _name_of(url: str) -> str:
    path = split_parameters(url)[0].removeprefix(origin_of(url))
    return _ENDING.sub("", path).rpartition("/")[2].lower()


def says_missing(parse: Parse) -> bool:
    """Whether the page has little content, and its title or that content says that something was not found."""
    return len(parse.text) <= _MAX_CHARS and bool(_SAYS_MISSING.search(f"{parse.title}\n{parse.text}"))
