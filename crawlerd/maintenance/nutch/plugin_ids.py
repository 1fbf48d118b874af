"""plugin.includes: which of Nutch's plugins are on, and what stands for them here."""

import re

from crawlerd.maintenance.nutch.conversion import Conversion
from crawlerd.maintenance.nutch.values import names
from crawlerd.model.errors import UsageError
from crawlerd.plugins.loading import Context
from crawlerd.plugins.urls.java import java_pattern
from crawlerd.plugins.urls.regex_filter import RegexFilter, indented_rules
from crawlerd.plugins.urls.regex_normaliser import RegexNormaliser

_INCLUDES = "plugin.includes"
_ON_BY_DEFAULT = {"urlfilter-regex", "urlnormalizer-regex", "scoring-opic"}
_SCORING = {
    "scoring-opic": "opic",
    "scoring-link": "linkrank",
    "scoring-depth": "depth",
    "scoring-similarity": "similarity",
    "scoring-orphan": "orphan",
    "scoring-metadata": "metadata",
    "urlmeta": "urlmeta",
    "tld": "tld",
}
_SCORING_CLASSES = {
    f"{ours.replace('linkrank', 'linkanalysis')}scoringfilter": ours for ours in _SCORING.values()
}
_INDEXING = {f"index-{name}": name for name in ("basic", "anchor", "more", "metadata")}
_BUILT_IN = {
    "protocol-http", "protocol-httpclient", "protocol-okhttp", "parse-html", "parse-tika", "parse-metatags",
    "feed", "urlfilter-validator", "urlnormalizer-basic", "urlnormalizer-pass", "nutch-extensionpoints",
}  # fmt: skip
_BY_HAND = {
    "protocol-file": 'add "file" to fetch.protocols, and set fetch.file_roots',
    "indexer-solr": 'add "solr" to index.writers, and set index.solr.url as in index-writers.xml',
    "indexer-opensearch-1x": 'add "opensearch" to index.writers, and set index.opensearch.url as in index-writers.xml',
    "indexer-csv": "use `crawlerd export`",
} | {
    f"urlfilter-{name}": "write its rules as scope.include and scope.exclude"
    for name in ("automaton", "domain", "domaindenylist", "fast", "prefix", "suffix")
}
_KNOWN = {*_ON_BY_DEFAULT, *_SCORING, *_INDEXING, *_BUILT_IN, *_BY_HAND}
_RULE_FILES = (
    ("urlfilter-regex", "urlfilter.regex.file", "regex-urlfilter.txt", "urls.filter_file"),
    ("urlnormalizer-regex", "urlnormalizer.regex.file", "regex-normalize.xml", "urls.normalise_file"),
)


def carry_plugins(conversion: Conversion) -> None:
    """Raises UsageError if a rule file is wrong: a crawl without its rules could go anywhere."""
    included = conversion.read(_INCLUDES, _plugin_ids)
    excluded = conversion.read("plugin.excludes", _plugin_ids) or set()
    on = (_ON_BY_DEFAULT if included is None else included) - excluded
    for plugin in sorted((on - _KNOWN) | (on & _BY_HAND.keys())):
        conversion.left[f"plugin {plugin}"] = _BY_HAND.get(plugin, "no counterpart")
    _carry_scoring(conversion, on, included is not None)
    if filters := [ours for theirs, ours in _INDEXING.items() if theirs in on]:
        conversion.put("index.filters", filters, _INCLUDES)
    for plugin, name, default, key in _RULE_FILES:
        named = conversion.read(name)
        path = conversion.folder / (named or default)
        if plugin in on and (named or path.exists()):
            conversion.put(key, str(path), name if named else default)
        elif path.exists():
            conversion.left[path.name] = f"{_INCLUDES} leaves out {plugin}; to apply it, set {key}"
    _check_rule_files(conversion)


def _plugin_ids(text: str) -> set[str]:
    """The known plugins that the expression matches, and any others that it spells out."""
    text = "".join(text.split())
    try:
        pattern = java_pattern(f"^(?:{text})$", "its value")
        known = {plugin for plugin in _KNOWN if pattern.search(plugin)}
    except (UsageError, TimeoutError) as error:
        raise ValueError(str(error) or "it takes too long to match") from None
    spelt = {
        stem + ending
        for stem, endings in re.findall(r"(?:^|\|)([\w-]+)(?:\((?:\?:)?([\w|-]+)\))?(?=\||$)", text)
        for ending in endings.split("|")
    }
    return known | spelt


def _carry_scoring(conversion: Conversion, on: set[str], is_given: bool) -> None:
    chain = [ours for theirs, ours in _SCORING.items() if theirs in on]
    source = _INCLUDES
    if order := conversion.read("scoring.filter.order", names):
        classes = {name: _SCORING_CLASSES.get(name.rpartition(".")[2].lower()) for name in order}
        conversion.left |= {f"class {name}": "no counterpart" for name, ours in classes.items() if not ours}
        chain = [ours for ours in classes.values() if ours and ours in chain]
        source = "scoring.filter.order"
    if "similarity" in chain:
        for name, default, key in (
            ("cosine.goldstandard.file", "goldstandard.txt", "gold_file"),
            ("scoring.similarity.stopword.file", "stopwords.txt", "stopword_file"),
        ):
            path = conversion.folder / (conversion.read(name) or default)
            if path.is_file():
                conversion.put(f"scoring.similarity.{key}", str(path), name)
            elif key == "gold_file":
                chain.remove("similarity")
                conversion.refuse("plugin scoring-similarity", f"there is no {path}")
            elif name in conversion.properties:
                conversion.refuse(name, f"there is no {path}")
    if chain and (is_given or order):
        conversion.put("scoring.chain", chain, source)


def _check_rule_files(conversion: Conversion) -> None:
    context = Context(conversion.settings())
    if path := context.settings.urls.filter_file:
        RegexFilter(context)
        for number in indented_rules(context.text_of(path, "urls.filter_file")):
            conversion.warnings.append(
                f"{path}:{number}: a line that starts with a space is a comment, as in Nutch"
            )
    if context.settings.urls.normalise_file:
        RegexNormaliser(context)
