from contextlib import ExitStack, closing

import pytest

from llmevalrec_core.llm.model import Claude
from llmevalrec_core.settings.llm import LLMSettings
from tests.support.echo import double


@pytest.fixture
def model(tmp_path, claude, monkeypatch):
    """Makes the model of a new run, on the test's one store."""

    def make(expected=0, say=print, **settings):
        run = runs.enter_context(closing(Claude(str(tmp_path), LLMSettings(**settings), say=say)))
        run.failures.expected = expected
        return run.model()

    claude.respond = double
    monkeypatch.setattr("llmevalrec_core.llm.client.FIRST_PAUSE", 0.0005)
    with ExitStack() as runs:
        yield make
