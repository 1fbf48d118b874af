"""Search by meaning, with the extra `semantic`. Only `extra.py` and `model_files.py` can be imported without it."""

import os

# ONNX Runtime's Linux builds report to their maker unless this is set before they are loaded.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
