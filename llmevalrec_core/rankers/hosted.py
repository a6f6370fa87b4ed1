"""Keeps a user's ranker in a process of its own.

There it can be stopped if it hangs, it takes nothing with it if it crashes, it starts untrained each time, and its
modules cannot clash with ours.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection, Pipe
from typing import Any

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats
from llmevalrec_core.data.catalogue import Catalogue
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.errors import LLMEvalRecError, RankerError
from llmevalrec_core.rankers import Ranker
from llmevalrec_core.rankers.guard import assembled
from llmevalrec_core.settings.rankers import RankerSpec

STARTUP = 10
"""Seconds for Python itself to start on a busy machine, on top of the ranker's own time to load."""


@contextmanager
def hosted(spec: RankerSpec) -> Iterator[Ranker]:
    ours, theirs = Pipe()
    command = [sys.executable, "-P", "-m", "llmevalrec_core.rankers.host", str(theirs.fileno())]
    # What the ranker prints goes to standard error, where it cannot spoil --json.
    process = subprocess.Popen(command, pass_fds=[theirs.fileno()], stdin=subprocess.PIPE, stdout=2, process_group=0)
    with ours, process:
        theirs.close()
        try:
            channel = _Channel(ours, spec)
            names, version = channel.ask("Loading it", spec, spec.ranker_timeout + STARTUP, "--ranker-timeout")
            methods = {name: channel.score if name == "score" else partial(channel.teach, name) for name in names}
            yield assembled(methods, version)
        finally:
            # The whole group, or the workers of a data loader would outlive it. macOS refuses if all have ended.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


@dataclass
class _Channel:
    connection: Connection
    spec: RankerSpec
    sent: Catalogue | None = None

    def score(self, slates: Slates) -> Floats:
        batches, limit = slates.log.iter_slices(self.spec.ranker_batch), (self.spec.ranker_timeout, "--ranker-timeout")
        return np.concatenate([self._call("score", log, slates.catalogue, *limit) for log in batches])

    def teach(self, method: str, slates: Slates) -> None:
        self._call(method, slates.log, slates.catalogue, self.spec.fit_timeout, "--fit-timeout")

    def ask(self, doing: str, request: object, seconds: float, option: str) -> Any:
        try:
            self.connection.send(request)
            if not self.connection.poll(seconds):
                raise RankerError(f"{doing} gave no answer in {seconds:g} s ({option}).")
            answer = self.connection.recv()
        except (EOFError, OSError) as error:
            raise RankerError(f"{doing} ended the ranker's process.") from error
        if isinstance(answer, LLMEvalRecError):
            raise answer
        return answer

    def _call(self, method: str, log: pl.DataFrame, catalogue: Catalogue, seconds: float, option: str) -> Any:
        articles = None if catalogue is self.sent else catalogue.articles
        self.sent = catalogue
        return self.ask(f"`{method}`", (method, log, articles), seconds, option)
