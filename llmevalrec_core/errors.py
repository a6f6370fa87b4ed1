"""The failures that a user can act on. Each is shown as one line, with no traceback."""

from typing import Any


class LLMEvalRecError(Exception):
    """A run cannot go on."""


class InputError(LLMEvalRecError):
    """A file or setting is wrong. The command line exits with status 2."""


class ModelError(LLMEvalRecError):
    """A model cannot be reached, costs more than allowed, or fails too often."""


class StoreError(LLMEvalRecError):
    """The store cannot be read or written."""


class StoreOutage(StoreError):
    """The store is out of reach, or a transfer broke off. It may be back in a moment."""


class RankerError(LLMEvalRecError):
    """One ranker gave no usable scores. The others' results stand."""


class IncompleteRun(LLMEvalRecError):
    """Part of a run failed. What did not is in `summary`, and has been written."""

    def __init__(self, message: str, summary: Any) -> None:
        super().__init__(message, summary)
        self.summary = summary

    def __str__(self) -> str:
        return str(self.args[0])
