"""Which anchors say something about the page that they lead to. No I/O.

An anchor such as "Next" or "[1]" is true of almost any page. It would mislead a search, and its late arrival
would have the page indexed a second time.
"""

_DIRECTIONS = frozenset(
    {
        *("next", "previous", "prev", "up", "back", "top", "older", "newer", "more", "here"),
        *("next page", "previous page", "older posts", "newer posts"),
        *("read more", "learn more", "continue reading", "click here"),
        *("weiter", "zurück", "nach oben", "mehr", "hier", "weiterlesen"),
        *("suivant", "précédent", "haut", "ici", "lire la suite"),
        *("siguiente", "anterior", "aquí", "leer más", "próximo", "aqui"),
        *("avanti", "indietro", "successivo", "precedente", "volgende", "vorige"),
        *("далее", "назад", "вперёд", "здесь", "подробнее"),
        *("次へ", "前へ", "戻る", "上一页", "下一页", "다음", "이전"),
    }
)
_ORNAMENTS = " .:…«»‹›<>←→↑↩^[]()|-–—"
_MAX_DIRECTION_CHARS = 20


def describes_target(anchor: str) -> bool:
    if len(anchor) > _MAX_DIRECTION_CHARS:
        return True
    words = anchor.strip(_ORNAMENTS).lower()
    is_small_number = len(words) <= 2 and words.isdecimal()
    return bool(words) and not is_small_number and words not in _DIRECTIONS
