"""What a page says of itself in <title>, <base>, <link> and <meta>."""

from collections.abc import Container

from turbohtml import Document, Element, Namespace

from crawlerd.model import Content, Outlink, Parse
from crawlerd.parsers.directives import obey, obey_refresh
from crawlerd.parsers.html.links import announced_by
from crawlerd.parsers.html.tree import parse_tree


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
            for key in (name, *_keyword(element, "property").split()):
                if key in metatags:
                    parse.metadata.setdefault(f"metatag.{key}", " ".join(value.split()))
            if _keyword(element, "http-equiv") == "refresh":
                obey_refresh(value, parse)
    if parse.redirect:
        parse.redirect = _redirect_with_scripts(content)
    return parse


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
