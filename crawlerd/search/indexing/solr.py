"""The writer for one Solr core or collection."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, urlencode

from crawlerd.plugins.loading import Context
from crawlerd.plugins.scoring.base import Fields
from crawlerd.search.indexing.remote import (
    DELETE_TIMEOUT_S,
    EPOCH,
    FIELDS,
    OWNER,
    Census,
    FieldKind,
    RemoteWriter,
    with_spare_names,
)
from crawlerd.search.indexing.server import Server, ServerError

_FORM = "application/x-www-form-urlencoded"
# The types of Solr's _default configset, and whether the field takes several values.
_TYPES = {
    FieldKind.KEYWORD: ("string", False),
    FieldKind.KEYWORDS: ("string", True),
    FieldKind.TEXT: ("text_general", False),
    FieldKind.TEXTS: ("text_general", True),
    FieldKind.DATE: ("pdate", False),
    FieldKind.INTEGER: ("plong", False),
    FieldKind.FLOAT: ("pfloat", False),
}
_RESERVED = frozenset({"_version_", "_root_", "_route_", "_nest_path_", "_nest_parent_", "_childDocuments_"})


class SolrWriter(RemoteWriter):
    def __init__(self, context: Context) -> None:
        settings = context.settings
        example = "http://localhost:8983/solr/CORE"
        super().__init__(context, Server("index.solr", settings.index.solr, settings.fetch.ca_file, example))
        self._looked_up: dict[str, dict[str, Any] | None] = {}  # What the schema had for each name.

    def prepare(self) -> None:
        answer = self.server.ask("GET", "/schema/uniquekey?wt=json")
        if not answer.ok or "responseHeader" not in answer.json:
            raise self.server.wrong_url("Solr core", answer)
        if (key := answer.json.get("uniqueKey")) != "id":
            raise self.server.error(f"its schema does not fit: the uniqueKey must be id, not {key}")
        id_field = self._field("id") or {}
        if not (
            id_field.get("stored") or (id_field.get("docValues") and id_field.get("useDocValuesAsStored"))
        ):
            raise self.server.error("its schema does not fit: id must be stored")
        self._looked_up = {}
        self._add_fields({name: FIELDS[name] for name in (OWNER, EPOCH)})
        for name in (OWNER, EPOCH):
            field = self._field(name) or {}
            if not (field.get("indexed") and field.get("stored")) or field.get("multiValued"):
                raise self.server.error(
                    f'its schema does not fit: it needs <field name="{name}" type="string" indexed="true" stored="true"/>'
                )

    def _field(self, name: str) -> dict[str, Any] | None:
        path = f"/schema/fields/{quote(name, safe='')}?wt=json&includeDynamic=true&showDefaults=true"
        return self.server.ask("GET", path).json.get("field")

    def _add_fields(self, kinds: dict[str, FieldKind]) -> None:
        """Left to itself, Solr would guess from the first page, and take a title of "404" for a number."""
        kinds = kinds | {_stored_name(name): kind for name, kind in kinds.items()}
        found = {name: self._field(name) for name in kinds if name not in self._looked_up}
        missing = [
            {"name": name, "type": _TYPES[kind][0], "multiValued": _TYPES[kind][1]}
            | {"indexed": True, "stored": True}
            for name, kind in kinds.items()
            if name in found and found[name] is None
        ]
        try:
            if missing:
                self.server.ask("POST", "/schema?wt=json", {"add-field": missing})
        except ServerError:
            # The schema may be read-only, and a later write then reports the missing field.
            # Ask once more, so that an error is still raised if Solr is down.
            self._field("id")
        self._looked_up |= found

    def owned(self, urls: list[str]) -> set[str]:
        form = urlencode({"id": urls, "fl": f"id,{OWNER}", "wt": "json"}, doseq=True).encode()
        # Solr would take "${name}" in a URL for a macro.
        found = self.server.need("POST", "/get?expandMacros=false", form, content_type=_FORM)
        docs = found["response"]["docs"] if "response" in found else [found["doc"] or {}]
        return {doc["id"] for doc in docs if doc.get(OWNER) == self.owner}

    def add(self, docs: list[Fields]) -> dict[str, str] | str:
        """A dynamic field, such as `*_s` or `*_i`, goes by a name's ending alone, so a page's value may not fit it."""
        docs = [with_spare_names(doc, _RESERVED) for doc in docs]
        self._add_fields(_kinds(docs))
        docs = [with_spare_names(doc, set(self._known_misfits(doc))) for doc in docs]
        verdict = self._update(docs)
        if isinstance(verdict, dict):
            refused = [(doc, verdict[str(doc["id"])]) for doc in docs if doc["id"] in verdict]
            return {str(doc["id"]): left for doc, reason in refused if (left := self._add_again(doc, reason))}
        return (self._add_again(docs[0], verdict) or {}) if len(docs) == 1 else verdict

    def _add_again(self, doc: Fields, reason: str) -> str:
        """Send a rejected page without the dynamic fields that are to blame. Returns why it is still rejected, if it is."""
        dynamic = self._dynamic_fields(doc)
        if not dynamic:
            return reason
        blamed = [name for name in dynamic if re.search(rf"\b{re.escape(_stored_name(name))}\b", reason)]
        doc = with_spare_names(doc, blamed or dynamic)
        verdict = self._update([doc])
        reason = verdict if isinstance(verdict, str) else verdict.get(str(doc["id"]), "")
        return self._add_again(doc, reason) if reason and blamed else reason

    def _dynamic_fields(self, doc: Fields) -> dict[str, dict[str, Any]]:
        """The schema's entry for each field that has only a dynamic one, and is neither crawlerd's own nor a spare."""
        others = (name for name in doc if name not in FIELDS and not re.fullmatch("field_.*_text", name))
        entries = {name: self._looked_up.get(_stored_name(name)) or {} for name in others}
        return {name: entry for name, entry in entries.items() if "dynamicBase" in entry}

    def _known_misfits(self, doc: Fields) -> Iterator[str]:
        for name, entry in self._dynamic_fields(doc).items():
            values = doc[name]
            has_several = isinstance(values, list) and len(values) > 1
            # Solr takes a value for its type `random`, but then fails each query that finds the page.
            if (has_several and not entry.get("multiValued")) or entry.get("type") == "random":
                yield name

    def _update(self, docs: list[Fields]) -> dict[str, str] | str:
        self._add_fields(_kinds(docs))
        answer = self.server.ask("POST", "/update?wt=json", docs)
        if answer.status in (400, 413):  # Solr stops at the first document that it cannot take.
            return answer.reason
        if not answer.ok:
            raise self.server.refusal(answer)
        tolerated = answer.json["responseHeader"].get("errors", ())  # By a TolerantUpdateProcessor.
        return {error["id"]: error["message"] for error in tolerated}

    def delete(self, urls: list[str]) -> None:
        self.server.need("POST", "/update?wt=json", {"delete": urls})

    def delete_other_epochs(self, owner: str, epoch: str) -> None:
        query = f'+{OWNER}:"{owner}" -{EPOCH}:"{epoch}"'
        self.server.need("POST", "/update?wt=json", {"delete": {"query": query}}, timeout_s=DELETE_TIMEOUT_S)

    def publish(self) -> None:
        self.server.need("POST", "/update?wt=json", {"commit": {}})

    def census(self) -> Census:
        ours = f'{OWNER}:"{self.owner}"'
        query = {
            "q": "*:*",
            "defType": "lucene",
            "rows": 0,
            "wt": "json",
            "facet": "true",
            "facet.query": ours,
        }
        query["shards.preference"] = "replica.leader:true"  # Other replicas may lag.
        found = self.server.need("GET", f"/select?{urlencode(query)}")
        return Census(found["facet_counts"]["facet_queries"][ours], found["response"]["numFound"])


def _stored_name(name: str) -> str:
    """What Solr's default update chain makes of a field's name."""
    return re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)


def _kinds(docs: list[Fields]) -> dict[str, FieldKind]:
    return {name: _kind(name, value) for doc in docs for name, value in doc.items()}


def _kind(name: str, value: object) -> FieldKind:
    others = {int: FieldKind.INTEGER, float: FieldKind.FLOAT}
    return FIELDS.get(name) or others.get(type(value), FieldKind.TEXTS)
