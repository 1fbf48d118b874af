"""Where words begin and end.

Chinese, Japanese and Korean have no spaces to go by, so each of their characters counts as a word.
"""

import re
import unicodedata

# Also Thai, Lao, Myanmar and Khmer, which are written the same way.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff"
    "\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003134f"
)
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
# An unspaced character, or a combining accent, which may merge with the ASCII letter before it.
_NEEDS_WORK = re.compile(f"[\u0300-\u036f{UNSPACED}]")
_ASCII = bytes(range(128))


def spaced(text: str) -> str:
    """`text` for a tokenizer that splits at spaces and punctuation: composed, and with spaces between words."""
    if text.isascii():
        return text
    # Most pages have only a few characters outside ASCII, and looking at just those is ten times quicker.
    others = text.encode().translate(None, _ASCII).decode().replace("\xa0", "").replace("…", "")
    if not _NEEDS_WORK.search(others) and unicodedata.is_normalized("NFKC", others):
        return text
    text = unicodedata.normalize("NFKC", text)
    if not _UNSPACED_RUN.search(unicodedata.normalize("NFKC", others)):  # Quicker than searching `text`.
        return text
    return _UNSPACED_RUN.sub(lambda run: f" {' '.join(run[0])} ", text)
