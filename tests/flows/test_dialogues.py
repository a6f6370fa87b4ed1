import json
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from llmevalrec_core.pipeline.dialogues import DialogueShard
from tests.support.dialogues import dialogue, dialogue_reply, write_lines, write_openings
from tests.support.replies import prompt_of
from tests.support.servers import SHORT_LEASES

pytestmark = pytest.mark.usefixtures("prefect_api")

JUDGE = "judge --json --debate --dialogues results/dialogues.jsonl --out judged"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, claude):
    claude.respond = dialogue_reply
    write_openings(tmp_path, 8)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    return tmp_path


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def test_converse_then_judge(cli, claude):
    made = cli("converse --json --openings .").summary

    assert made["dialogues"] == {"scored": 16, "skipped": {}}
    assert [own["recall@10"]["value"] for own in made["systems"].values()] == [1, 0.25]
    assert [own["persuasiveness"]["value"] for own in made["systems"].values()] == [0, 2]
    assert "Moon Harbour" in Path("results/report.html").read_text()

    ratings = [f"{own['id']},{3 * (own['system'] == 'claude')}" for own in lines("results/dialogues.jsonl")]
    Path("ratings.csv").write_text("\n".join(["id,overall", *ratings]))
    claude.requests.clear()
    judged = cli(f"{JUDGE} --ratings ratings.csv").summary

    assert [(row["system"], row["verdict"]) for row in judged["comparisons"]] == [("claude", "better")]
    assert judged["systems"]["claude"]["recoverability"]["value"] is None
    assert judged["agreement"]["overall"]["judge"]["all"]["pearson"] > 0.9
    assert judged["llm"]["calls"] == len(claude.requests) == 16 * judged["debate"]["mean_calls"]
    assert not any(name in prompt_of(request) for request in claude.requests for name in ("claude", "retrieval"))
    assert all(own["debate"] for own in lines("judged/judgements.jsonl"))
    assert "the coherence was so" in Path("judged/report.html").read_text()


def test_shards_are_of_even_size():
    shards = DialogueShard.split(SimpleNamespace(value=SimpleNamespace(dialogues=range(238))), 100)

    assert [(shard.first, shard.size) for shard in shards] == [(0, 80), (80, 80), (160, 80)]


def test_odd_dialogues_get_a_result_or_a_counted_reason(cli, claude, folder):
    talks = {
        "empty turns": ("Hi", "", " ", "<script>"),
        "one turn": ("Hi", "Hello"),
        "long": ("Hi", "word " * 500) * 30,
        "too long": ("Hi", "word " * 500) * 50,
        "unanswered": ("Hi",),
        "unasked": ("", "Hello"),
        "no turn": (),
        "refused": ("Hi", "refuse this"),
    }
    write_lines(folder / "d.jsonl", [dialogue(*texts, id=name).model_dump() for name, texts in talks.items()])
    claude.respond = lambda request: "No." if "refuse this" in prompt_of(request) else dialogue_reply(request)

    outcome = cli("judge --dialogues d.jsonl --no-debate")

    assert [own["id"] for own in lines("results/judgements.jsonl")] == ["empty turns", "one turn", "long"]
    assert json.loads(Path("results/summary.json").read_text())["dialogues"]["skipped"] == {
        "over 100,000 characters": 1,
        "no reply from the system": 2,
        "nothing from the user": 1,
        "Claude gave no usable reply": 1,
    }
    assert "Dialogues: 3 scored, 1 skipped (over 100,000 characters)" in outcome.out
    assert "<script>" not in Path("results/report.html").read_text()


def test_without_a_key_judge_says_so_and_a_dry_run_plans_for_the_worst(cli, claude, folder, monkeypatch):
    write_lines(folder / "d.jsonl", [dialogue("Hi", "Hello").model_dump()])
    monkeypatch.delenv("ANTHROPIC_API_KEY")

    real, dry = cli("judge --dialogues d.jsonl"), cli("judge --json --debate --dialogues d.jsonl --dry-run")

    assert real.status
    assert "ANTHROPIC_API_KEY" in real.err
    assert ([*dry.summary], dry.summary["llm"]["calls"]) == (["llm"], 13)
    assert not claude.requests
    assert not Path("results").exists()


def test_a_system_that_fails_leaves_the_others_results_and_a_dry_run_does_not_call_it(cli):
    Path("failing_bot.py").write_text("def reply(messages):\n    open('called', 'w').close()\n    return 1 / 0")
    line = "converse --json --openings . --sample 2 --system claude mine=failing_bot:reply"

    assert cli(f"{line} --dry-run").summary["llm"]["calls"] == 2 * (10 + 5)
    assert not Path("called").exists()
    outcome = cli(line)

    assert outcome.status == 1
    assert "ZeroDivisionError" in json.loads(outcome.out)["systems"]["mine"]["error"]
    assert [own["system"] for own in lines("results/dialogues.jsonl")] == ["claude"] * 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("converse --openings . --system retreival", "retreival is neither"),
        ("converse --openings . --system claude claude", "two systems"),
        ("converse --openings . --system mine=no_such_bot:reply", "System mine: there is no module"),
        ("converse --openings seeds.jsonl --items absent.json", "absent.json: no such file"),
        ("judge --dialogues seeds.jsonl", "seeds.jsonl, row 1: messages"),
        ("judge --dialogues d.jsonl --baseline theirs", "These have: ours"),
        ("judge --dialogues d.jsonl --longest-dialogue 5", "no dialogue can be judged"),
    ],
)
def test_bad_input_stops_the_run_before_any_call(cli, claude, folder, line, cause):
    write_lines(folder / "d.jsonl", [dialogue("Hi", "Hello").model_dump()])

    outcome = cli(line)

    assert (outcome.status, claude.requests) == (2, [])
    assert cause in outcome.err


@pytest.mark.slow
def test_batches_end_with_a_system_that_never_says_the_same_twice(cli, claude):
    Path("fickle_bot.py").write_text("import uuid\ndef reply(messages):\n    return uuid.uuid4().hex")

    summary = cli("converse --json --openings . --system mine=fickle_bot:reply --batch").summary

    assert summary["llm"]["calls"] == len(claude.requests) == 8 * 5
    assert claude.batches


@pytest.mark.slow
def test_redial_runs_keep_to_the_cap_and_go_on_after_a_kill(cli, claude, real_data):
    def killed(line, after):
        due = threading.Event()
        claude.respond = lambda request: (len(claude.requests) >= after and due.set()) or dialogue_reply(request)
        with subprocess.Popen([sys.executable, "-c", SHORT_LEASES, *line.split()]) as process:
            assert due.wait(120)
            process.kill()

    converse = f"converse --json --openings {real_data}/redial --system claude --sample 12"
    for line, cap in (converse, 0.002), (JUDGE, 0.15):
        line += " --shard-size 3 --in-flight 2"
        claude.requests.clear()
        capped = cli(f"{line} --max-cost {cap}")
        assert (capped.status, bool(claude.requests)) == (1, True)
        assert float(capped.err.partition("Stopped at $")[2].partition(":")[0]) <= cap

        paid, claude.latency = len(claude.requests), 0.25
        killed(line, paid + 25)
        claude.latency = 0
        summary = cli(line).summary

        distinct = {json.dumps([own["messages"], own["system"]]) for own in claude.requests}
        assert summary["dialogues"] == {"scored": 12, "skipped": {}}
        assert summary["llm"]["cached"] > paid
        assert len(claude.requests) - len(distinct) < 20
