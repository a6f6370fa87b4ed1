import json
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import polars as pl
import pytest

from llmevalrec_core.dialogue.dialogues import Turn
from llmevalrec_core.dialogue.own import OwnSystem, connect, version_of
from llmevalrec_core.dialogue.systems import RetrievalSystem
from llmevalrec_core.errors import InputError, RankerError
from llmevalrec_core.settings.rankers import RankerSpec

HELLO = [Turn(role="user", content="Hello")]
MODULE = """
import uuid
class Bot:
    version = 3
    def reply(self, messages):
        return {"content": f"{messages} {uuid.uuid4()}", "recommendations": [7]}
def text(messages): return "Hi"
def wrong(messages): return {"text": "Hi"}
def silent(messages): pass
def broken(messages): raise KeyError("index")
number = 7
"""


@pytest.fixture
def own(tmp_path, monkeypatch):
    """The spec of an object in a user's module."""
    module = f"bots_{uuid.uuid4().hex}"
    (tmp_path / f"{module}.py").write_text(MODULE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    return lambda name: RankerSpec(name="mine", source=f"{module}:{name}")


def reply(spec, conversations=(HELLO,)):
    return OwnSystem.of(spec, 5, version_of(spec, 5), "store").reply(conversations)


def test_an_object_gets_plain_messages_and_its_turns_are_kept_by_version(own):
    first, twin = reply(own("Bot"), [HELLO, HELLO])

    assert first.content.startswith("[{'role': 'user', 'content': 'Hello'}]")
    assert first.recommendations == ["7"]
    assert reply(own("Bot")) == [first] == [twin]
    assert OwnSystem.of(own("Bot"), 5, "another", "store").reply([HELLO]) != [first]


def test_a_system_with_no_version_is_never_taken_for_the_same(own):
    assert reply(own("text")) == [Turn(role="assistant", content="Hi")]
    assert version_of(own("text"), 5) != version_of(own("text"), 5)


@pytest.mark.parametrize(
    ("name", "cause"), [("wrong", "content: Field required"), ("silent", "neither text"), ("broken", "KeyError")]
)
def test_a_failing_object_says_why(own, name, cause):
    with pytest.raises(RankerError, match=cause):
        reply(own(name))


@pytest.mark.parametrize("name", ["absent", "number"])
def test_what_is_no_system_is_bad_input(own, name):
    with pytest.raises(InputError, match=name):
        connect(own(name), 5)


def test_an_endpoint_gets_the_messages_and_its_header(tmp_path, monkeypatch):
    heard = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            heard.append((self.headers["X-Key"], json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"content": "Hi", "version": "v1"}')

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LLMEVALREC_HEADER_MINE", "X-Key: made-up")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        spec = RankerSpec(name="mine", source=f"http://127.0.0.1:{server.server_port}")
        first, again = reply(spec), reply(spec)
        server.shutdown()

    assert first == again == [Turn(role="assistant", content="Hi")]
    probe, request = ("made-up", {"messages": []}), ("made-up", {"messages": [{"role": "user", "content": "Hello"}]})
    assert heard == [probe, request, probe]


def test_retrieval_offers_the_nearest_items_and_none_twice():
    items = pl.DataFrame({"name": [f"Item {n}" for n in range(12)], "about": "", "vector": np.eye(12)})
    system = RetrievalSystem(items, lambda texts: np.tile(np.arange(12.0), (len(texts), 1)))

    (first,) = system.reply([HELLO])
    (second,) = system.reply([[*HELLO, first, *HELLO]])
    (third,) = system.reply([[*HELLO, first, second]])

    assert first.recommendations == [f"Item {n}" for n in range(11, 1, -1)]
    assert (second.content, second.recommendations) == ("You might like Item 1.", ["Item 1", "Item 0"])
    assert third.recommendations == []
