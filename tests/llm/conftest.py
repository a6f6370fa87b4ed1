import pytest

from llmevalrec_core.llm.door import Door
from llmevalrec_core.settings.llm import LLMSettings
from tests.support.echo import double


@pytest.fixture
def door(tmp_path, claude, monkeypatch):
    """Makes the door of a new run, on the test's one store."""
    claude.respond = double
    monkeypatch.setattr("llmevalrec_core.llm.client.FIRST_PAUSE", 0.0005)
    return lambda **settings: Door(str(tmp_path), LLMSettings(**settings))
