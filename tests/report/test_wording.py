"""What the headline, the advice and the Markdown artifact say."""

from copy import replace

import pytest

from llmevalrec_core.evaluation.results import Comparison, Failure
from llmevalrec_core.evaluation.wording import answer
from llmevalrec_core.llm.usage import Usage
from llmevalrec_core.nights.results import BackfillSummary
from llmevalrec_core.report.charts import Axis
from llmevalrec_core.report.render import markdown, view_of
from tests.support.summaries import KINDS, page_of, summary_of, with_lift


def row(name, verdict, value=0.05, metric="ctr", basis="corrected"):
    return Comparison(
        ranker=name, baseline="old", metric=metric, value=value, low=0, high=0, verdict=verdict, basis=basis
    )


@pytest.mark.parametrize(
    ("rows", "failed", "sentence"),
    [
        ([row("New", "better")], [], "New gets 5.0% more clicks than old."),
        ([row("a", "worse", -0.1)], ["b"], "a gets 10.0% fewer clicks than old; b failed."),
        (
            [row("a", "worse"), row("b", "better", metric="auc")],
            [],
            "b beats old at putting clicked articles first; a is worse.",
        ),
        ([row("a", "undecided", basis="simulated")], [], "For simulated readers only, a cannot yet be told from old."),
        ([row("a", "withheld"), row("b", "withheld")], [], "a and b get no verdict."),
        ([row("a", "better", metric="auc"), row("b", "better")], [], "b gets 5.0% more clicks than old; a is better."),
        ([], ["old"], "There is no verdict, because old failed."),
        (
            [row(f"r{number}", "better" if number < 4 else "worse", number) for number in range(8)],
            [*"xyz"],
            "4 challengers get more clicks than old, led by r3; 4 challengers are worse; 3 rankers failed.",
        ),
    ],
)
def test_the_headline_has_every_challenger_and_stays_short(rows, failed, sentence):
    assert answer(rows, failed) == sentence


@pytest.mark.parametrize(
    ("figures", "advice"),
    [
        ((0.05, 0.01, 0.09, "better"), "Ship it to an A/B test of 9 days (120,000 impressions)."),
        ((-0.05, -0.09, -0.01, "worse"), "Drop it."),
        ((-0.28, -0.52, 0.07, "undecided"), "Log more real clicks."),
        ((0.05, -0.01, 0.11, "undecided"), "Log more real clicks, or run an A/B test of 9 days (120,000 impressions)."),
    ],
)
def test_the_lift_in_clicks_decides_with_auc_beside_it(figures, advice):
    (shown,) = view_of(with_lift(summary_of("simulate"), *figures)).decision.rows

    assert (shown.figure.metric, shown.verdict, shown.next_step) == ("ctr", figures[-1], advice)
    assert shown.aside.startswith("AUC +0.")
    assert "40% of its picks" in shown.aside


def test_the_artifact_has_the_decision_and_a_link_and_text_stays_text():
    summary = with_lift(summary_of("simulate"), 0.05, 0.01, 0.09, "better")
    summary = replace(summary, rankers=summary.rankers | {"[x](y)|": Failure(error="<b>")}, llm=Usage(3, cost_usd=1.5))

    text = markdown(summary, "https://example.org/a run (1)/report.html?key=a%2Fb")

    assert "| good | better | +5.0% | +1.0% to +9.0% | Ship it to" in text
    assert "**Cost: $1.50.** 3 calls" in text
    assert "**Trust: Corrected by real clicks.**" in text
    assert "(https://example.org/a%20run%20%281%29/report.html?key=a%2Fb)" in text
    assert not {"[x]", "<b>"}.intersection(text[place : place + 3] for place in range(len(text)))


def test_validates_headline_is_about_the_simulator():
    summary = summary_of("validate")
    found = summary.validation
    ordered = {"auc": replace(found.agreement["simulated"]["auc"], separated_pairs=3, pairs_right=2 / 3, error=0.02)}
    agreement, verdicts = dict.fromkeys(found.agreement, ordered), replace(found.verdicts, decided=2, wrong_sign=1)

    assert replace(summary, validation=replace(found, agreement=agreement, verdicts=verdicts)).answer == (
        "Against the hidden clicks, the simulator alone put 2 of 3 pairs of rankers in the right order; "
        "1 of 2 verdicts held; the estimates of AUC were off by 0.020 on average."
    )


def test_a_backfill_reads_like_its_last_night_and_costs_what_all_its_nights_did():
    nights = {day: replace(own, llm=Usage(calls=1, cost_usd=2)) for day, own in summary_of("backfill").days.items()}

    summary = BackfillSummary.of(nights)

    last = nights[max(nights)].model_dump()
    assert summary.model_dump() | {"days": last["days"], "llm": last["llm"]} == last
    assert "Cost: $4.00" in page_of(summary)


def test_one_of_a_thing_is_singular():
    assert "for 1 day." in page_of(replace(summary_of("abtest"), days=["2024-03-08"]))


@pytest.mark.parametrize("kind", KINDS)
def test_a_summary_is_the_same_once_written_and_read(kind):
    summary = summary_of(kind)

    assert KINDS[kind].model_validate_json(summary.model_dump_json()) == summary


@pytest.mark.parametrize(
    ("values", "as_percent", "ticks"),
    [
        ([-0.04, 0.19], True, "-5% 0% 5% 10% 15% 20%"),
        ([0.0298, 0.0324], True, "3.0% 3.1% 3.2%"),
        ([0, None], False, "0.00"),
    ],
)
def test_an_axis_has_round_ticks_that_differ(values, as_percent, ticks):
    assert " ".join(Axis.over(values, "", as_percent).ticks.values()) == ticks
