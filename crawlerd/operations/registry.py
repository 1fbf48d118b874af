"""Operations by name, so that the control socket and a direct open give the same answers."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, get_type_hints

import msgspec

from crawlerd.errors import UsageError


def bind(target: object, name: str, arguments: dict[str, Any]) -> Callable[[], Any] | None:
    """A public method of `target` with its arguments checked, or None if it has none of that name."""
    method = None if name.startswith("_") else getattr(target, name, None)
    if not inspect.ismethod(method):
        return None
    types = get_type_hints(method, include_extras=True)
    try:
        inspect.signature(method).bind(**arguments)
    except TypeError as error:
        raise UsageError(f"{name}: {error}") from None
    checked = {}
    for key, value in arguments.items():
        try:
            checked[key] = msgspec.convert(value, types[key], strict=False)
        except msgspec.ValidationError as error:
            raise UsageError(f"{name}: {key}: {error}") from None
    return partial(method, **checked)
