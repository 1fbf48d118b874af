"""Search by meaning, with the extra `semantic`. The rest of crawlerd asks `extra.py` whether that is installed."""

import os

# ONNX Runtime's Linux builds report to their maker unless this is set before they are loaded.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
