import math
import re

import pytest

from llmevalrec_core.errors import ModelError
from llmevalrec_core.gues.episode import Attempt, mean_loss
from llmevalrec_core.gues.optimizer import flaw_of
from llmevalrec_core.gues.search import Scorecard, race
from llmevalrec_core.gues.split import is_searched
from llmevalrec_core.prompts import load_prompt
from llmevalrec_core.settings.optimize import SearchSettings
from tests.support.prompted import WAYS, PromptedClaude, made_up_log, search_in_process, variant_of
from tests.support.replies import prompt_of

START = "Read {history} and {slates}."
ONE_EPISODE = SearchSettings(iterations=1, episodes=1, steps=3, instruction=["way1"], block=10)


class Scripted(PromptedClaude):
    """Keeps the prompts that it gets. `overrule` may answer one in its place."""

    def __init__(self, overrule=lambda prompt: None, gain=lambda variant: 0):
        super().__init__(gain, readers=80)
        self.overrule, self.prompts = overrule, []

    def __call__(self, request):
        self.prompts.append(prompt_of(request))
        return self.overrule(prompt_of(request)) or super().__call__(request)

    def asked(self, mark):
        return [prompt for prompt in self.prompts if mark in prompt]


def steps_of(finding):
    return [step for iteration in finding.iterations for episode in iteration.episodes for step in episode.steps]


@pytest.mark.parametrize(
    ("proposal", "flaw"),
    [
        ("{slates} first, then {history}. {{Braces}} stay.", None),
        ("", "loses a placeholder"),
        ("Read {history} and {{slates}}.", "loses a placeholder"),
        ("{history.__class__} {slates}", "loses a placeholder"),
        ("{history:>99999999} {slates}", "loses a placeholder"),
        ("{history!r} {slates}", "loses a placeholder"),
        ("{history} {slates} {mood}", "adds a placeholder"),
        ("{history} {slates} {}", "adds a placeholder"),
        ("{history} {slates} {slates}", "adds a placeholder"),
        ("{history} {slates} }", "has a stray brace"),
        ("{history} {slates}" + "!" * 100, "is too long"),
        (START, "changes nothing"),
    ],
)
def test_proposals_are_checked(proposal, flaw):
    assert flaw_of(proposal, START, 100) == flaw


def test_a_prompt_cannot_win_by_failing_on_hard_cases():
    assert mean_loss([Attempt(losses=[0.5] * 9 + [None], outputs=[])]) == 0.5
    assert mean_loss([Attempt(losses=[0.0] * 7 + [None] * 3, outputs=[])]) == math.inf


def scorecard_of(loss, asked):
    def attempt(prompts, block):
        asked.extend((prompt, block) for prompt in prompts)
        return [Attempt(losses=[loss(prompt, block)], outputs=[0]) for prompt in prompts]

    return Scorecard(attempt)


@pytest.mark.parametrize(("halving", "fields"), [(True, [7, 4, 2]), (False, [7] * 5)])
def test_a_race_halves_the_field_and_asks_nothing_twice(halving, fields):
    asked = []
    standings = race("3517246", 5, scorecard_of(lambda prompt, _: int(prompt), asked), halving)

    assert [len(standing) for standing in standings] == fields
    assert next(iter(standings[-1])) == "1"
    assert len(asked) == len(set(asked)) == sum(fields)


def test_the_last_winner_outlives_one_unlucky_block():
    scorecard = scorecard_of(lambda prompt, block: 0.5 if prompt != "old" else 0.6 * (block == 0), [])
    race(["old", "a"], 3, scorecard, halving=False)

    assert next(iter(race(["old", "b", "c", "d"], 3, scorecard, halving=True)[-1])) == "old"


def test_the_better_prompt_is_found_and_the_next_iteration_starts_from_it():
    claude = PromptedClaude(lambda variant: 0.12 * (variant == "way2-2"), readers=200)
    finding = search_in_process(claude, SearchSettings(episodes=4, steps=2, instruction=WAYS))

    assert variant_of(finding.winner) == "way2-2"
    assert {episode.plan.prompt for episode in finding.iterations[1].episodes} == {finding.winner}
    assert finding.is_better
    gain = finding.test.figures["auc"].difference
    assert 0 < gain.low < 0.12 < gain.high


