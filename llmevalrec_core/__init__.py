"""All of LLMEvalRec's logic. Nothing here imports Prefect."""

import os

# These libraries report usage unless told otherwise before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("DO_NOT_TRACK", "1")
