"""Tabs. A page lists all their labels and then all their panels, so a reader of its text could not pair them."""

from collections import Counter

from turbohtml import Document, Element


def label_panels(tree: Document) -> None:
    """Moves each tab's label to the start of its panel, and shows the panel."""
    pairs = [*_aria_tabs(tree), *_radio_tabs(tree)]
    labels_of_panel = Counter(panel for _, panel in pairs)
    for label, panel in pairs:
        # Tabs that share a panel only filter it.
        if labels_of_panel[panel] > 1 or label == panel or label in panel.ancestors:
            continue
        if label.tag != "a" or (label.attr("href") or "#").startswith("#"):
            label.tag = "span"
            label.attrs.clear()
        panel.attrs.pop("hidden", None)
        panel.attrs.pop("aria-hidden", None)
        line = Element("p")
        panel.insert(0, line)
        line.append(label)
        label.wrap(Element("strong"))


def _aria_tabs(tree: Document) -> list[tuple[Element, Element]]:
    """A tab names its panel, or the panel names its tab, or else they come in the same order."""
    tabs = tree.select("[role=tab]")
    panels = tree.select("[role=tabpanel]") if tabs else []
    by_id = {panel.attr("id"): panel for panel in panels if panel.attr("id")}
    by_label = {panel.attr("aria-labelledby"): panel for panel in panels if panel.attr("aria-labelledby")}
    pairs = []
    for tab in tabs:
        controlled = tab.attr("aria-controls") or (tab.attr("href") or "").removeprefix("#")
        if panel := by_id.get(controlled) or by_label.get(tab.attr("id")):
            pairs.append((tab, panel))
    return list(zip(tabs, panels, strict=True)) if not pairs and len(tabs) == len(panels) else pairs


def _radio_tabs(tree: Document) -> list[tuple[Element, Element]]:
    """Tabs without scripts: radio buttons, then a row of their labels, and then as many panels."""
    pairs: list[tuple[Element, Element]] = []
    for button in tree.iter_elements("input"):
        if button.attr("type") != "radio":
            continue
        row = _next_element(button)
        content = _next_element(row) if row else None
        if row is None or content is None:
            continue
        labels = [child for child in row if isinstance(child, Element)]
        panels = [child for child in content if isinstance(child, Element)]
        if len(labels) == len(panels) and all(label.tag == "label" for label in labels):
            pairs += zip(labels, panels, strict=True)
    return pairs


def _next_element(element: Element) -> Element | None:
    return next((node for node in element.next_siblings if isinstance(node, Element)), None)
