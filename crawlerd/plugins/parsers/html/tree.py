"""From a response to a parsed tree, within the limits on size and nesting."""

import html
import re
from collections import Counter
from urllib.parse import quote_from_bytes

import turbohtml
import turbohtml.detect  # It registers the "whatwg-" codecs.
from turbohtml import Document, Element, Namespace
from w3lib.encoding import resolve_encoding

from crawlerd.model.records import Content
from crawlerd.plugins.parsers.base import ParseError
from crawlerd.plugins.parsers.html.composition import compose
from crawlerd.plugins.parsers.html.formulas import spell_out_formulas
from crawlerd.plugins.parsers.html.tabs import label_panels
from crawlerd.plugins.parsers.html.tags import BLOCKS, SPACED

MAX_TAGS = 1_500_000
MAX_NESTING = 10_000

# As browsers do, turbohtml nests elements only this deep. Deeper ones stay empty, and their text follows them.
_TREE_DEPTH = 512
_DEEPEST = turbohtml.XPath("(" + "/*" * _TREE_DEPTH + ")[1]")
_RUNAWAY_REPEATS = 32  # A tag that is open this many times at once was probably never meant to nest.
_HEADER_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""", re.I | re.A)
_XML_CHARSET = re.compile(rb"""\s*<\?xml\s[^>]{0,100}?encoding\s*=\s*["']([\w.:-]+)""")
_XML_SYNTAX = re.compile(
    r"""<!--.*?(?:-->|\Z)
    | <!\[CDATA\[(?P<cdata>.*?)(?:\]\]>|\Z)
    | <(?P<empty>[a-zA-Z][\w:.-]*+)[^<>]*+(?<=/)>
    | (?P<script><script\b[^<>]*+>)(?P<code>.*?)(?=</script|\Z)""",
    re.S | re.X,
)
_NOT_ASCII = re.compile(r"[^\0-\x7f]+")


def parse_tree(content: Content, *, scripting: bool = False, templates: bool = False) -> Document:
    """The tree that a browser builds, without the parts that are inert there, such as templates.

    With `scripting`, what <noscript> holds is plain text. With `templates`, what they hold takes their place.
    Raises ParseError for a page that is past a limit.
    """
    if len(content.body) > MAX_TAGS and content.body.count(b"<") > MAX_TAGS:
        raise ParseError(f"more than {MAX_TAGS:,} tags")
    tree = _decoded_tree(content, scripting)
    encoding = tree.encoding or "utf-8"
    markup = None
    if _is_xhtml(content):
        markup = _XML_SYNTAX.sub(_as_html, _decoded(content.body, encoding))
        tree = _parsed(markup, scripting)
    if runaway := _runaway_tags(tree):
        tree = _parsed(_without_tags(markup or _decoded(content.body, encoding), runaway), scripting)
    while templates and (found := list(tree.iter_elements(("template",)))):
        for template in found:
            _unwrap(template)
    compose(tree)
    spell_out_formulas(tree)
    label_panels(tree)
    _remove_inert(tree)
    if not encoding.upper().startswith("UTF-"):
        _encode_queries(tree, encoding)
    return tree


def body_of(tree: Document) -> Element:
    """A page of frames has no body, and gets an empty one."""
    body = tree.find("body")
    if body is None:
        body = Element("body")
        for root in tree.find_all("html", limit=1):
            root.append(body)
    return body


def _is_xhtml(content: Content) -> bool:
    """A body that starts with <html> is given the type text/html, so the header must be asked too."""
    declared = content.headers.get("content-type", content.content_type)
    return declared.partition(";")[0].strip().lower().endswith("xml")


def _parsed(markup: str | bytes, scripting: bool, encoding: str | None = None) -> Document:
    return turbohtml.parse(
        markup,
        encoding=encoding,
        detect_encoding=True,
        positions=False,
        scripting=scripting,
        allow_declarative_shadow_roots=False,
    )


