import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from llmevalrec_core.data.tables import DAY
from llmevalrec_core.errors import InputError
from llmevalrec_core.nights.archive import Archive
from llmevalrec_core.nights.dataset import NightInputs
from llmevalrec_core.nights.dumps import Dumps
from llmevalrec_core.nights.predictions import aligned, daily_scores
from llmevalrec_core.nights.series import Series
from llmevalrec_core.nights.window import window_files
from llmevalrec_core.settings.inputs import InputSettings, Layout
from llmevalrec_core.settings.optimize import RelearnSettings
from llmevalrec_core.simulation.dataset import Dataset, read_dataset
from llmevalrec_core.store.results import keep
from tests.support.dumps import DAYS, dump, edit, night_settings, options

pytestmark = pytest.mark.usefixtures("dumps")


def dataset(day, skipped=(), **changes):
    return NightInputs(night_settings(**changes), DAYS[day], skipped).dataset()


def key(day, **changes):
    return keep(".llmevalrec", "results", dataset(day, **changes), Dataset).cache_key


def real_days(own):
    return own.real.select(DAY.unique().sort()).to_series().to_list()


def titles(day):
    articles = Archive(".llmevalrec", Dumps(options()["news"]), Layout(), DAYS[day]).articles()
    return dict(articles.select("article_id", "title").iter_rows())


def test_the_catalogue_is_as_of_the_day_and_outlives_the_dumps():
    old = pl.read_parquet(dump(0, "news")).head(1)
    edit(dump(2, "news"), lambda news: pl.concat([news, old.with_columns(title=pl.lit("Edited"))]))
    before = [titles(day) for day in range(4)]

    assert [len(own) for own in before] == [90, 120, 150, 180]
    assert [own["A1"] == "Edited" for own in before] == [False, False, True, True]

    for day in DAYS[:3]:
        shutil.rmtree(f"dumps/{day}")
    assert [titles(day) for day in range(4)] == before


def test_the_window_holds_the_last_days_strictly_before_the_night():
    assert real_days(dataset(0)) == []
    assert real_days(dataset(3)) == DAYS[:3]
    assert real_days(dataset(3, window=2)) == DAYS[1:3]
    assert real_days(dataset(3, {DAYS[2]}, window=2)) == DAYS[:2]

    Path(dump(2, "clicks")).unlink()
    assert f"The latest real clicks are from {DAYS[1]}." in dataset(3).notes


def test_a_nights_key_covers_its_own_rows_alone():
    before = key(2, window=1)

    for day in (0, 2, 3):
        edit(dump(day, "clicks"), lambda rows: rows.with_columns(clicked=1 - pl.col("clicked")))
    edit(dump(3, "news"), lambda news: news.with_columns(title=pl.lit("Edited")))
    edit(dump(2, "impressions"), lambda rows: rows.with_columns(unused=1))
    assert key(2, window=1) == before

    edit(dump(1, "clicks"), lambda rows: rows.with_columns(clicked=1 - pl.col("clicked")))
    assert key(2, window=1) != before


def test_one_file_of_all_days_gives_the_same_night_as_a_file_a_day():
    def whole(name):
        parts = [pl.read_parquet(dump(day, name)) for day in range(4)]
        pl.concat(parts).write_parquet(f"{name}.parquet")
        return f"{name}.parquet"

    for day in range(4):
        for name in ("clicks", "impressions"):
            edit(
                dump(day, name), lambda rows: rows.with_columns(impression_id=pl.format("{}/{}", DAY, "impression_id"))
            )

    assert key(2, **{name: whole(name) for name in ("news", "clicks", "impressions")}) == key(2)


def test_another_days_dump_is_refused():
    shutil.copy(dump(0, "impressions"), dump(1, "impressions"))

    with pytest.raises(InputError, match=f"no impression falls on {DAYS[1]}"):
        dataset(1)


def test_each_days_scores_meet_their_own_impressions_although_ids_restart(sample):
    inputs = NightInputs(night_settings(), DAYS[2])
    own = inputs.dataset()
    scores = pl.concat(day.load() for day in daily_scores(inputs, "dumps/{date}/good.parquet", own))
    truth = sample.log.select("user_id", "time", score=sample.slates.nest(sample.ranker("good", 0.3)))

    assert set(own.real["impression_id"]) <= set(own.slates["impression_id"])
    for log in (own.real, own.slates):
        wanted = log.join(truth, on=["user_id", "time"], maintain_order="left")["score"].explode()
        np.testing.assert_allclose(pl.Series(aligned(log, scores)), wanted, rtol=1e-6)


def test_without_impressions_readers_see_the_days_articles():
    own = dataset(2, impressions=None, users=20, slate_size=5)

    assert own.days == [DAYS[2]]
    assert set(own.slates["candidates"].explode()) <= set(pl.read_parquet(dump(2, "news"))["article_id"])


def test_the_window_as_plain_files_holds_the_same_clicks():
    settings = RelearnSettings(agent="claude", window=2, news=options()["news"], clicks=options()["clicks"])

    plain = read_dataset(InputSettings(**window_files(settings, DAYS[3]), days=1), 0)

    assert plain.real.drop("impression_id").equals(dataset(3, window=2).real.drop("impression_id"))


def test_random_slates_are_drawn_anew_each_night_for_the_same_readers():
    pl.read_parquet(dump(0, "news")).drop("published").write_parquet("news.parquet")
    first, second = (
        dataset(day, news="news.parquet", impressions=None, clicks=None, users=20, slate_size=5).slates.sort("user_id")
        for day in (1, 2)
    )

    assert first.select("user_id", "history").equals(second.select("user_id", "history"))
    assert not (first["candidates"] == second["candidates"]).any()


def days_learnt_from(**changes):
    settings = RelearnSettings(agent="claude", news=options()["news"], clicks=options()["clicks"], settle=0, **changes)
    clicks = pl.read_parquet(window_files(settings, DAYS[3])["clicks"])
    return [DAYS.index(day) for day in clicks.select(DAY.unique().sort()).to_series()]


def test_relearn_leaves_out_the_days_that_nights_skip():
    assert days_learnt_from() == [0, 1, 2]

    Series(night_settings()).skip([DAYS[1]])

    assert days_learnt_from() == [0, 2]
    assert days_learnt_from(skip=[DAYS[0]]) == [2]


@pytest.mark.parametrize(("marker", "options"), [("_SUCCESS", {}), ("READY", {"marker": "READY"})])
def test_relearn_reads_no_dump_that_is_unfinished(marker, options):
    for day in (0, 1):
        Path(dump(day, "clicks")).with_name(marker).touch()
    Path(dump(3, "news")).write_bytes(b"half a file")

    assert days_learnt_from(**options) == [0, 1]


def test_a_kept_news_dump_that_is_cut_short_is_named_once_its_source_is_gone():
    dataset(1)
    (kept,) = Path(".llmevalrec/catalogue").glob(f"*/*/{DAYS[0]}/*")
    kept.write_bytes(kept.read_bytes()[:100])
    Path(dump(0, "news")).unlink()
    archive = Archive(".llmevalrec", Dumps(options()["news"]), Layout(), DAYS[1])

    assert archive.articles().equals(archive.newest().sort("article_id"))
    assert f"{kept} is damaged" in archive.notes[0]
