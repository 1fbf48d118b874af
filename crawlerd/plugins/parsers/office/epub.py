"""An EPUB book made ready for anydoc. Its table of contents is not part of the main text."""

import re
from html import unescape
from typing import Any

from lxml import etree

from crawlerd.model.records import Content, Parse
from crawlerd.plugins.parsers.base import ParseError, text_of
from crawlerd.plugins.parsers.office.package import Package, member_name, serialised, zipped
from crawlerd.plugins.parsers.office.symbols import set_mark_apart
from crawlerd.plugins.parsers.office.writer import Writer
from crawlerd.plugins.parsers.properties import set_properties
from crawlerd.plugins.parsers.xml import attribute

_CONTAINER = "META-INF/container.xml"
# These two only scramble embedded fonts, and books without DRM use them.
_FONT_OBFUSCATION = ("http://www.idpf.org/2008/embedding", "http://ns.adobe.com/pdf/enc#RC")
_CHAPTER_TYPES = ("application/xhtml+xml", "text/html", "image/svg+xml")
_TAG = re.compile(r"<[^<>]*>")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_XML_NAME = re.compile(r"[a-z][a-z0-9-]*")
_CONTAINERS = frozenset(
    {
        "address", "article", "aside", "center", "dd", "details", "div", "dl", "dt", "figcaption", "figure", "footer",
        "header", "main", "nav", "section", "summary", "text",
    }
)  # fmt: skip
_MARK_ROLES = frozenset({"noteref", "pagebreak", "doc-noteref", "doc-pagebreak"})


def prepare(package: Package, writer: Writer) -> tuple[bytes, list[str]]:
    """Returns the package for anydoc, and no further links. What anydoc would omit goes to `writer` at once."""
    methods = package.xml("META-INF/encryption.xml").iterfind("{*}EncryptedData/{*}EncryptionMethod")
    if any(method.get("Algorithm") not in _FONT_OBFUSCATION for method in methods):
        raise ParseError("the book is protected by DRM")
    container = package.xml(_CONTAINER)
    name = attribute(container.find(".//{*}rootfile"), "full-path")
    book = package.xml(name)
    _read_properties(book, writer.parse)
    writer.has_relative_links = False  # They lead to the book's own files.
    items = {item.get("id"): item for item in book.iterfind("{*}manifest/{*}item")}
    files = {}
    for entry in book.findall("{*}spine/{*}itemref"):
        item = items.get(entry.get("idref"))
        chapter = member_name(attribute(item, "href"), name)
        if attribute(item, "media-type") not in _CHAPTER_TYPES or chapter in files:
            entry.getparent().remove(entry)
            continue
        root = _mended(package.read(chapter))
        files[chapter] = serialised(root)
        if "nav" in attribute(item, "properties").split():
            writer.set_aside([" ".join(root.itertext())])
            entry.getparent().remove(entry)
    if not files:
        raise ParseError("the book has no list of its chapters")
    for title in book.findall("{*}metadata//{*}title"):  # anydoc would add it to the text.
        title.getparent().remove(title)
    return zipped(files | {_CONTAINER: serialised(container), name: serialised(book)}), []


def _read_properties(book: Any, parse: Parse) -> None:
    dates = {attribute(date, "event"): date.text for date in book.iterfind("{*}metadata//{*}date")}
    authors = [each.text.strip() for each in book.iterfind("{*}metadata//{*}creator") if each.text]
    description = book.findtext("{*}metadata//{*}description", "")
    set_properties(
        parse,
        title=book.findtext("{*}metadata//{*}title"),
        author=", ".join(authors),
        language=book.findtext("{*}metadata//{*}language"),
        description=unescape(_TAG.sub(" ", description)),  # Publishers put HTML there.
        published=dates.get("publication") or dates.get("") or dates.get("creation"),
        modified=book.findtext("{*}metadata/{*}meta[@property='dcterms:modified']")
        or dates.get("modification"),
    )


def _mended(chapter: bytes) -> Any:
    """A chapter should be XHTML, but is often only HTML, with an unclosed <br> or a bare "&". anydoc needs XML."""
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    # The paragraph gives an empty chapter a root.
    root = etree.fromstring(
        _CONTROL.sub(" ", text_of(Content("", chapter, ""))).encode() + b"<p></p>", parser
    )
    for element in list(root.iter()):
        if element.tag in ("head", "rt", "rtc", "rp") or _is_mark(element):
            element.clear(keep_tail=True)
        elif element.tag == "sup" and element.getparent() is not None:
            set_mark_apart(element)
        element.tag = _plain_tag(element)
        kept = {
            key: value for key, value in element.items() if _XML_NAME.fullmatch(key) and value.isprintable()
        }
        kept.pop("display", None)  # anydoc takes a displayed formula within a paragraph for text.
        element.attrib.clear()
        element.attrib.update(kept)
        if element.tag in _CONTAINERS:
            _set_block_apart(element)
    return root


def _set_block_apart(element: Any) -> None:
    """anydoc joins the words of two containers, unless a paragraph parts them. An empty one is enough."""
    start = etree.Element("p")
    start.tail = element.text
    element.text = None
    element.tag = "div"
    element.insert(0, start)
    element.append(etree.Element("p"))


def _plain_tag(element: Any) -> str:
    """A name without a prefix, which anydoc knows or may safely ignore. The element's ancestors have theirs already."""
    name = str(element.tag).rpartition(":")[2]
    is_in_formula = name == "math" or next(element.iterancestors("math"), None) is not None
    return name if _XML_NAME.fullmatch(name if is_in_formula else element.tag) else "span"


def _is_mark(element: Any) -> bool:
    """Whether this is a footnote's mark or a page's number, which would stick to the word before it."""
    if element.tag not in ("a", "span", "sup"):
        return False
    if _MARK_ROLES.intersection(f"{element.get('epub:type', '')} {element.get('role', '')}".split()):
        return True
    if len(element) != 1 or element.text or element[0].tail or {element.tag, element[0].tag} != {"a", "sup"}:
        return False
    link = element if element.tag == "a" else element[0]
    return "//" not in link.get("href", "")
