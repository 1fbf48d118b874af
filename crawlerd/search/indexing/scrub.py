"""Taking deleted documents out of the embedded index's files, without indexing the others again.

tantivy only marks a deleted document, and drops it when it merges that segment. Its Python binding cannot ask for a
merge, but a writer merges by itself once eight segments are small. So the segments with deletions are linked into a
draft index, whose `meta.json` lists each as having a single document, and empty segments make up the eight. A merge
goes by a segment's own files, so it keeps every live document. Its result then replaces those segments.

The index itself changes in one step, when its `meta.json` is replaced. Nothing else may be writing to it.
"""

import json
import os
import shutil
from pathlib import Path
from typing import Any

from tantivy import Document

from crawlerd.model.errors import DamageError
from crawlerd.search.query.schema import open_for_writing
from crawlerd.store.directory import make_private_folder, sync_directory, write_atomically

DRAFT = "scrubbing"  # The draft's folder, within the index's own.
_SEGMENTS_IN_MERGE = 8
_FILLER = "\0filler"
_HEAP_BYTES = 15_000_000
_META = "meta.json"
_MANAGED = ".managed.json"  # tantivy deletes only the unused files that are listed here.

Segment = dict[str, Any]  # As `meta.json` describes one.


def drop_deleted(index: Path) -> None:
    """The replaced files stay until a writer collects its garbage."""
    meta = _read(index / _META)
    clean = [segment for segment in meta["segments"] if not segment["deletes"]]
    dirty = [segment for segment in meta["segments"] if segment["deletes"]]
    if not dirty:
        return
    draft = index / DRAFT
    make_private_folder(draft)
    try:
        _link(_files_of(dirty, index), draft)
        (draft / _META).write_text(json.dumps(meta | {"segments": [_as_small(each) for each in dirty]}))
        _merge(draft, fillers=max(1, _SEGMENTS_IN_MERGE - len(dirty)))
        merged = _read(draft / _META)
        _check(dirty, merged["segments"])
        files = _files_of(merged["segments"], draft)
        managed = [*_read(index / _MANAGED), *(file.name for file in files)]
        write_atomically(index / _MANAGED, json.dumps(managed).encode())
        _link(files, index)
        sync_directory(index)
        write_atomically(
            index / _META, json.dumps(merged | {"segments": clean + merged["segments"]}).encode()
        )
    finally:
        shutil.rmtree(draft)


def _read(file: Path) -> Any:
    return json.loads(file.read_bytes())


def _files_of(segments: list[Segment], folder: Path) -> list[Path]:
    stems = [segment["segment_id"].replace("-", "") for segment in segments]
    return [file for stem in stems for file in folder.glob(f"{stem}.*")]


def _link(files: list[Path], folder: Path) -> None:
    for file in files:
        os.link(file, folder / file.name)


def _as_small(segment: Segment) -> Segment:
    return segment | {"deletes": segment["deletes"] | {"num_deleted_docs": segment["max_doc"] - 1}}


def _merge(draft: Path, fillers: int) -> None:
    index = open_for_writing(draft)
    writer = index.writer(_HEAP_BYTES, num_threads=1)
    for _ in range(fillers):
        writer.add_document(Document(id=_FILLER))
        writer.commit()
    writer.wait_merging_threads()
    writer = index.writer(_HEAP_BYTES, num_threads=1)
    writer.delete_documents_by_term("id", _FILLER)
    writer.commit()
    writer.wait_merging_threads()


def _check(before: list[Segment], after: list[Segment]) -> None:
    """tantivy does not report a merge that has failed."""
    names = {segment["segment_id"] for segment in before}
    if any(segment["segment_id"] in names for segment in after) or _live(after) != _live(before):
        raise DamageError("its segments could not be merged")


def _live(segments: list[Segment]) -> int:
    deleted = sum(segment["deletes"]["num_deleted_docs"] for segment in segments if segment["deletes"])
    return int(sum(segment["max_doc"] for segment in segments) - deleted)
