"""A sentence-embedding model, run by ONNX Runtime."""

import hashlib
import json
import re
import threading
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from crawlerd.model.errors import UsageError, describe
from crawlerd.model.records import Parse
from crawlerd.search.semantic import model_files
from crawlerd.search.semantic.passages import Passage, passages_of

Vector = NDArray[np.float32]  # Of length 1.
_MAX_TOKENS = 256  # A longer passage costs more for each word, and blurs its subjects.
_UNRELATED = (
    "The train leaves at noon.",
    "Prices rose sharply last year.",
    "She painted the fence green.",
    "Whales migrate across oceans.",
    "Install the package first.",
    "The king signed a treaty.",
)
Pooling = Callable[
    [NDArray[np.float32]], NDArray[np.float32]
]  # Makes one vector of those of a text's tokens.
_POOLINGS: dict[str, Pooling] = {
    "cls": lambda tokens: tokens[0],
    "lasttoken": lambda tokens: tokens[-1],
    "max": lambda tokens: tokens.max(axis=0),
    "mean": lambda tokens: tokens.mean(axis=0),
    "mean_sqrt_len": lambda tokens: tokens.mean(axis=0),  # It differs from the mean only in length.
}
_loading = threading.Lock()


class Model:
    """Owns a tokenizer and an inference session. Any thread may call it."""

    def __init__(self, folder: Path, threads: int = 1) -> None:
        self.folder = folder
        self.fingerprint = _fingerprint(folder)  # Vectors compare only with those of the same fingerprint.
        length = _options(folder / model_files.LENGTH_FILE).get("max_seq_length") or _MAX_TOKENS
        self._max_tokens = min(length, _MAX_TOKENS)
        prompts = _options(folder / model_files.PROMPTS_FILE).get("prompts") or {}
        self._query_prompt = prompts.get("query", "")
        self._passage_prompt = prompts.get("document") or prompts.get("passage", "")
        self._pool = _pooling(_options(folder / model_files.POOLING_FILE))
        self._tokenizer = Tokenizer.from_file(str(folder / model_files.TOKENIZER_FILE)).compile()
        self._unknown_ids = {self._tokenizer.token_to_id(token) for token in ("[UNK]", "<unk>")}

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        network = str(model_files.network_file(folder))
        self._session = onnxruntime.InferenceSession(network, options, providers=["CPUExecutionProvider"])
        self._input_names = [each.name for each in self._session.get_inputs()]
        self.unrelated_cosine = self._measure_unrelated_cosine()

    def passages(self, parse: Parse) -> Iterator[Passage]:
        overhead = len(self._token_ids(self._passage_prompt))
        return passages_of(parse, self.count_tokens, self._max_tokens - overhead)

    def count_tokens(self, text: str) -> int:
        encoding = self._tokenizer.encode(text, add_special_tokens=False, padding=None, truncation=None)
        return len(encoding.ids)

    def has_unknown_token(self, text: str) -> bool:
        return not self._unknown_ids.isdisjoint(self._token_ids(text))

    def embed_query(self, text: str) -> Vector:
        return self._embed(self._query_prompt + text)

    def embed_passage(self, text: str) -> Vector:
        return self._embed(self._passage_prompt + text)

    def _measure_unrelated_cosine(self) -> float:
        """Models differ in this, from 0 to about 0.8."""
        queries = np.array([self.embed_query(text) for text in _UNRELATED[:3]])
        passages = np.array([self.embed_passage(text) for text in _UNRELATED[3:]])
        return float((queries @ passages.T).mean())

    def _token_ids(self, text: str) -> list[int]:
        limit = Truncation(max_length=self._max_tokens)
        return list(self._tokenizer.encode(text, padding=None, truncation=limit).ids)

    def _embed(self, text: str) -> Vector:
        """One text at a time: in a quantized network, the other texts of a batch would change the result."""
        ids = np.array([self._token_ids(text)], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        output = self._session.run(None, {name: inputs[name] for name in self._input_names})[0][0]
        if output.ndim == 2:  # The network gives a vector for each token.
            output = self._pool(output)
        vector: Vector = (output / np.linalg.norm(output)).astype(np.float32)
        return vector


def load_model(name: str) -> Model:
    """The model that `search.model` names. A process keeps the last one, for as long as its files stay the same."""
    with _loading:
        folder = model_files.find_model(name)
        try:
            return _load(folder, tuple(file.stat().st_mtime_ns for file in _files(folder)))
        except Exception as error:  # ONNX Runtime's errors have no common base.
            raise UsageError(
                f"search.model: the model in {folder} cannot be used: {describe(error)}"
            ) from error


@lru_cache(maxsize=1)
def _load(folder: Path, modified_at: tuple[int, ...]) -> Model:
    return Model(folder)


def _files(folder: Path) -> list[Path]:
    files = [model_files.network_file(folder), *(folder / name for name in model_files.DESCRIBING_FILES)]
    return [file for file in files if file and file.is_file()]


def _fingerprint(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in _files(folder):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


def _pooling(options: dict[str, Any]) -> Pooling:
    """The file has `"pooling_mode": "cls"`, or in its older form a flag such as `"pooling_mode_cls_token": true`."""
    flags = [name for name, is_set in options.items() if is_set and name.startswith("pooling_mode_")]
    modes = options.get("pooling_mode") or flags or "mean"
    mode = "+".join(modes) if isinstance(modes, list) else str(modes)
    mode = re.sub("pooling_mode_|_tokens?", "", mode)
    if mode not in _POOLINGS:
        raise UsageError(f"its pooling mode is {mode}, and not one of {', '.join(_POOLINGS)}")
    return _POOLINGS[mode]


def _options(path: Path) -> dict[str, Any]:
    """One of the optional files in which sentence-transformers describes a model."""
    return dict(json.loads(path.read_bytes())) if path.is_file() else {}
