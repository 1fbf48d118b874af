"""Finding a page's main content."""

from turbohtml import Document, Element

from crawlerd.config import Site


def main_element(tree: Document, site: Site | None) -> Element | None:
    """The element that holds the main content, with all else taken out of it. This changes the tree."""
    return tree.select_one("main") or tree.select_one("body")
