"""The process that `hosted` starts: it loads one ranker, and answers calls on it."""

import os
import signal
import sys
import threading
from multiprocessing.connection import Connection

from llmevalrec_core.adapters.objects import find_object, their_imports
from llmevalrec_core.data.catalogue import Catalogue
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.errors import LLMEvalRecError
from llmevalrec_core.rankers import Ranker, version_declared_by
from llmevalrec_core.rankers.guard import METHODS, blamed, guarded
from llmevalrec_core.settings.rankers import RankerSpec


def answer_calls(connection: Connection) -> None:
    try:
        ranker = _load(connection.recv())
        connection.send(([name for name in METHODS if hasattr(ranker, name)], version_declared_by(ranker)))
        while True:
            method, log, articles = connection.recv()
            if articles is not None:
                catalogue = Catalogue(articles)
            connection.send(getattr(ranker, method)(Slates(log, catalogue)))
    except LLMEvalRecError as error:
        connection.send(error)


def _load(spec: RankerSpec) -> Ranker:
    with blamed("Loading it"):
        if spec.kind == "python":
            return guarded(find_object(spec.source))
        from llmevalrec_core.rankers.remote import RemoteRanker  # slow to import

        return guarded(RemoteRanker(spec))


def _end_with_parent() -> None:
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    # A program that the ranker starts must not keep the line open once this process has crashed.
    os.set_inheritable(line := int(sys.argv[1]), False)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # The ranker is killed when it is done with, so nothing that it prints may wait in a buffer.
    sys.stdout = sys.stderr
    with their_imports():
        answer_calls(Connection(line))
