"""The state of one conversion. Its settings are valid at every step, and each property is used or reported."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from crawlerd.maintenance.nutch.site_file import REFERENCE, Property
from crawlerd.model.errors import UsageError
from crawlerd.settings.file import Table, from_table, set_value
from crawlerd.settings.schema import Settings


@dataclass
class Conversion:
    """Nutch's properties, the settings made from them so far, and what to tell the user."""

    folder: Path
    properties: dict[str, Property]
    values: dict[str, Any] = field(default_factory=dict)  # By dotted key.
    sources: dict[str, str] = field(default_factory=dict)  # For each key, what it came from.
    left: dict[str, str] = field(default_factory=dict)  # What was not carried over, and why.
    warnings: list[str] = field(default_factory=list)
    used: set[str] = field(default_factory=set)

    def read(self, name: str, convert: Callable[[str], Any] = str) -> Any:
        """A property's value; None if it is absent, empty, or such that `convert` raises ValueError."""
        if name not in self.properties:
            return None
        self.used.add(name)
        value = self.properties[name].value
        try:
            if reference := REFERENCE.search(value):
                raise ValueError(f"{reference[0]} has no value here")
            return convert(value) if value else None
        except ValueError as error:
            self.refuse(name, str(error))
            return None

    def put(self, key: str, value: Any, source: str) -> bool:
        """Set `key`, unless `value` is None or is not valid for it. Returns whether it was set."""
        if value is None:
            return False
        try:
            _settings(self.values | {key: value})
        except UsageError as error:
            self.refuse(source, str(error))
            return False
        self.values[key], self.sources[key] = value, source
        return True

    def carry(self, name: str, key: str, convert: Callable[[str], Any] = str) -> bool:
        return self.put(key, self.read(name, convert), name)

    def refuse(self, name: str, problem: str) -> None:
        self.left[name] = problem
        where = f"{self.properties[name].where}: " if name in self.properties else ""
        self.warnings.append(f"{where}{name} is left out: {problem}")

    def settings(self) -> Settings:
        return _settings(self.values)


def _settings(values: dict[str, Any]) -> Settings:
    root: Table = {}
    for key, value in values.items():
        set_value(root, tuple(key.split(".")), value)
    return from_table(root)