def _decoded_tree(content: Content, scripting: bool) -> Document:
    """The encoding is the first of: a byte order mark, the header, a <meta>, an XML declaration, a guess."""
    in_header = _HEADER_CHARSET.search(content.headers.get("content-type", ""))
    if in_header and (tree := _parsed_as(content.body, in_header[1], scripting)):
        return tree
    tree = _parsed(content.body, scripting)
    if tree.encoding_confidence == "certain":
        return tree
    # A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    in_xml = _XML_CHARSET.match(content.body)
    if in_xml and not in_xml[1].lower().startswith(b"utf-16"):
        return _parsed_as(content.body, in_xml[1].decode(), scripting) or tree
    return tree


def _parsed_as(body: bytes, label: str, scripting: bool) -> Document | None:
    """None if the label names no encoding."""
    try:
        return _parsed(body, scripting, label)
    except LookupError:
        return None


def _decoded(body: bytes, encoding: str) -> str:
    return body.decode(f"whatwg-{encoding}").removeprefix("\ufeff")


def _as_html(found: re.Match[str]) -> str:
    """HTML's spelling of a CDATA section or of an empty element, such as <script/>.

    An XML parser would refuse the many XHTML pages that are not well-formed, or that use entities such as &nbsp;.
    """
    if found["cdata"] is not None:
        return html.escape(found["cdata"], quote=False)
    if found["script"]:
        return found["script"] + found["code"].replace("<![CDATA[", "").replace("]]>", "")
    if found["empty"] and found["empty"] != "br":  # HTML reads </br> as a second <br>.
        return f"{found[0][:-2]}></{found['empty']}>"
    return found[0]


def _runaway_tags(tree: Document) -> list[str]:
    """The tags that make a page too deep for its tree, such as a <font> that it never closes."""
    deepest = _DEEPEST(tree)
    if not isinstance(deepest, list) or not deepest or not isinstance(deepest[0], Element):
        return []
    open_tags = Counter(parent.tag for parent in deepest[0].ancestors if isinstance(parent, Element))
    return [tag for tag, count in open_tags.items() if count >= _RUNAWAY_REPEATS and tag != "a"]


def _without_tags(markup: str, tags: list[str]) -> str:
    depth = 0
    separators = BLOCKS | SPACED

    def replacement(found: re.Match[str]) -> str:
        nonlocal depth
        depth = max(0, depth - 1) if found["end"] else depth + 1
        if depth > MAX_NESTING:
            raise ParseError(f"tags are nested more than {MAX_NESTING:,} deep")
        return "<br>" if found["tag"].lower() in separators else ""

    names = "|".join(map(re.escape, tags))
    return re.sub(rf"<(?P<end>/)?(?P<tag>{names})(?:[\s/][^<>]*+)?>", replacement, markup, flags=re.I)


def _remove_inert(tree: Document) -> None:
    for element in list(tree.iter_elements(("template", "metadata", "annotation", "annotation-xml"))):
        if element.tag == "template" or element.namespace is not Namespace.HTML:
            element.extract()


def _unwrap(template: Element) -> None:
    if template.namespace is Namespace.HTML and (
        nodes := [node for fragment in template for node in fragment]
    ):
        template.replace_with(*nodes)
    else:
        template.extract()


def _encode_queries(tree: Document, encoding: str) -> None:
    """A browser sends a link's query in the encoding of the page, and only its path in UTF-8."""
    codec = resolve_encoding(encoding) or "utf-8"

    def escaped(found: re.Match[str]) -> str:
        return quote_from_bytes(found[0].encode(codec, "xmlcharrefreplace"))

    for element in tree.iter_elements(("a", "area", "base", "link", "frame", "iframe", "img")):
        name = "href" if element.attr("href") else "src"
        url = element.attr(name) or ""
        if not url.isascii():
            address, hash_sign, fragment = url.partition("#")
            path, question_mark, query = address.partition("?")
            element.attrs[name] = path + question_mark + _NOT_ASCII.sub(escaped, query) + hash_sign + fragment
