import pytest

from llmevalrec_core.rankers import neural


@pytest.fixture
def torch():
    """On one thread: the networks are small here, and the tests share the cores."""
    torch = pytest.importorskip("torch", reason="the neural extra is not installed")
    torch.set_num_threads(1)
    return torch


@pytest.fixture
def untrained(torch, tmp_path):
    def make(name, seed=0, word_vectors=None):
        return neural.trained_ranker(name, str(tmp_path / "store"), seed, word_vectors)

    return make


@pytest.fixture
def trainings(torch, monkeypatch):
    """Cuts training short, and lists the slates that each training was given."""
    from llmevalrec_core.rankers.neural import ranker, training

    given = []

    def train(network, inputs, *rest):
        given.append(len(inputs.slates))
        training.train(network, inputs, *rest)

    monkeypatch.setattr(ranker, "train", train)
    monkeypatch.setattr(training, "MIN_STEPS", 3)
    monkeypatch.setattr(training, "MAX_STEPS", 3)
    return given
