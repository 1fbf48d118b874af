"""The embedded index's fields, and opening it."""

import json
from pathlib import Path

from tantivy import Index, Schema, SchemaBuilder

from crawlerd.search.query.tokens import ANALYZER

SENTINEL = "\0cursor"  # The id of the document that holds the feed cursor.
# tantivy multiplies a score by log2(2 + weight), as 32-bit floats. That spans a factor of 120.
_WEIGHT_SCALE = 8.0


def weight_of(boost: float) -> float:
    """The value of the `weight` field that makes tantivy multiply a score by `applied_factor(boost)`."""
    return float(2 ** applied_factor(boost) - 2)


def applied_factor(boost: float) -> float:
    return min(max(boost * _WEIGHT_SCALE, 1.0), 120.0)


def _schema() -> Schema:
    builder = SchemaBuilder()
    builder.add_text_field("id", stored=True, tokenizer_name="raw", index_option="basic")
    for name in ("site", "type", "epoch", "tag"):
        builder.add_text_field(name, tokenizer_name="raw", index_option="basic")
    for name in ("title", "content", "anchor", "extra"):
        builder.add_text_field(name, tokenizer_name="words")
    builder.add_float_field("boost", fast=True)
    builder.add_float_field("weight", fast=True)
    builder.add_bytes_field("cursor", stored=True)
    for name in ("version", "anchors"):  # Digests, for `verify`.
        builder.add_unsigned_field(name, stored=True)

    # Format 1 ends here. A query names fields by their numbers, so those above must keep their order.
    for name in ("heading", "other"):
        builder.add_text_field(name, tokenizer_name="words")
    for name in ("host", "lang"):
        builder.add_text_field(name, tokenizer_name="raw", index_option="basic")
    builder.add_integer_field("date", fast=True)
    builder.add_bytes_field("names", stored=True)  # See names.py.
    # Format 2 ends here.
    builder.add_text_field("unlinked", tokenizer_name="words")
    builder.add_text_field("defined", tokenizer_name="raw", index_option="basic")  # `Parse.defined_names`.
    return builder.build()


SCHEMA = _schema()


def fields_in(meta_json: bytes) -> frozenset[str]:
    """The fields of an index. One of an earlier release lacks some. Empty if the schema cannot be read."""
    try:
        return frozenset(field["name"] for field in json.loads(meta_json)["schema"])
    except (ValueError, LookupError, TypeError):
        return frozenset()


def _lacks(path: Path, field: str) -> bool:
    fields = fields_in((path / "meta.json").read_bytes()) if (path / "meta.json").exists() else None
    return bool(fields and field not in fields)


def is_format_1(path: Path) -> bool:
    return _lacks(path, "names")


def is_outdated(path: Path) -> bool:
    return _lacks(path, "defined")


def open_for_writing(path: Path) -> Index:
    index = Index(SCHEMA, str(path))
    index.config_reader("manual")
    index.register_tokenizer("words", ANALYZER)
    return index


def open_for_searching(path: Path) -> Index:
    index = Index.open(str(path))
    index.config_reader("manual")
    return index
