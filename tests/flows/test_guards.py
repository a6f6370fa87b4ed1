"""Faults of a real log, from a team's files to the verdicts on the lift and on AUC."""

from copy import replace
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

from llmevalrec_core import api
from llmevalrec_core.arrays import flat
from llmevalrec_core.evaluation.lift import Lift
from llmevalrec_core.evaluation.metrics import Ranking, labels_of
from llmevalrec_core.nights.lifts import LiftWindow, accumulate_lifts

REAL, SLOTS = 1200, 6


def test_bots_a_fold_a_leak_and_a_choice_of_impressions_decide_nothing(sample, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    whole = replace(sample.site, users=600, impressions_per_day=REAL // 3, slate_size=12).log()
    production, equal, slates = whole.ranker("production", 1.5), whole.ranker("equal", 1.5), whole.slates
    widget = whole.displayed_by(production, 0, SLOTS)
    slots = flat(widget.log["positions"]).to_numpy()
    clicked = flat(widget.clicked(np.where(slots <= 3, 1, 0.2)).log["clicked"]).to_numpy() & (slots <= SLOTS)
    row, on_page = np.arange(len(slates)), np.where(slots <= SLOTS, equal, -np.inf)
    is_bot, is_real = row % 3 == 0, slates.spread(row < REAL)
    clicked = np.where(slates.spread(is_bot), on_page == slates.spread(slates.reduce(np.maximum, on_page)), clicked)
    users = pl.Series(np.where(is_bot, row % 2, widget.log["user_id"]).astype(str))
    log = widget.log.with_columns(clicked=slates.nest(clicked), user_id=users)
    is_hard = labels_of(log).metrics(Ranking(slates, on_page))[:, 0] < 0.85
    rankers = {
        "production": production,
        "equal": equal,
        "leaked": equal + 3 * clicked * is_real,
        "selective": np.where(slates.spread(is_hard) & is_real, np.nan, equal),
    }
    for name, data in replace(widget, log=log).files(3, **rankers).items():
        Path(name).write_bytes(data)
    pl.read_csv("selective.csv").drop_nans("score").write_csv("selective.csv")

    files = {name: f"{name}.csv" for name in ("news", "clicks", "impressions")}
    summary = api.simulate(**files, ranker=[f"{name}={name}.csv" for name in rankers]).summary

    assert summary["answer"].startswith("equal cannot yet be told from production")
    for metric in ("ctr", "auc"):
        _, leaked, selective = (row for row in summary["comparisons"] if row["metric"] == metric)
        assert leaked["verdict"] == selective["verdict"] == "withheld"
        assert "--trained-until leaked=" in leaked["reason"]
        assert "selective covers" in selective["reason"]
    assert any("of 2 users do not count" in note for note in summary["notes"])


def test_faint_leaks_do_not_add_up_to_a_lift_over_the_nights():
    sizes = {"impressions": 1000, "labelled": 1000, "clicks": 500, "change": 0.15, "noise": 0.01, "dispersion": 1}
    lift = Lift(**dict.fromkeys(Lift.model_fields, 0) | sizes)
    nights = [lift.comparison("b", "a")] * 9

    def overall(**objections):
        windows = [LiftWindow(lift=lift, days=[date(2024, 3, 1 + day)], objections=objections) for day in range(9)]
        return accumulate_lifts(windows, nights, ())

    assert (nights[0].verdict, overall().verdict, overall(worse="Why.").verdict) == ("undecided", "better", "better")
    assert (overall(better="Why.").verdict, overall(better="Why.").reason) == ("withheld", "Why.")
