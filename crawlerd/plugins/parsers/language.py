"""A document's language as a tag of BCP 47: from what it declares, or else from its text."""

import re

SAMPLE_CHARS = 600
_MIN_SAMPLE_BYTES = 60  # In UTF-8, since a script with many characters needs fewer of them.
_MIN_CONFIDENCE = 0.9
_PIECES = 8
_WINDOW_CHARS = 1000
_MIN_SCRIPT_SHARE = 0.35
_NOT_LATIN = re.compile(r"[\u0370-\u1dff\u3040-\ud7ff]+")
_TAG = re.compile(r"([a-z]{2,3})(?:-([a-z]{4}))?(?:-([a-z]{2}|[0-9]{3}))?(?:[-.@][-a-z0-9]*)?")
_NO_LANGUAGE = ("und", "mul", "mis", "zxx")
# BCP 47 has a language by its two letters if it has them. These are the languages that the detector knows,
# and the codes that ISO 639 has withdrawn or keeps for libraries.
_SHORT_CODES = dict(
    pair.split(":")
    for pair in """afr:af aka:ak amh:am ara:ar aze:az bel:be ben:bn bul:bg cat:ca ces:cs cmn:zh cym:cy dan:da
    deu:de ell:el eng:en epo:eo est:et fin:fi fra:fr guj:gu heb:he hin:hi hrv:hr hun:hu hye:hy ind:id ita:it
    jav:jv jpn:ja kan:kn kat:ka khm:km kor:ko lat:la lav:lv lit:lt mal:ml mar:mr mkd:mk mya:my nep:ne nld:nl
    nob:nb ori:or pan:pa pes:fa pol:pl por:pt ron:ro rus:ru sin:si slk:sk slv:sl sna:sn spa:es srp:sr swe:sv
    tam:ta tel:te tgl:tl tha:th tuk:tk tur:tr ukr:uk urd:ur uzb:uz vie:vi yid:yi zul:zu
    fas:fa nor:no zho:zh chi:zh cze:cs dut:nl fre:fr ger:de gre:el in:id iw:he ji:yi""".split()  # noqa: SIM905
)


def language_tag(declared: str) -> str:
    """`pt_br` becomes `pt-BR`. Empty unless `declared` is the tag of one language."""
    parts = _TAG.fullmatch(declared.strip().lower().replace("_", "-"))
    if parts is None or parts[1] in _NO_LANGUAGE:
        return ""
    language, script, region = parts.groups("")
    return "-".join(filter(None, (_SHORT_CODES.get(language, language), script.title(), region.upper())))


def detected_language(text: str) -> str:
    """Empty if the text is too short or too mixed to tell."""
    from turbohtml.detect import detect_language  # Only a worker needs to load the library.

    sample = _sample(text)
    if _size(sample) < _MIN_SAMPLE_BYTES:
        return ""
    found = detect_language(sample)
    return language_tag(found.language or "") if found.confidence >= _MIN_CONFIDENCE else ""


def _sample(text: str) -> str:
    """The longest line from each part of the text, so that no table, code or quotation decides."""
    if len(text) > SAMPLE_CHARS:
        step = len(text) // _PIECES
        windows = (text[start : start + min(step, _WINDOW_CHARS)] for start in range(0, step * _PIECES, step))
        lines = (max(window.split("\n"), key=_prose_bytes) for window in windows)
        text = " ".join(line[: SAMPLE_CHARS // _PIECES] for line in lines)
    # Text in other scripts quotes names and commands in Latin letters, and those may outnumber its own.
    own = "" if text.isascii() else " ".join(_NOT_LATIN.findall(text))
    return own if _MIN_SCRIPT_SHARE * _size(text) < _size(own) else text


def _prose_bytes(line: str) -> int:
    """Padding and rules are no prose."""
    return _size(line) - 4 * line.count("  ") - 4 * line.count("--")


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
