"""Telling a page that says "not found" under a status of 200. No I/O.

Neither sign is enough alone. A real page may have several URLs, and a site may show its front page for any path.
A real page may also be about missing pages. So a soft 404 must both stand at several URLs and read like one.
"""

import re

from crawlerd.model import Parse

LEAST_URLS = 3
_MAX_CHARS = 600
_SAYS_MISSING = re.compile(
    r"\b404\b|(?:\bnot|n['’]t|\bcannot|\bunable to)(?: be| seem to)? (?:found|find|exist|here)\b"
    r"|\bnothing (?:was )?found|\bno such page|\bno longer exists"
    r"|nicht gefunden|existiert nicht|introuvable|non trouvée?|n['’]existe pas|no encontrad|no existe"
    r"|não (?:foi )?encontrad|non trovat|niet gevonden|nie znaleziono|hittades inte|bulunamadı|не найден"
    r"|見つかりません|未找到|找不到|不存在|찾을 수 없",
    re.I,
)


def says_missing(parse: Parse) -> bool:
    """Whether the page has little content, and its title or that content says that something was not found."""
    return len(parse.text) <= _MAX_CHARS and bool(_SAYS_MISSING.search(f"{parse.title}\n{parse.text}"))
