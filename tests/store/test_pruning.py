import os
import time

import pytest

from llmevalrec_core.store import open_store

HASH = "0" * 32
CHEAP = [
    *(f"results/step/{HASH}/manifest.json", f"results/step/{HASH}/log.parquet"),
    *(f"embeddings/{HASH}/v1/keys/0-a.parquet", f"embeddings/{HASH}/v1/rows/0-a.parquet"),
    "runs/20240304T040000-nightly-1.json",
]
PRECIOUS = {
    "replies": "replies/v1/rows/0-a.parquet",
    "turns": f"turns/{HASH}/v1/rows/0-a.parquet",
    "readers": f"readers/v1/{HASH}/memory.parquet",
    "catalogue": f"catalogue/v1/{HASH}/2024-03-04/a.parquet",
    "nights": "nights/v1/front/2024-03-04.json",
}
NOT_OURS = ["results/summary.json", "results/2024-03-04/report.html", "runs/notes.txt", "prompts/promoted.json"]


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store, then = open_store(".llmevalrec"), time.time() - 40 * 86_400
    for key in [*CHEAP, *PRECIOUS.values(), *NOT_OURS]:
        store.put(key, b"x")
        os.utime(f".llmevalrec/{key}", (then, then))
    return store


def test_only_what_is_old_cheap_and_ours_goes(cli, store):
    everything = store.listing()

    assert cli("prune --json --older-than 50").summary["removed"]["results"]["files"] == 0
    assert cli("prune --json --older-than 30 --dry-run").summary["removed"]["results"] == {"files": 2, "bytes": 2}
    assert store.listing() == everything

    assert cli("prune --older-than 30").status == 0
    assert set(store.listing()) == {*PRECIOUS.values(), *NOT_OURS}


@pytest.mark.parametrize("name", PRECIOUS)
def test_what_cannot_be_had_again_goes_by_name(cli, store, name):
    cli(f"prune --older-than 30 --also {name}")

    assert set(store.listing()) == {*PRECIOUS.values(), *NOT_OURS} - {PRECIOUS[name]}


def test_a_result_goes_whole_or_not_at_all(cli, store):
    store.put(CHEAP[0], b"newer")

    cli("prune --older-than 30")

    assert store.get(CHEAP[1])


def test_the_age_must_be_given(cli, store):
    assert cli("prune").status == cli("prune --older-than -1").status == 2
    assert store.get(CHEAP[0])
