"""The writer for one OpenSearch index."""

import hashlib
from collections.abc import Iterator
from typing import Any

import msgspec

from crawlerd.plugins.loading import Context
from crawlerd.plugins.scoring.base import Fields
from crawlerd.search.indexing.base import IndexLost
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
from crawlerd.search.indexing.server import Answer, Server, reason_in

_MAX_ID_BYTES = 512
_TYPES = {
    FieldKind.KEYWORD: "keyword",
    FieldKind.KEYWORDS: "keyword",
    FieldKind.TEXT: "text",
    FieldKind.TEXTS: "text",
    FieldKind.DATE: "date",
    FieldKind.INTEGER: "long",
    FieldKind.FLOAT: "float",
}
_PROPERTIES = {name: {"type": _TYPES[kind]} for name, kind in FIELDS.items()}
_DYNAMIC_TEXT = {"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 256}}}
_MAX_DEPTH = 20  # The default of index.mapping.depth.limit.


class OpenSearchWriter(RemoteWriter):
    def __init__(self, context: Context) -> None:
        settings = context.settings
        example = "http://localhost:9200/INDEX"
        server = Server("index.opensearch", settings.index.opensearch, settings.fetch.ca_file, example)
        super().__init__(context, server)

    def prepare(self) -> None:
        answer = self.server.ask("GET", "/_mapping")
        if _is_missing(answer.json):
            made = self.server.ask(
                "PUT", "", {"mappings": {"date_detection": False, "properties": _PROPERTIES}}
            )
            answer = self.server.ask("GET", "/_mapping")  # Another shard may have made it first.
            if _is_missing(answer.json):
                raise self.server.refusal(made)
        indexes = list(answer.json.values())
        is_one_index = len(indexes) == 1 and isinstance(indexes[0], dict) and "mappings" in indexes[0]
        if not (answer.ok and is_one_index):
            raise self.server.wrong_url("single OpenSearch index", answer)
        present = indexes[0]["mappings"].get("properties", {})
        for name in (OWNER, EPOCH):
            field = present.get(name, _PROPERTIES[name])
            if field.get("type") not in ("keyword", "text") or field.get("index") is False:
                raise self.server.error(f"its schema does not fit: {name} must be an indexed keyword")
        if missing := {name: field for name, field in _PROPERTIES.items() if name not in present}:
            self.server.need("PUT", "/_mapping", {"properties": missing})

    def _need(self, path: str, body: Any = None, method: str = "POST", **options: Any) -> dict[str, Any]:
        answer = self.server.ask(method, path, body, **options)
        if _is_missing(answer.json):
            raise IndexLost(f"{self.server.url} has been deleted")
        if not answer.ok:
            raise self.server.refusal(answer)
        return answer.json

    def owned(self, urls: list[str]) -> set[str]:
        docs = self._need(f"/_mget?_source_includes={OWNER}", {"ids": list(map(_id, urls))})["docs"]
        if failed := next((doc for doc in docs if "error" in doc), None):
            if _is_missing(failed):
                raise IndexLost(f"{self.server.url} has been deleted")
            raise self.server.error(reason_in(failed["error"]))
        owners = {doc["_id"]: doc.get("_source", {}).get(OWNER) for doc in docs if doc["found"]}
        ours = {doc_id for doc_id, owner in owners.items() if owner == self.owner}
        # A mapping may keep the owner out of `_source`. The field is indexed all the same.
        if unknown := [doc_id for doc_id, owner in owners.items() if owner is None]:
            ours |= self._search_owned(unknown)
        return {url for url in urls if _id(url) in ours}

    def _search_owned(self, doc_ids: list[str]) -> set[str]:
        self.publish()  # Unlike `_mget`, a search sees only what has been refreshed.
        query = {"bool": {"filter": [{"ids": {"values": doc_ids}}, {"term": {OWNER: self.owner}}]}}
        found = self._search({"query": query, "size": len(doc_ids), "_source": False})
        return {hit["_id"] for hit in found["hits"]["hits"]}

    def _search(self, request: dict[str, Any]) -> dict[str, Any]:
        found = self._need("/_search", request)
        if found["timed_out"] or found["_shards"]["successful"] < found["_shards"]["total"]:
            raise self.server.error("some of its shards are unavailable")
        return found

    def add(self, docs: list[Fields]) -> dict[str, str] | str:
        docs = self._fitted(docs)
        answer = self._bulk([line for doc in docs for line in ({"index": {"_id": _id(str(doc["id"]))}}, doc)])
        if answer.status == 413:
            return "it is larger than the server allows (HTTP 413)"
        errors = zip(docs, self._item_errors(answer), strict=True)
        return {str(doc["id"]): error for doc, error in errors if error}

    def _fitted(self, docs: list[Fields]) -> list[Fields]:
        """Give spare names to the fields that the mapping has no place for.

        OpenSearch reads a dot as a step into an object, so `a.b` and `a.b.c` cannot both have values. The name that
        the index has already wins, or else the shorter. Names that start with `_` may be OpenSearch's own.
        """
        names = {name for doc in docs for name in doc} - FIELDS.keys()
        if not names:
            return docs
        (index,) = self._need("/_mapping", method="GET").values()
        mappings = index["mappings"]
        present = set(_leaves(mappings))
        taken = set(present)
        for name in sorted(names - present):
            if _has_place(name, taken):
                taken.add(name)
        docs = [with_spare_names(doc, names - taken) for doc in docs]
        # Unless the index has rules of its own, do not let one page's text make a field a date for all others.
        if not mappings.keys() & {"date_detection", "dynamic", "dynamic_templates"}:
            texts = {name for doc in docs for name, value in doc.items() if isinstance(value, str | list)}
            if new := texts - present:
                self.server.ask("PUT", "/_mapping", {"properties": dict.fromkeys(new, _DYNAMIC_TEXT)})
        return docs

    def delete(self, urls: list[str]) -> None:
        answer = self._bulk([{"delete": {"_id": _id(url)}} for url in urls])
        if error := next(filter(None, self._item_errors(answer)), None):
            raise self.server.error(error)

    def _bulk(self, lines: list[Any]) -> Answer:
        body = msgspec.json.Encoder().encode_lines(lines)
        return self.server.ask("POST", "/_bulk", body, "application/x-ndjson")

    def _item_errors(self, answer: Answer) -> list[str]:
        """Only a 400 is the document's fault. A full queue or a blocked index is a reason to try again."""
        if not answer.ok:
            raise self.server.refusal(answer)
        items = [result for item in answer.json["items"] for result in item.values()]
        if failed := next((item for item in items if "error" in item and item["status"] != 400), None):
            raise self.server.refusal(Answer(failed["status"], failed))
        return [reason_in(item.get("error")) for item in items]

    def delete_other_epochs(self, owner: str, epoch: str) -> None:
        stale = {"bool": {"filter": {"term": {OWNER: owner}}, "must_not": {"term": {EPOCH: epoch}}}}
        done = self._need("/_delete_by_query?conflicts=proceed", {"query": stale}, timeout_s=DELETE_TIMEOUT_S)
        if done["failures"] or done["timed_out"]:
            raise self.server.error("it could not delete all stale documents")

    def publish(self) -> None:
        self._need("/_refresh")  # A bulk request is durable once it is answered.

    def census(self) -> Census:
        ours = {"ours": {"filter": {"term": {OWNER: self.owner}}}}
        found = self._search({"size": 0, "track_total_hits": True, "aggs": ours})
        return Census(found["aggregations"]["ours"]["doc_count"], found["hits"]["total"]["value"])


def _leaves(mapping: dict[str, Any], prefix: str = "") -> Iterator[str]:
    """The dotted names of the fields that hold values."""
    for name, field in mapping.get("properties", {}).items():
        if field.get("type", "object") in ("object", "nested", "flat_object"):
            yield from _leaves(field, f"{prefix}{name}.")
        else:
            yield prefix + name


def _has_place(name: str, taken: set[str]) -> bool:
    parts = name.split(".")
    if name.startswith("_") or len(parts) > _MAX_DEPTH or not all(map(str.strip, parts)):
        return False
    return not any(name.startswith(f"{other}.") or other.startswith(f"{name}.") for other in taken)


def _is_missing(answer: dict[str, Any]) -> bool:
    error = answer.get("error")
    return isinstance(error, dict) and error.get("type") == "index_not_found_exception"


def _id(url: str) -> str:
    data = url.encode()
    return url if len(data) <= _MAX_ID_BYTES else f"sha256:{hashlib.sha256(data).hexdigest()}"
