"""The conversion, and the clean-up of single elements."""

import copy
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import islice
from urllib.parse import quote

from turbohtml import Element, Text

from crawlerd.model.records import Parse
from crawlerd.plugins.parsers.html.addresses import Addresses
from crawlerd.plugins.parsers.html.markdown.code import clean_code
from crawlerd.plugins.parsers.html.markdown.prose import (
    clean_characters,
    mark_up_prose,
    may_have_broken_prose,
    raised,
)
from crawlerd.plugins.parsers.html.markdown.raw_html import without_raw_html
from crawlerd.plugins.parsers.html.markdown.tables import clean_table, retag_drawn_tables
from crawlerd.plugins.parsers.html.markdown.targets import mark_targets, take_targets
from crawlerd.plugins.parsers.html.tags import BLOCKS, HEADINGS, UNSEEN

# turbohtml does not know the tags on the left.
_SYNONYMS = {
    **dict.fromkeys(("button", "center", "dialog", "legend", "search", "hgroup"), "div"),
    **dict.fromkeys(("listing", "plaintext", "xmp"), "pre"),
    "tt": "code",
    "var": "em",
    "dir": "ul",
}
_CLEANED = frozenset(
    {*_SYNONYMS, *UNSEEN, *HEADINGS, *"br dl dt img input option pre ruby sub sup table".split()}  # noqa: SIM905
)
_LEFT_OUT = "data-left-out-of-markdown"
_ANY_HEADING = ", ".join(sorted(HEADINGS))
# turbohtml escapes an underscore within a word, and the dot of "3.6" at a line's start. Neither is a mark.
_NEEDLESS_ESCAPES = {
    "\\_": re.compile(r"\\_(?<=[^\W_]\\_)(?:\\_)*+(?=[^\W_])"),
    "\\.": re.compile(r"\\\.(?=\w)"),
}
_PLAIN_FRAGMENT = re.compile(r"[\w.:%/-]*", re.A)
_PERMALINK = re.compile(r"[\s#¶§🔗⚓\ufe0f\ue000-\uf8ff]*")
_BRACKETED = re.compile(r"\[\D{1,40}\]")
_MAX_HEADING_CHARS = 300
_MAX_INLINE_DEPTH = 10
_LONG_URL_CHARS = 300
_MAX_LINKS_FROM_LONG_URL = 2000


def append_markdown(
    parse: Parse, page_url: str, nodes: Iterable[Element], left_out: Iterable[Element] = ()
) -> None:
    """Adds these nodes, less those that are left out, to `parse.markdown` and `parse.targets`.

    The tree stays as it is. Links start from `parse.base`, or else from the page's URL.
    """
    root = _copy_of(nodes, list(left_out))
    text = clean_characters(root)
    if len(page_url + parse.base) > _LONG_URL_CHARS:
        # Each link repeats the URL, which can multiply a page's size.
        for element in root.select("a, img")[_MAX_LINKS_FROM_LONG_URL:]:
            element.attrs.clear()
    fragments = _clean_elements(root, Addresses(page_url, parse.base))
    markdown = _converted(root, text)
    if may_have_broken_prose(text, markdown) and mark_up_prose(root):
        markdown = _converted(root, text)
    before = parse.markdown + "\n\n" if parse.markdown else ""
    markdown, targets = take_targets(markdown, fragments, first_line=before.count("\n"))
    if markdown:
        parse.markdown = before + markdown
        parse.targets = parse.targets + targets


def _copy_of(nodes: Iterable[Element], left_out: list[Element]) -> Element:
    for element in left_out:
        element.attrs[_LEFT_OUT] = ""
    copies = [copy.copy(node) for node in nodes]
    for element in left_out:
        element.attrs.pop(_LEFT_OUT, None)
    if len(copies) == 1 and copies[0].tag == "div" and not left_out:
        return copies[0]  # Putting it into another element would copy it again.
    root = Element("div", children=[Element("div", children=[each]) for each in copies])
    for element in root.select(f"[{_LEFT_OUT}]") if left_out else ():
        element.replace_with(Element("div") if element.tag in BLOCKS else Text(" "))
    return root


def _clean_elements(root: Element, addresses: Addresses) -> list[str]:
    """Returns the fragments of the targets that it has marked."""
    retag_drawn_tables(root)
    found: defaultdict[str, list[Element]] = defaultdict(list)  # By tag. One walk finds them all.
    for element in list(root.iter_elements(_CLEANED)):
        tag = element.tag
        if tag in UNSEEN:
            element.extract()
        elif tag in _SYNONYMS and not (tag == "button" and element.closest("pre")):
            tag = element.tag = _SYNONYMS[tag]
        found["heading" if tag in HEADINGS else tag].append(element)
    for element in found["button"]:  # These stand in code, which they offer to copy.
        element.extract()
    for element in (*found["pre"], *found["br"]):  # Code that has lines is a block, whatever its tag.
        if (code := element.closest("code")) and not code.closest(f"pre, td, th, {_ANY_HEADING}"):
            code.tag = "pre"
            found["pre"].append(code)
    for element in found["heading"]:
        _clean_heading(element)
    fragments = mark_targets(found["heading"], found["dt"])
    for element in (*found["heading"], *found["pre"], *found["table"]):
        if link := element.closest("a[href]"):
            _move_link_into_blocks(link)
    _clean_links(root, addresses)
    for element in found["img"]:
        _clean_image(element, addresses)
    for element in (*found["sup"], *found["sub"]):
        if len(element) == 1 and isinstance(element[0], Text):
            element.text = raised(element.tag, element.text)
    for element in found["ruby"]:  # The readings follow the word, so that they do not split it.
        readings = "".join([reading.text for reading in element.select("rt")])
        element.remove("rt, rp").append(Text(f"({readings})" if readings else ""))
    for element in found["option"]:
        element.append(Text(" "))
    for element in found["input"]:
        if element.matches("td [type=checkbox]"):
            element.replace_with(Text("☑ " if "checked" in element.attrs else "☐ "))
    for element in found["pre"]:
        clean_code(element)
    for element in [each for each in found["br"] if _ends_empty_line(each)]:
        element.tag = "p"
    for element in found["dl"]:
        _definitions_as_list(element)
    for element in reversed(found["table"]):  # A table within a table comes first.
        clean_table(element)
    return fragments


