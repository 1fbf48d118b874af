"""The writer for one Solr core or collection."""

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


class SolrWriter(RemoteWriter):
    def __init__(self, context: Context) -> None:
        settings = context.settings
        example = "http://localhost:8983/solr/CORE"
        super().__init__(context, Server("index.solr", settings.index.solr, settings.fetch.ca_file, example))
        self._looked_up: set[str] = set()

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
        self._looked_up = set()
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
        missing = [
            {"name": name, "type": _TYPES[kind][0], "multiValued": _TYPES[kind][1]}
            | {"indexed": True, "stored": True}
            for name, kind in kinds.items()
            if name not in self._looked_up and self._field(name) is None
        ]
        try:
            if missing:
                self.server.ask("POST", "/schema?wt=json", {"add-field": missing})
        except ServerError:
            # The schema may be read-only, and a later write then reports the missing field.
            # Ask once more, so that an error is still raised if Solr is down.
            self._field("id")
        self._looked_up |= kinds.keys()

    def owned(self, urls: list[str]) -> set[str]:
        form = urlencode({"id": urls, "fl": f"id,{OWNER}", "wt": "json"}, doseq=True).encode()
        # Solr would take "${name}" in a URL for a macro.
        found = self.server.need("POST", "/get?expandMacros=false", form, content_type=_FORM)
        docs = found["response"]["docs"] if "response" in found else [found["doc"] or {}]
        return {doc["id"] for doc in docs if doc.get(OWNER) == self.owner}

    def add(self, docs: list[Fields]) -> dict[str, str] | str:
        self._add_fields({name: _kind(name, value) for doc in docs for name, value in doc.items()})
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


def _kind(name: str, value: object) -> FieldKind:
    others = {int: FieldKind.INTEGER, float: FieldKind.FLOAT}
    return FIELDS.get(name) or others.get(type(value), FieldKind.TEXTS)
