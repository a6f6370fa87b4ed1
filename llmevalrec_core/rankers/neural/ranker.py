"""A network behind the ranker protocol, with its weights kept in the store."""

import threading
from dataclasses import dataclass, field

import numpy as np
import polars as pl
import torch

from llmevalrec_core.arrays import Flags, Floats, flat
from llmevalrec_core.chance import generator
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.errors import RankerError
from llmevalrec_core.rankers.neural import ON_WORDS
from llmevalrec_core.rankers.neural.caum import CAUM
from llmevalrec_core.rankers.neural.glove import WordVectors, read_word_vectors
from llmevalrec_core.rankers.neural.inputs import DEVICE, Inputs, tensor
from llmevalrec_core.rankers.neural.naml import NAML
from llmevalrec_core.rankers.neural.network import Network
from llmevalrec_core.rankers.neural.nrms import NRMS
from llmevalrec_core.rankers.neural.seq2seq import Seq2Seq
from llmevalrec_core.rankers.neural.text import Sentences, Words
from llmevalrec_core.rankers.neural.training import train
from llmevalrec_core.store.results import Result, stored

NETWORKS: dict[str, type[Network]] = {"nrms": NRMS, "naml": NAML, "caum": CAUM, "seq2seq": Seq2Seq}
AT_ONCE = 500
"""Articles encoded, or candidates scored, in one pass."""

_seeded = threading.Lock()
"""Torch draws first weights and dropout from one generator, which all threads share."""


@dataclass
class NeuralRanker:
    name: str
    store: str
    seed: int
    word_vectors: str | None
    _glove: WordVectors | None = field(default=None, init=False, repr=False)
    _network: Network | None = field(default=None, init=False, repr=False)

    def fit(self, slates: Slates) -> None:
        telling = slates.log.filter(pl.col("clicked").list.any() & ~pl.col("clicked").list.all())
        if telling.is_empty():
            raise RankerError("It has nothing to learn from: no training slate has both a click and a non-click.")
        if self.word_vectors and self.name in ON_WORDS:
            self._glove = read_word_vectors(self.word_vectors)
        inputs, clicked = Inputs.of(Slates(telling, slates.catalogue), self._glove), flat(telling["clicked"]).to_numpy()
        content = inputs.fingerprint(clicked), self._glove and self._glove.fingerprint
        with _seeded, torch.random.fork_rng():
            torch.manual_seed(generator("weights", self.name, self.seed).integers(2**63))
            network = self._untrained(inputs).to(DEVICE)
            kept = train_network(self.store, self.name, self.seed, content, network=network, data=(inputs, clicked))
        weights = kept.table("weights").iter_rows()
        network.load_state_dict({name: torch.tensor(values).reshape(shape) for name, shape, values in weights})
        self._network = network.eval()

    def score(self, slates: Slates) -> Floats:
        if (network := self._network) is None:
            raise RankerError("It has to be fitted before it can score.")
        inputs, scores = Inputs.of(slates, self._glove), np.empty(len(slates.articles))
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
        if self.name in ON_WORDS:
            return kind(Words(kind.word_pooling, self._glove, kind.reads_abstracts))
        return kind(Sentences(inputs.articles.vector.shape[1]))


@stored
def train_network(
    store: str, name: str, seed: int, content: object, *, network: Network, data: tuple[Inputs, Flags]
) -> Result:
    train(network, *data, generator("batches", name, seed))
    rows = [
        {"name": [key], "shape": [list(weights.shape)], "values": weights.cpu().numpy().reshape(1, -1)}
        for key, weights in network.state_dict().items()
    ]
    tables = (pl.DataFrame(row).with_columns(pl.col("values").arr.to_list()) for row in rows)
    return Result({"weights": pl.concat(tables)})
