"""Trained reference rankers. They need PyTorch, which is imported only when one of them is asked for."""

import shlex
import sys
from importlib.util import find_spec

from llmevalrec_core.errors import InputError
from llmevalrec_core.rankers import Fittable

ON_WORDS = ("nrms", "naml", "caum")
"""These read word embeddings. The others read the sentence embeddings of a frozen language model."""
NAMES = (*ON_WORDS, "nrms-plm", "naml-plm", "caum-plm", "seq2seq")


def check_installed(name: str) -> None:
    if not find_spec("torch"):
        raise InputError(f"{name} needs PyTorch. Run: uv pip install --python {shlex.quote(sys.executable)} torch")


def trained_ranker(name: str, store: str, seed: int, word_vectors: str | None) -> Fittable:
    """One of NAMES, yet to be fitted. Without the file `word_vectors`, word embeddings are learnt."""
    check_installed(name)
    from llmevalrec_core.rankers.neural.ranker import NeuralRanker

    return NeuralRanker(name, store, seed, word_vectors)
