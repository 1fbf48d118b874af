"""Whether semantic search is on, and whether it can run here."""

from contextlib import closing, suppress
from importlib.util import find_spec
from pathlib import Path

from crawlerd.model.errors import UsageError
from crawlerd.plugins.loading import SEMANTIC_WRITER, Context, Kind, enabled
from crawlerd.search.indexing.base import IndexWriter
from crawlerd.settings.schema import Settings
from crawlerd.util.installation import install_command

_MODULES = ("apsw", "huggingface_hub", "numpy", "onnxruntime", "sqlite_vec", "tokenizers")


def is_semantic(settings: Settings) -> bool:
    return SEMANTIC_WRITER in enabled(Kind.INDEX_WRITER, settings)


def semantic_is_installed() -> bool:
    return all(find_spec(name) for name in _MODULES)


def require_extra() -> None:
    if not semantic_is_installed():
        raise UsageError(f"search.semantic needs the extra `semantic`: {install_command('semantic')}")


def stored_backlog(settings: Settings, folder: Path) -> int:
    """How many pages wait to be embedded, for `status` with no daemon running."""
    if not (is_semantic(settings) and semantic_is_installed()):
        return 0
    from crawlerd.search.semantic.vectors import DAMAGE_ERRORS, VectorStore

    if VectorStore.exists(folder):
        with suppress(*DAMAGE_ERRORS), closing(VectorStore(folder)) as store:  # `verify` reports damage.
            return store.count_waiting()
    return 0


def make_writer(context: Context) -> IndexWriter:
    """The plugin's entry point. A missing extra or model stops a start or a reload here, before it begins."""
    require_extra()
    from crawlerd.search.semantic.writer import SemanticWriter

    return SemanticWriter(context)
