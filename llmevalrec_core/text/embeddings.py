"""Sentence embeddings on ONNX, cached per text."""

import json
import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats
from llmevalrec_core.errors import ModelError
from llmevalrec_core.randomness import keys
from llmevalrec_core.store import Store
from llmevalrec_core.store.results import digest
from llmevalrec_core.store.segments import Segments

if TYPE_CHECKING:
    from fastembed import TextEmbedding

SEGMENT = 5000
"""Texts in a cache segment, and so the most that an interrupted run embeds again."""
CHUNK = 64
"""Texts that a thread takes at a time."""
BATCH = 8
INT8 = ":int8"
"""After a Hugging Face name, it chooses the model's quantized file, which is up to three times as fast."""

_loading = threading.Lock()


def embed(texts: pl.Series, model: str, store: Store, stop: threading.Event | None = None) -> Floats:
    """A unit vector per text, and zeros for an empty one. Another thread can cancel it by setting `stop`."""
    segments = Segments(store, f"embeddings/{digest(model)}")
    wanted = pl.DataFrame({"key": keys(texts), "text": texts})
    parts = segments.find(wanted["key"].unique())
    missing = wanted.join(pl.concat(parts), on="key", how="anti") if parts else wanted
    # Texts of like length share a batch, so that little of it is padding.
    for rows in missing.unique("key").sort(pl.col("text").str.len_chars(), "key").iter_slices(SEGMENT):
        parts.append(rows.select("key", vector=pl.Series(_encode(rows["text"].to_list(), model, stop))))
        segments.add(parts[-1])
    vectors: Floats = wanted.join(pl.concat(parts), on="key", maintain_order="left")["vector"].to_numpy()
    return np.where((texts != "").to_numpy()[:, None], vectors, 0).astype(np.float32)


def _encode(texts: Sequence[str], model: str, stop: threading.Event | None) -> Floats:
    with _loading:
        encoder = _load(model)

    # An int8 model scales its numbers by the largest in the batch, so a text's neighbours would move its vector.
    batch_size = 1 if model.endswith(INT8) else BATCH

    def chunk(first: int) -> list[Any]:
        if stop and stop.is_set():
            raise CancelledError("The run has ended.")
        return [*encoder.embed(texts[first : first + CHUNK], batch_size)]

    # A batch on each core beats all cores on one batch, whose threads spin while they wait for each other.
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        vectors = np.vstack([*pool.map(chunk, range(0, len(texts), CHUNK))], dtype=np.float32)
    # Half precision halves the cache and moves a cosine by under 0.001.
    unit: Floats = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float16)
    return unit


@cache
def _load(model: str) -> TextEmbedding:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    try:
        if model.lower() not in {known["model"].lower() for known in TextEmbedding.list_supported_models()}:
            name = model.removesuffix(INT8)
            file = "onnx/model.onnx" if name == model else "onnx/model_quantized.onnx"
            config = try_to_load_from_cache(name, "config.json") or hf_hub_download(name, "config.json")
            width = json.loads(Path(config).read_bytes())["hidden_size"]
            TextEmbedding.add_custom_model(model, PoolingType.MEAN, True, ModelSource(hf=name), width, file)
        return TextEmbedding(model, cache_dir=constants.HF_HUB_CACHE, threads=1)
    except Exception as error:  # The hub, fastembed and onnxruntime share no error type.
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(f"Cannot load the embedding model {model!r}: {cause}") from error
