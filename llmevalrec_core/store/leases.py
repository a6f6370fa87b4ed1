"""Lets one run at a time do a piece of work, on however many machines.

Holders take numbered turns. A turn is a file that only one of them can create, and that its holder keeps
renewing. The next turn may be taken once the last has run out, so a killed run holds up the others briefly.
"""

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from llmevalrec_core.errors import StoreError
from llmevalrec_core.store import Store, is_remote, open_store

SECONDS = 30.0
"""A holder that an outage keeps from renewing it goes on, unless another has taken the lease by then."""
LONGER_ON_S3 = 5
"""Times as long, so that a lease outlasts the retries of a request, which take up to two minutes."""
RENEWALS = 6
"""In `SECONDS`, so that a few may fail."""
POLL = 0.5

type Check = Callable[[], None]


@contextmanager
def lease(
    address: str, name: str, on_wait: Callable[[], object] = lambda: None, pause: Callable[[float], None] = time.sleep
) -> Iterator[Check]:
    """Waits for the lease, calling `on_wait` once if it has to, and holds it until the block ends.

    The holder calls what this yields before it writes. That raises if the lease has gone to another run.
    """
    store, folder = open_store(address), f"leases/{name}"
    seconds = SECONDS * (LONGER_ON_S3 if is_remote(address) else 1)
    if not (turn := _take(store, folder, seconds)):
        on_wait()
        while not (turn := _take(store, folder, seconds)):
            pause(POLL)
    done = threading.Event()
    keeper = threading.Thread(target=_keep, args=(store, turn, seconds, done), daemon=True)
    keeper.start()
    try:
        yield partial(_renew, store, turn, seconds)
    finally:
        done.set()
        keeper.join(SECONDS / RENEWALS)


def _take(store: Store, folder: str, seconds: float) -> str | None:
    turns = store.listing(folder)
    if turns and _is_held(store.get(turns[-1])):
        return None
    turn = f"{folder}/{int(turns[-1].rpartition('/')[2]) + 1 if turns else 0:012}"
    # A slow taker may create a turn that is over and has been cleared away, so it looks once more.
    if not store.create(turn, _lasting(seconds)) or store.listing(folder)[-1] != turn:
        return None
    for earlier in turns:
        store.delete(earlier)
    return turn


def _is_held(turn: bytes | None) -> bool:
    """A turn that is gone has a successor. One that is cut short has no holder, who would have written it anew."""
    try:
        return turn is None or json.loads(turn)["until"] > time.time()
    except ValueError:
        return False


def _renew(store: Store, turn: str, seconds: float) -> None:
    store.put(turn, _lasting(seconds))
    if store.listing(turn.rpartition("/")[0])[-1] != turn:
        raise StoreError("This run was held up for so long that another took over its work, so it stops here.")


def _keep(store: Store, turn: str, seconds: float, done: threading.Event) -> None:
    ended = False
    while not ended:
        ended = done.wait(SECONDS / RENEWALS)
        with suppress(StoreError):  # The work itself will meet the outage, and report it.
            store.put(turn, _lasting(-seconds if ended else seconds))


def _lasting(seconds: float) -> bytes:
    return json.dumps({"until": time.time() + seconds}).encode()
