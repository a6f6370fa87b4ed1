import json
import os
import zlib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

SUMMARIES = Path(__file__).with_name("summaries")


def _embed(texts, batch_size):
    """A sum of word vectors. The real model's last digits depend on the processor, and could turn a sampled click."""
    for text in texts:
        yield sum(np.random.default_rng(zlib.crc32(word.encode())).normal(size=16) for word in ["", *text.split()])


@pytest.fixture(autouse=True)
def _same_embeddings_everywhere(monkeypatch):
    monkeypatch.setattr("llmevalrec_core.text.embeddings._load", lambda _: SimpleNamespace(embed=_embed))


def _leaves(value, path=""):
    if isinstance(value, dict | list) and value:
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(inner, f"{path}/{key}")
    else:
        yield path, json.dumps(value) if isinstance(value, dict | list) else value


@pytest.fixture
def golden():
    """Compares a summary with the one on file. LLMEVALREC_UPDATE_GOLDEN=1 writes it there instead."""

    def check(name, summary):
        path = SUMMARIES / f"{name}.json"
        if os.environ.get("LLMEVALREC_UPDATE_GOLDEN"):
            rounded = json.loads(json.dumps(summary), parse_float=lambda text: round(float(text), 6))
            path.write_text(json.dumps(rounded, indent=0) + "\n")
        assert dict(_leaves(summary)) == {
            place: pytest.approx(value, rel=1e-4, abs=1e-5) if isinstance(value, float) else value
            for place, value in _leaves(json.loads(path.read_text()))
        }

    return check
