"""A property's text as a value. Each function raises ValueError with what is wrong."""

import re


def number(text: str) -> int | float:
    """As Java writes it: 5, 0.5f or 1e3."""
    if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?[fFdDlL]?", text):
        raise ValueError(f"{text!r} is not a number like 5 or 0.5")
    value = float(text.rstrip("fFdDlL"))
    return int(value) if value.is_integer() else value


def boolean(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise ValueError(f"{text!r} is neither true nor false")
    return text.lower() == "true"


def names(text: str) -> list[str]:
    return re.findall(r"[^\s,;]+", text)


def choice(text: str, choices: dict[str, str]) -> str:
    """A Java class may be given with its package."""
    for theirs, ours in choices.items():
        if text.rpartition(".")[2].lower() == theirs.lower():
            return ours
    raise ValueError(f"{text!r} has no counterpart, as {', '.join(choices)} have")
