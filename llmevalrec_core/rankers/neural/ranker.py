"""A network behind the ranker protocol, with its weights kept in the store."""

import threading
from dataclasses import dataclass, field

import numpy as np
import polars as pl
import torch

from llmevalrec_core.arrays import Flags, Floats, flat
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.data.tables import HAS_BOTH_LABELS
from llmevalrec_core.errors import RankerError
from llmevalrec_core.randomness import generator
from llmevalrec_core.rankers.neural import ON_WORDS
from llmevalrec_core.rankers.neural.inputs import DEVICE, Inputs, tensor
from llmevalrec_core.rankers.neural.models import CAUM, NAML, NRMS, Network, Seq2Seq
from llmevalrec_core.rankers.neural.text import Sentences, Words
from llmevalrec_core.rankers.neural.training import train
from llmevalrec_core.rankers.neural.vocabulary import WordVectors, learn_word_vectors, read_word_vectors, words_of
from llmevalrec_core.store.results import CacheEntry

NETWORKS: dict[str, type[Network]] = {"nrms": NRMS, "naml": NAML, "caum": CAUM, "seq2seq": Seq2Seq}
AT_ONCE = 500
"""Articles encoded, or candidates scored, in one pass."""
MIN_KNOWN = 0.2
"""A file that knows a smaller share of the titles' words is for another language."""

_seeded = threading.Lock()
"""Torch draws first weights and dropout from one generator, which all threads share."""


@dataclass
class NeuralRanker:
    name: str
    store: str
    seed: int
    word_vectors: str | None
    _words: WordVectors | None = field(default=None, init=False, repr=False)
    _network: Network | None = field(default=None, init=False, repr=False)

    def fit(self, slates: Slates) -> None:
        telling = slates.log.filter(HAS_BOTH_LABELS)
        if telling.is_empty():
            raise RankerError("It has nothing to learn from: no training slate has both a click and a non-click.")
        slates = Slates(telling, slates.catalogue)
        if self.name in ON_WORDS:
            self._words = _from_file(self.word_vectors, slates) if self.word_vectors else learn_word_vectors(slates)
        inputs, clicked = Inputs.of(slates, self._words), flat(telling["clicked"]).to_numpy()
        content = inputs.fingerprint(clicked), self._words and self._words.fingerprint
        with _seeded, torch.random.fork_rng():
            torch.manual_seed(generator("weights", self.name, self.seed).integers(2**63))
            network = self._untrained(inputs).to(DEVICE)
            entry = CacheEntry.of(self.store, train_network, self.name, self.seed, content)
            found = entry.find()
            kept = found[0] if found else entry.keep(train_network(network, inputs, clicked, self.name, self.seed))
        weights = kept.load().iter_rows()
        network.load_state_dict({name: torch.tensor(values).reshape(shape) for name, shape, values in weights})
        self._network = network.eval()

    def score(self, slates: Slates) -> Floats:
        if (network := self._network) is None:
            raise RankerError("It has to be fitted before it can score.")
        inputs, scores = Inputs.of(slates, self._words), np.empty(len(slates.articles))
        with torch.inference_mode():
            blocks = torch.arange(len(inputs.articles.vector)).split(AT_ONCE)
            vectors = torch.cat([network.encode(inputs.articles.at(rows)) for rows in blocks])
            for alike in slates.groups.by_size():
                for items in np.array_split(alike, min(len(alike), 1 + alike.size // AT_ONCE)):
                    history = inputs.history_of(slates.groups.owner[items[:, 0]])
                    scores[items] = network(vectors, tensor(history), tensor(inputs.candidates[items])).cpu().numpy()
        return scores

    def _untrained(self, inputs: Inputs) -> Network:
        kind = NETWORKS[self.name.removesuffix("-plm")]
        if self._words:
            return kind(Words(kind.word_pooling, self._words, kind.reads_abstracts))
        return kind(Sentences(inputs.articles.vector.shape[1]))


def _from_file(path: str, slates: Slates) -> WordVectors:
    vectors, titles = read_word_vectors(path), slates.catalogue.articles["title"][np.unique(slates.articles)]
    known = flat(words_of(titles)).is_in(vectors.words.implode())
    if known.sum() <= MIN_KNOWN * len(known):
        raise RankerError(f"{path} knows {known.sum():,} of the titles' {len(known):,} words. Is it in their language?")
    return vectors


def train_network(network: Network, inputs: Inputs, clicked: Flags, name: str, seed: int) -> pl.DataFrame:
    """Its weights."""
    train(network, inputs, clicked, generator("batches", name, seed))
    rows = [
        {"name": [key], "shape": [list(weights.shape)], "values": weights.cpu().numpy().reshape(1, -1)}
        for key, weights in network.state_dict().items()
    ]
    tables = (pl.DataFrame(row).with_columns(pl.col("values").arr.to_list()) for row in rows)
    return pl.concat(tables)