def test_a_prompt_that_suits_only_the_searched_users_is_not_better():
    class Overfitted(PromptedClaude):
        def grades(self, variant):
            return super().grades("start") if variant == "start" else 9 * is_searched(made_up_log(80)[1]).to_numpy()

    finding = search_in_process(Overfitted(lambda _: 0, readers=80), ONE_EPISODE)

    assert finding.winner != finding.start
    assert not finding.is_better


def test_the_optimizer_gets_prompt_instruction_insights_and_examples_of_searched_users_only():
    claude = Scripted()
    search_in_process(claude, ONE_EPISODE)

    first, second, _ = claude.asked("<template>")
    assert load_prompt("reader") in first
    assert "Variant way1-1" in second
    assert "<instruction>\nway1\n" in first
    assert "It overrates \u2039b\u203abold" in first
    assert first.count("CLICKED [news] Story 0") == ONE_EPISODE.examples
    shown = {int(number) for prompt in claude.asked("<example>") for number in re.findall(r"Reader (\d+)", prompt)}
    assert len(shown) > ONE_EPISODE.examples
    assert is_searched(made_up_log(80)[1])[sorted(shown)].all()
    assert not claude.asked("UReader")


def test_own_instructions_come_first_and_the_sequential_baseline_has_none():
    def instructions(**settings):
        finding = search_in_process(Scripted(), SearchSettings(steps=1, block=10, **settings))
        return [episode.plan.instruction for iteration in finding.iterations for episode in iteration.episodes]

    own, *built_in = instructions(episodes=3, instruction=["Be {brief}."])
    assert own == "Be {brief}."
    assert sorted(built_in) == sorted(load_prompt("instructions").splitlines())
    assert instructions(episodes=1, built_in_instructions=False) == [None, None]


def test_a_rejected_proposal_reaches_no_reader_and_the_optimizer_hears_why():
    claude = Scripted(
        lambda prompt: "<template>" in prompt and "thrown" not in prompt and {"template": "Bad {profile}"}
    )
    finding = search_in_process(claude, ONE_EPISODE)

    assert [step.flaw for step in steps_of(finding)] == ["loses a placeholder", None, "loses a placeholder"]
    assert "it loses a placeholder" in claude.asked("<template>")[1]
    assert not claude.asked("Bad")


def test_proposals_that_make_the_reader_fail_leave_the_start_standing():
    finding = search_in_process(Scripted(lambda prompt: prompt.startswith("Variant") and "Prose."), ONE_EPISODE)

    assert {step.flaw for step in steps_of(finding)} == {"breaks the reply format"}
    assert (finding.winner, finding.test, finding.is_better) == (finding.start, None, False)


def test_a_winner_that_fails_on_many_held_out_users_gets_no_verdict():
    searched = is_searched(made_up_log(80)[1])

    def overrule(prompt):
        reader = int(re.search(r"Reader (\d+)", prompt)[1])
        return prompt.startswith("Variant") and not searched[reader] and reader % 2 and "Prose."

    finding = search_in_process(Scripted(overrule, lambda variant: -0.5 * (variant == "start")), ONE_EPISODE)

    assert finding.test.figures["auc"].difference.low > 0
    assert finding.test.verdict == "withheld"


def test_a_failed_observer_costs_only_its_insights():
    claude = Scripted(lambda prompt: prompt.startswith("<example>") and {"insights": "one string"})

    assert [(step.insights, step.flaw) for step in steps_of(search_in_process(claude, ONE_EPISODE))] == [([], None)] * 3


@pytest.mark.parametrize(("mark", "reply"), [("<template>", {"template": None}), ("<slate>", "Prose.")])
def test_a_model_that_never_answers_ends_the_search(mark, reply):
    with pytest.raises(ModelError, match="usable repl"):
        search_in_process(Scripted(lambda prompt: mark in prompt and reply), ONE_EPISODE)
