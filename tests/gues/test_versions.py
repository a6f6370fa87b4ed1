import pytest

from llmevalrec_core.evaluation.results import Figure
from llmevalrec_core.gues.outcome import Lineage, SearchResult, keep
from llmevalrec_core.gues.results import HeldOutTest
from llmevalrec_core.gues.search import Iteration
from llmevalrec_core.gues.split import split_cases
from llmevalrec_core.gues.versions import BUILT_IN, Prompts
from llmevalrec_core.settings.optimize import OptimizeSettings
from tests.support.prompted import made_up_log


@pytest.fixture
def found(tmp_path, monkeypatch):
    """Ends a search on that day's clicks with a winner, and returns the summary's `prompt`."""
    monkeypatch.chdir(tmp_path)

    def end(day, verdict="better", **options):
        settings = OptimizeSettings(news="", clicks="", agent="claude", **options)
        origin = Lineage.of(split_cases(made_up_log(60, day)[1], settings), settings)
        change = dict.fromkeys(["before", "after", "difference"], Figure(value=0.05, low=0, high=1))
        test = HeldOutTest(verdict=verdict, impressions=30, figures={"auc": change})
        return keep(
            SearchResult(origin.start.text, [Iteration([], [{f"Text {day}": 0}])], test), origin, settings
        ).model_dump()

    return end


def test_a_winner_is_promoted_and_inherits_what_its_ancestors_saw(found):
    first, second = found(day=20), found(day=10)

    version = Prompts(".llmevalrec").chosen()
    assert (first["start"], second["start"]) == (BUILT_IN, first["winner"])
    assert (version.name, version.parent, version.text) == (second["winner"], first["winner"], "Text 10")
    assert version.seen_until.day == 20


@pytest.mark.parametrize("options", [{"verdict": "undecided"}, {"verdict": "withheld"}, {"promote": False}])
def test_another_winner_is_stored_but_not_promoted(found, options):
    outcome = found(day=4, **options)

    assert outcome["promoted"] == BUILT_IN
    assert Prompts(".llmevalrec").chosen(outcome["winner"]).text == "Text 4"


def test_a_winner_does_not_replace_a_prompt_that_it_was_not_tested_against(found):
    promoted = found(day=4)["winner"]

    assert found(day=5, prompt=BUILT_IN)["promoted"] == promoted


@pytest.mark.parametrize("change", ["--undo", f"--use {BUILT_IN}"])
def test_a_rerun_repeats_its_search_and_leaves_an_undone_promotion_undone(found, cli, change):
    assert found(day=4) == found(day=4)
    cli(f"prompts {change}")

    assert found(day=4)["promoted"] == BUILT_IN


def test_the_command_lists_shows_promotes_and_undoes(found, cli):
    first, second = found(day=4)["winner"], found(day=5)["winner"]

    assert [own["name"] for own in cli("prompts --json").summary["prompts"]] == [BUILT_IN, first, second]
    assert "+0.050 AUC" in cli("prompts").out
    assert cli(f"prompts --show {first}").out == "Text 4\n"
    changes = ["--undo", f"--use {BUILT_IN}", "--undo", "--undo"]
    assert [cli(f"prompts --json {change}").summary["promoted"] for change in changes] == [first, BUILT_IN] * 2
    assert [cli(f"prompts {wrong}").status for wrong in ("--undo", "--use ../promotions", "--show x --undo")] == [2] * 3
