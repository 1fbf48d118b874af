"""The digests by which later stages tell what has changed in a page. No I/O."""

from typing import NamedTuple

from crawlerd.model import Parse
from crawlerd.parsers.signatures import content_targets, digest


class Digests(NamedTuple):
    """Each digest covers what the one before it does, and more."""

    text: str  # For duplicates. It is empty if the page has no text.
    export: str  # For `export --since`.
    parse: str  # For the linkdb and the index.


def digests_of(parse: Parse) -> Digests:
    text = digest(parse.title, parse.text, str(parse.fields)) if parse.text else ""
    # A modified date alone is no news for `export`: many sites renew that date with each build or request.
    export = digest(
        text,
        parse.title,
        str(parse.fields),
        str(parse.noindex),
        str(parse.metadata),
        parse.content_type,
        parse.language,
        parse.description,
        parse.author,
        str(parse.published_at),
        *content_targets(parse),
    )
    whole = digest(
        export,
        parse.canonical,
        parse.kind,
        f"{parse.nosnippet} {parse.unavailable_at}",
        str(parse.modified_at),
        parse.other_text,
        *parse.unquotable,
        *parse.headings,
        *parse.word_parts,
        *parse.other_word_parts,
        *parse.assets,
        *parse.guessed_assets,
        *[f"{link.url} {link.anchor} {link.modified_at}" for link in parse.outlinks],
    )
    return Digests(text, export, whole)
