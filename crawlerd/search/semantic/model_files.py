"""Where a model's files are: in a folder of the user's, or in the cache of Hugging Face's client."""

import logging
from collections.abc import Callable
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import TypeVar

from crawlerd.model.errors import Refused, UsageError, describe

log = logging.getLogger(__name__)
TOKENIZER_FILE = "tokenizer.json"
POOLING_FILE = "1_Pooling/config.json"
PROMPTS_FILE = "config_sentence_transformers.json"
LENGTH_FILE = "sentence_bert_config.json"
DESCRIBING_FILES = (TOKENIZER_FILE, POOLING_FILE, PROMPTS_FILE, LENGTH_FILE)
# In order of preference. A quantized network is several times smaller, and faster on a CPU.
_NETWORK_FILES = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_NEEDED = f"{TOKENIZER_FILE} and one of {', '.join(_NETWORK_FILES)}"
_MAX_LISTING_S = 30
_MAX_DOWNLOAD_S = 1800
T = TypeVar("T")


def find_model(name: str) -> Path:
    """The model's folder. A model that has been fetched once is found without any request."""
    if Path(name).is_absolute() or Path(name).is_dir():
        folder = Path(name)
        if network_file(folder) is None:
            raise UsageError(f"search.model: {name} must be a folder with {_NEEDED}")
        return folder
    try:
        return cached_model(name) or _fetch(name)
    except UsageError:
        raise
    except Exception as error:  # The client passes on the errors of its HTTP library too.
        is_misnamed = _blames_the_name(error)
        advice = "correct the name" if is_misnamed else "try again later"
        raise (UsageError if is_misnamed else Refused)(
            f"search.model: {name} is no folder, and cannot be fetched from Hugging Face ({describe(error)}); "
            f"{advice}, or install the model in a folder and name that. It needs {_NEEDED}"
        ) from error


def _blames_the_name(error: Exception) -> bool:
    """Any other error is the network's, the server's or the disk's."""
    from huggingface_hub.errors import HfHubHTTPError, HFValidationError

    if isinstance(error, HfHubHTTPError):
        return error.response.status_code in (401, 403, 404)
    return isinstance(error, HFValidationError)


def network_file(folder: Path) -> Path | None:
    """The ONNX file to use, or None if the folder does not hold a whole model."""
    if not (folder / TOKENIZER_FILE).is_file():
        return None
    return next((folder / name for name in _NETWORK_FILES if (folder / name).is_file()), None)


def cached_model(name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    tokenizer = try_to_load_from_cache(name, TOKENIZER_FILE)
    if isinstance(tokenizer, str) and network_file(Path(tokenizer).parent):
        return Path(tokenizer).parent
    return None


def _fetch(name: str) -> Path:
    from huggingface_hub import constants, hf_hub_download, list_repo_files

    offered = _within(min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_LISTING_S), list_repo_files, name)
    network = next((file for file in _NETWORK_FILES if file in offered), None)
    if network is None or TOKENIZER_FILE not in offered:
        raise UsageError(f"search.model: {name} has no ONNX export; choose a model with {_NEEDED}")
    log.info("fetching the model %s from Hugging Face", name)
    # The network comes last, so that an interrupted fetch does not look whole.
    files = [file for file in (*DESCRIBING_FILES, network) if file in offered]
    paths = _within(_MAX_DOWNLOAD_S, lambda: {file: str(hf_hub_download(name, file)) for file in files})
    return Path(paths[TOKENIZER_FILE]).parent


def _within(limit_s: float, function: Callable[..., T], *arguments: object) -> T:
    """The client waits for a listing for ever, and for a file as long as bytes trickle in. So a daemon thread calls it."""
    with ThreadPool(1) as pool:
        call = pool.apply_async(function, arguments)
        call.wait(limit_s)
        if not call.ready():
            raise TimeoutError(f"it took over {limit_s:g} s")
        return call.get()
