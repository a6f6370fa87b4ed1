"""The view of a prompt search."""

import re
from difflib import SequenceMatcher

from llmevalrec_core.evaluation.wording import counted, signed, three_places
from llmevalrec_core.gues.results import FIGURE_NAMES, SearchSummary
from llmevalrec_core.report.charts import Chart, lines
from llmevalrec_core.report.view import Confidence, Decision, Row, Table, View, cells


def search_view(summary: SearchSummary) -> View:
    test, prompt, name = summary.test, summary.prompt, FIGURE_NAMES[summary.loss]
    fate = "Runs use it from now on." if prompt.promoted == prompt.winner else f"Runs go on using {prompt.promoted}."
    rows = [Row(prompt.winner, test.verdict, test.figures[summary.loss].difference, fate)] if test else []
    meaning = (
        f"{name} is higher when the simulated readers click as the real ones did. Zero is level with {prompt.start}."
    )
    changes = [
        [
            FIGURE_NAMES[key],
            three_places(own.before.value),
            three_places(own.after.value),
            *cells(own.difference, signed),
        ]
        for key, own in (test.figures if test else {}).items()
    ]
    trust = Confidence("Not tested", "The search left no new prompt to test.")
    if test:
        why = f"The search never saw the users of these {counted(test.impressions, 'real impression')}."
        trust = Confidence("Tested on other users", why, is_sound=test.verdict != "withheld")
    return View(
        "Prompt search",
        "prompt_search.html",
        summary,
        Decision(rows, {}, signed, f"Gain in {name}", meaning),
        trust,
        [f"Impressions: {summary.split.searched:,} searched on, {summary.split.held_out:,} held out."],
        {"test": Table(["Held-out users", "Before", "After", "Difference", "95% interval"], changes)},
        {"losses": _losses(summary)},
    )


def diff(before: str, after: str) -> list[tuple[str, str]]:
    """Runs of sentences, each with the HTML tag that marks it as kept, removed or added."""
    old, new = (re.findall(r".+?(?:[.:?!]\s+|\n+|$)", text) for text in (before, after))
    matcher = SequenceMatcher(None, [*map(str.strip, old)], [*map(str.strip, new)], autojunk=False)
    runs = []
    for change, old_from, old_to, new_from, new_to in matcher.get_opcodes():
        removed, added = "".join(old[old_from:old_to]), "".join(new[new_from:new_to])
        runs += [("span", added)] if change == "equal" else [("del", removed), ("ins", added)]
    return [(tag, text) for tag, text in runs if text]


def _losses(summary: SearchSummary) -> Chart | None:
    """A rejected proposal has no dot."""
    series = {
        f"Iteration {number}, episode {place}": [episode.loss, *(step.loss for step in episode.steps)]
        for number, iteration in enumerate(summary.iterations, 1)
        for place, episode in enumerate(iteration.episodes, 1)
    }
    steps = [str(number or "Start") for number in range(max(map(len, series.values())))]
    return lines(steps, series, "Step", f"Loss (1 - {FIGURE_NAMES[summary.loss]})")
