"""nutch-site.xml, read as Hadoop reads it."""

import re
from dataclasses import dataclass
from pathlib import Path

from lxml import etree

from crawlerd.model.errors import UsageError
from crawlerd.settings.file import read_text
from crawlerd.util.xml_file import child_text, parse_xml_file

FILE_NAME = "nutch-site.xml"
REFERENCE = re.compile(r"\$\{([^}$\s]+)\}")
_MAX_EXPANSIONS = 20  # Hadoop's limit, which also ends a cycle.
_INCLUDE = "{http://www.w3.org/2001/XInclude}include"


@dataclass(frozen=True)
class Property:
    value: str
    where: str
    final: bool = False


def read_properties(path: Path) -> dict[str, Property]:
    """The last property of a name wins, unless an earlier one is final. A `${name}` that is not defined stays."""
    found: dict[str, Property] = {}
    _read(path, found, ())
    return {name: Property(_expanded(each.value, found), each.where) for name, each in found.items()}


def _read(path: Path, found: dict[str, Property], including: tuple[Path, ...]) -> None:
    root = parse_xml_file(read_text(path, "Nutch's configuration"), str(path), "configuration")
    for element in root.xpath("//configuration/*[not(self::configuration)]"):
        where = f"{path}:{element.sourceline}"
        if element.tag == _INCLUDE:
            included = path.parent / element.get("href", "")
            if included.resolve() in including:
                raise UsageError(f"{where}: {included} includes itself")
            if included.exists() or not len(element):  # With a fallback, it may be absent.
                _read(included, found, (*including, path.resolve()))
            continue
        name = child_text(element, "name") or element.get("name")
        if element.tag != "property" or not name:
            tag = etree.QName(element).localname
            raise UsageError(f"{where}: this <{tag}> is not a <property> with a <name>")
        if name not in found or not found[name].final:
            value = child_text(element, "value") or element.get("value", "")
            final = child_text(element, "final") or element.get("final")
            found[name] = Property(value, where, final == "true")


def _expanded(value: str, found: dict[str, Property]) -> str:
    for _ in range(_MAX_EXPANSIONS):
        reference = next((each for each in REFERENCE.finditer(value) if each[1] in found), None)
        if reference is None:
            break
        value = value.replace(reference[0], found[reference[1]].value, 1)
    return value
