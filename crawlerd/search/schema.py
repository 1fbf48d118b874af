"""The embedded index's fields and tokenizers."""

from pathlib import Path

from tantivy import Filter, Index, Schema, SchemaBuilder, TextAnalyzer, TextAnalyzerBuilder, Tokenizer

from crawlerd.words import UNSPACED, spaced

_MAX_WORD_BYTES = 80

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
    return builder.build()


SCHEMA = _schema()


def _analyzer(tokenizer: Tokenizer) -> TextAnalyzer:
    builder = TextAnalyzerBuilder(tokenizer).filter(Filter.remove_long(_MAX_WORD_BYTES))
    return builder.filter(Filter.lowercase()).filter(Filter.ascii_fold()).build()


_WORDS = _analyzer(Tokenizer.simple())


def words(text: str) -> list[str]:
    return _WORDS.analyze(spaced(text))


def open_for_writing(path: Path) -> Index:
    index = Index(SCHEMA, str(path))
    index.config_reader("manual")
    index.register_tokenizer("words", _WORDS)
    return index


def open_for_searching(path: Path) -> Index:
    """Snippets are cut from text that has not been through `spaced`. A slower tokenizer finds the same words there."""
    index = Index.open(str(path))
    index.config_reader("manual")
    letter = r"\p{Alphabetic}\p{N}"
    pattern = f"[[{letter}]&&[{UNSPACED}]]|[[{letter}]--[{UNSPACED}]]+"
    index.register_tokenizer("words", _analyzer(Tokenizer.regex(pattern)))
    return index
