"""What a page says of itself in <title>, <base>, <link> and <meta>."""

from collections.abc import Container

from turbohtml import Document, Element, Namespace

from crawlerd.model.records import Content, Outlink, Parse
from crawlerd.plugins.parsers.directives import obey, obey_refresh
from crawlerd.plugins.parsers.html.links import announced_by
from crawlerd.plugins.parsers.html.tree import parse_tree

_MAX_METATAGS = 200
_MAX_NAME_CHARS = 100
_MAX_JOINED_CHARS = 2000


def read_head(
    content: Content, tree: Document, robots_names: Container[str], metatags: Container[str]
) -> Parse:
    parse = Parse()
    for element in tree.iter_elements(("title", "base", "link", "meta")):
        tag = element.tag
        if element.namespace is not Namespace.HTML:
            continue
        if tag == "title":
            parse.title = parse.title or element.text.strip()
        elif tag == "base":
            parse.base = parse.base or element.attr("href") or ""
        elif tag == "link":
            if "canonical" in _keyword(element, "rel").split():
                parse.canonical = parse.canonical or element.attr("href") or ""
            elif href := announced_by(element):
                parse.outlinks.append(Outlink(href))
        elif value := element.attr("content"):
            name = _keyword(element, "name")
            if name in robots_names:
                obey(value, parse)
            equivalent = _keyword(element, "http-equiv")
            for key in (name, equivalent, *_keyword(element, "property").split()):
                if key and (key in metatags or "*" in metatags):
                    _keep_metatag(parse.metadata, key, " ".join(value.split()))
            if equivalent == "refresh":
                obey_refresh(value, parse)
    if parse.redirect:
        parse.redirect = _redirect_with_scripts(content)
    return parse


def _keep_metatag(metadata: dict[str, str], name: str, value: str) -> None:
    """The values of a repeated tag, such as a paper's authors, are joined. A page has only one description."""
    key = f"metatag.{name}"
    earlier = metadata.get(key)
    if earlier is None:
        if len(metadata) < _MAX_METATAGS and len(name) <= _MAX_NAME_CHARS:
            metadata[key] = value
    elif (
        name != "description" and len(earlier) < _MAX_JOINED_CHARS and f"; {value}; " not in f"; {earlier}; "
    ):
        metadata[key] = f"{earlier}; {value}"


def _redirect_with_scripts(content: Content) -> str:
    """A refresh within <noscript> is for few readers, and does not make the page a stub.

    Only a second parse can tell, since a parser without scripting may move a <meta> out of its <noscript>.
    """
    parse = Parse()
    for meta in parse_tree(content, scripting=True).iter_elements("meta"):
        if _keyword(meta, "http-equiv") == "refresh":
            obey_refresh(meta.attr("content") or "", parse)
    return parse.redirect


def _keyword(element: Element, attribute: str) -> str:
    return (element.attr(attribute) or "").strip().lower()
