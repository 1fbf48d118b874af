"""Putting content where a reader sees it, if the markup has it elsewhere: in shadow trees, and in streamed parts."""

import re

from turbohtml import Comment, Document, Element, Namespace, Node, Text

_TWO_IDS = re.compile(r"""\(\s*["']([^"'\s]+)["']\s*,\s*["']([^"'\s]+)["']""")


def compose(tree: Document) -> None:
    """Both kinds of content depend on a <template>, so a page that has none costs one search."""
    templates = [each for each in tree.iter_elements(("template",)) if each.namespace is Namespace.HTML]
    if placeholders := {name: each for each in templates if (name := each.attr("id")) and not each.text}:
        _place_streamed_parts(tree, placeholders)
    # An inner shadow tree comes first, so that each template then holds only its own slots.
    for template in reversed(templates):
        if template.attr("shadowrootmode") and isinstance(template.parent, Element):
            _flatten(template.parent, template)


def _place_streamed_parts(tree: Document, placeholders: dict[str, Element]) -> None:
    """A server that streams sends a placeholder, then the part in a hidden element, then a call with both ids."""
    hidden = {part.attr("id"): part for part in tree.select("[hidden][id], [hidden] [id]:not(template)")}
    calls = [ids for script in tree.select("script") for ids in _TWO_IDS.findall(script.text)]
    for ids in calls:
        for place_id, part_id in (ids, ids[::-1]):
            place = placeholders.get(place_id)
            part = hidden.get(part_id)
            if place is not None and part is not None and part not in place.ancestors:
                del placeholders[place_id]
                for node in _fallback_after(place):
                    node.extract()
                _replace(place, list(part))


def _fallback_after(place: Element) -> list[Node]:
    """What is shown until the part arrives. It lies between the comments "$?" and "/$", and such pairs nest."""
    opening = place.previous_sibling
    if not (isinstance(opening, Comment) and opening.data.startswith("$")):
        return []
    depth = 1
    nodes: list[Node] = []
    for node in place.next_siblings:
        if isinstance(node, Comment) and node.data.startswith("$"):
            depth += 1
        elif isinstance(node, Comment) and node.data == "/$":
            depth -= 1
        if depth == 0:
            return nodes
        nodes.append(node)
    return []


def _flatten(host: Element, template: Element) -> None:
    """The shadow tree takes the place of the host's children, each of which moves to the slot that it names."""
    assigned: dict[str, list[Node]] = {}
    for child in list(host):
        if isinstance(child, Text):
            assigned.setdefault("", []).append(child.extract())
        elif isinstance(child, Element) and child.tag not in ("template", "script"):
            assigned.setdefault(child.attr("slot") or "", []).append(child.extract())
    components = [host, *(node for nodes in assigned.values() for node in nodes if isinstance(node, Element))]
    for slot in template.select("slot"):
        _replace(slot, assigned.pop(slot.attr("name") or "", []) or list(slot))
    _replace(template, [node for fragment in template for node in fragment])
    for component in components:
        _end_word(component)


def _end_word(element: Element) -> None:
    """A component's styles are unknown here, and mostly set its parts apart."""
    following = element.next_sibling
    if isinstance(following, Element) or (isinstance(following, Text) and following.data[:1].isalnum()):
        element.insert_after(Text(" "))


def _replace(element: Element, nodes: list[Node]) -> None:
    if nodes:
        element.replace_with(*nodes)
    else:
        element.extract()