def _clean_heading(heading: Element) -> None:
    for link in heading.select('a[href^="#"]'):  # A heading's link to itself, or back to the contents.
        if _PERMALINK.fullmatch(link.text) and not link.select_one("img"):
            link.text = ""
        del link.attrs["href"]
    if "[" in heading.text:
        for part in heading.select("span:has(a[href])"):
            if _BRACKETED.fullmatch(part.text.strip()):  # Such as "[edit]".
                part.extract()
    text = heading.text.strip()
    lacks_end_tag = len(text) > _MAX_HEADING_CHARS and heading.select_one("p, pre, ul, ol, table")
    if lacks_end_tag or not (text or heading.select_one("img")):
        heading.tag = "div"
        return
    # Bullets whose items start with headings only lay out sections.
    while (item := heading.closest("ul > li")) and (bullets := item.closest("ul")):
        item_text = item.text.strip() if item.select_one(_ANY_HEADING) == heading else ""
        if item_text == text or not item_text.startswith(text):
            break
        for element in (bullets, *bullets):
            if isinstance(element, Element) and element.tag in ("ul", "li"):
                element.tag = "div"


def _ends_empty_line(line_break: Element) -> bool:
    """Such a break parts paragraphs."""
    if line_break.closest("pre, code"):
        return False
    for node in (line_break, *islice(line_break.ancestors, _MAX_INLINE_DEPTH)):
        if isinstance(node, Element) and (node.tag in BLOCKS or node.tag in ("td", "th")):
            break
        for before in node.previous_siblings:
            if isinstance(before, Element) and before.tag in BLOCKS:
                return True
            for last in reversed([before, *before.descendants]):
                if isinstance(last, Element) and last.tag in ("br", "img"):
                    return last.tag == "br"
                if isinstance(last, Text) and last.data.strip():
                    return False
    return True


def _move_link_into_blocks(link: Element) -> None:
    """A link in Markdown is one line, so turbohtml would flatten the blocks that it holds."""
    href = link.attr("href")
    link.tag = "div"
    for block in link.select(f"{_ANY_HEADING}, p"):
        block.wrap_children(Element("a", {"href": href}))


def _clean_links(root: Element, addresses: Addresses) -> None:
    absolute = cache(addresses.absolute)  # Many links differ only in their fragments.
    for link in list(root.iter_elements("a")):
        href = link.attr("href") or ""
        address, hash_sign, fragment = href.partition("#")
        url = absolute(address or hash_sign).removesuffix("#").replace(" ", "%20")
        text = link.text
        if (not text.strip() or (hash_sign and _PERMALINK.fullmatch(text))) and not link.select_one("img"):
            if text.strip() and not link.closest("pre, code"):
                link.text = ""
            url = ""
        if not url:
            link.tag = "span"
            continue
        if not _PLAIN_FRAGMENT.fullmatch(fragment):
            fragment = quote(fragment.strip(), safe="%/:?=&@!$+,;()'~")
        parent = link.parent
        if type(parent) is Element and parent.tag == "code" and len(parent) == 1 and not link.closest("pre"):
            link.tag = "code"  # Markdown has code within a link, but no link within code.
            link = parent
            link.tag = "a"
        attributes = link.attrs
        attributes.clear()
        attributes["href"] = url + hash_sign + fragment


def _clean_image(image: Element, addresses: Addresses) -> None:
    # A page that loads its images late has a placeholder in `src`.
    url = addresses.absolute(image.attr("data-src") or image.attr("src") or "")
    description = " ".join((image.attr("alt") or "").split())
    image.replace_with(Element("img", {"src": url, "alt": description}) if url else Text(description))


def _definitions_as_list(definitions: Element) -> None:
    """Markdown has no list of definitions. Each term becomes an item, with its definition indented below it."""
    for group in definitions.children:
        if type(group) is Element and group.tag == "div" and group.select_one("dt"):
            group.unwrap()
    item = None
    is_defined = True
    has_only_terms = definitions.select_one("dd") is None
    for child in definitions.children:
        if type(child) is not Element:
            if item is not None:
                item.append(child)
            continue
        is_term = child.tag == "dt"
        if is_term and (is_defined or has_only_terms):
            item = child.wrap(Element("li"))
        elif item is not None:
            item.append(child)
        is_defined = not is_term
    if item is None:  # A definition with no term is only a way to indent.
        return
    definitions.tag = "ul"
    # Lists in a row would take turns in their bullets, so a new entry would change all that follow it.
    before = definitions.previous_sibling
    if isinstance(before, Text) and before.data.isspace():
        before = before.previous_sibling
    if isinstance(before, Element) and before.tag == "ul":
        before.extend(definitions.children)
        definitions.extract()


def _converted(root: Element, text: str) -> str:
    markdown = without_raw_html(root)
    if "\\" not in markdown:
        return markdown
    for escaped, pattern in _NEEDLESS_ESCAPES.items():
        if "\\" not in text or escaped not in text:  # Code that has these very characters must keep them.
            markdown = pattern.sub(lambda found: found[0].replace("\\", ""), markdown)
    return markdown
