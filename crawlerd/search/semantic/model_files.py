"""Where a model's files are: in a folder of the user's, or in the cache of Hugging Face's client."""

import logging
from pathlib import Path

from crawlerd.model.errors import UsageError, describe

log = logging.getLogger(__name__)
TOKENIZER_FILE = "tokenizer.json"
POOLING_FILE = "1_Pooling/config.json"
PROMPTS_FILE = "config_sentence_transformers.json"
LENGTH_FILE = "sentence_bert_config.json"
DESCRIBING_FILES = (TOKENIZER_FILE, POOLING_FILE, PROMPTS_FILE, LENGTH_FILE)
# In order of preference. A quantized network is several times smaller, and faster on a CPU.
_NETWORK_FILES = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_NEEDED = f"{TOKENIZER_FILE} and one of {', '.join(_NETWORK_FILES)}"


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
        cause = describe(error).splitlines()[0]
        raise UsageError(
            f"search.model: {name} is no folder, and cannot be fetched from Hugging Face ({cause}); "
            f"correct the name, or install the model in a folder and name that. It needs {_NEEDED}"
        ) from error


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
    from huggingface_hub import hf_hub_download, list_repo_files

    offered = list_repo_files(name)
    network = next((file for file in _NETWORK_FILES if file in offered), None)
    if network is None or TOKENIZER_FILE not in offered:
        raise UsageError(f"search.model: {name} has no ONNX export; choose a model with {_NEEDED}")
    log.info("fetching the model %s from Hugging Face", name)
    paths = {file: hf_hub_download(name, file) for file in DESCRIBING_FILES if file in offered}
    hf_hub_download(name, network)  # This comes last, so that an interrupted fetch does not look whole.
    return Path(paths[TOKENIZER_FILE]).parent
