"""Signatures: a page has changed when its signature has."""

import hashlib
from typing import Protocol

from crawlerd.model.records import Content, Parse
from crawlerd.plugins.loading import Plugin


class Signature(Protocol):
    def signature(self, content: Content, parse: Parse) -> str:
        """A short text that differs exactly when the page should count as changed. Runs in a parse worker."""


def digest(*texts: str) -> str:
    # Encode before joining: Python caches the UTF-8 form of a page's text, so that is then only copied.
    return hashlib.sha256(b"\0".join(map(str.encode, texts))).hexdigest()[:32]


def content_targets(parse: Parse) -> list[str]:
    """Where the links within the main content lead."""
    if parse.content_links is None:
        return [link.url for link in parse.outlinks]
    return parse.content_links


class TextSignature(Plugin):
    """The title, the main content, its Markdown, the comments and the fields. A new menu or CSRF token is no change."""

    def signature(self, content: Content, parse: Parse) -> str:
        texts = (parse.title, parse.text, parse.comments, parse.markdown, str(parse.fields))
        return digest(*texts, *content_targets(parse))


class BodySignature(Plugin):
    """Nutch's default: the MD5 of the body, or of the URL if that is empty."""

    def signature(self, content: Content, parse: Parse) -> str:
        return hashlib.md5(content.body or content.url.encode(), usedforsecurity=False).hexdigest()
