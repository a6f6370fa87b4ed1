import gzip
import io
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from llmevalrec_core.arrays import Groups
from llmevalrec_core.data.export import mind_files
from llmevalrec_core.data.histories import with_histories
from llmevalrec_core.data.logs import read_log
from llmevalrec_core.data.rows import noting
from llmevalrec_core.data.sample import as_items
from llmevalrec_core.data.tables import clicks_of
from llmevalrec_core.errors import InputError
from llmevalrec_core.settings.inputs import Layout

CLEAN = """impression_id,user_id,time,article_id,clicked,position
007,u1,2024-04-13 21:30:00,12,1,1
007,u1,2024-04-13 21:30:00,13,0,2
8,u1,2024-04-14 09:05:00,14,0,1
8,u1,2024-04-14 09:05:00,12,0,2
"""
MIND = "1\tU1\t11/9/2019 9:05:58 PM\tN1 N2\tN3-1 N4-0\n2\tU2\t11/10/2019 9:05:58 AM\t\tN3-0 N5-1\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(content, name="log.csv", **layout):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_log(name, Layout(**layout))


def times(first, second):
    return CLEAN.replace("2024-04-13 21:30:00", first).replace("2024-04-14 09:05:00", second)


def listed(history, clicks="a"):
    return f'impression_id,user_id,time,candidates,clicks,history\n1,u,2024-04-13,a b,{clicks},"{history}"\n'


def test_a_row_per_item_becomes_a_row_per_impression():
    assert read(CLEAN).row(0, named=True) == {
        "impression_id": "007",
        "user_id": "u1",
        "time": datetime(2024, 4, 13, 21, 30, tzinfo=UTC),
        "history": None,
        "history_length": None,
        "candidates": ["12", "13"],
        "clicked": [True, False],
        "positions": [1, 2],
        "pool": None,
        "propensities": None,
        "shuffled": False,
    }


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\n\n,,,\n"),
        "Clicks, April\n\n" + CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("impression_id,user_id,time", "Impression ID,userId, TIME "),
        CLEAN.replace(",12,", ",12.0,").replace(",1,1", ",TRUE,1"),
        CLEAN.replace(",1\n", ",0\n").replace(",2\n", ",1\n"),
        times("2024-04-13T23:30:00+02:00", "2024-04-14T09:05:00.000Z"),
        times("2024-04-13 17:30:00 -0400", "2024-04-14 09:05:00 UTC"),
        times("13/04/2024 21:30", "14/04/2024 09:05"),
        times("4/13/24 9:30 PM", "4/14/24 9:05 AM"),
        times("13.04.2024 21:30:00", "14 Apr 2024 09:05"),
        times("1713043800", "1713085500000"),
        times("202404132130", "20240414090500"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",12,", ",12.000000000,"),
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(saved):
    assert read(saved).equals(read(CLEAN))


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + MIND.replace("\n", "\r\n\r\n"),
        "Impression ID\tUser ID\tTime\tHistory\tImpressions\n" + MIND,
        "".join('"' + line.replace("\t", '"\t"') + '"\n' for line in MIND.splitlines()),
        MIND.replace("11/9/2019 9:05:58 PM", "2019-11-09 21:05:58"),
    ],
)
def test_a_mind_file_as_people_save_it_reads_like_the_clean_one(saved):
    clean = read(MIND)

    assert clean.select("history", "clicked").rows() == [(["N1", "N2"], [True, False]), ([], [False, True])]
    assert read(saved).equals(clean)


@pytest.mark.parametrize(
    "history", ["1 2", "1,2", "1|2", "[1, 2]", "[1 2]", "('1', '2')", "{1,2}", '[""1"",""2""]', "[1.0, nan, 2.0]"]
)
def test_a_list_as_other_tools_print_it(history):
    assert read(listed(history))["history"].to_list() == [["1", "2"]]


def test_a_column_that_is_mapped_to_another_is_not_read_under_its_own_name():
    log = read(listed("a").replace("history", "shown"), columns={"candidates": "shown", "pool": "candidates"})

    assert log.select("candidates", "pool").rows() == [(["a"], ["a", "b"])]


def test_a_warehouses_types():
    row = {"impression_id": Decimal("7.000"), "user_id": {"$oid": "5f"}, "time": 915148800000, "candidates": [1.0, 2.0]}
    pl.DataFrame([row]).write_parquet("log")

    log = read_log("log", Layout()).select("impression_id", "user_id", "time", "candidates")

    assert log.row(0) == ("7", "5f", datetime(1999, 1, 1, tzinfo=UTC), ["1", "2"])


def test_what_is_dropped_or_reinterpreted_is_noted():
    saved = "April\n" + times("13/04/2024 21:30", "14/04/2024 09:05").replace("position", "slot").replace(
        ",12,", ",12.0,"
    )

    with noting() as notes:
        read(saved)

    assert notes == [
        "log.csv: the text above row 2 is passed over.",
        "log.csv: these columns are not used: slot.",
        "log.csv, row 3: article_id 12.0 is read as a whole number (1 more like it).",
        "log.csv, row 3: time 13/04/2024 21:30 is read day first (3 more like it).",
    ]


def test_a_partitions_column_is_read_from_its_folder_and_a_delta_table_is_refused():
    Path("table/user_id=u1").mkdir(parents=True)
    Path("table/user_id=u1/part").write_text(CLEAN.replace("user_id,", "").replace("u1,", ""))
    assert read_log("table", Layout()).equals(read(CLEAN))

    Path("table/_delta_log").mkdir()
    Path("table/_delta_log/0.json").write_text("{}")
    with pytest.raises(InputError, match="Delta"):
        read_log("table", Layout())


def test_mind_without_labels():
    log = read(MIND.replace("-0", "").replace("-1", ""))

    assert log.select("candidates", "clicked").row(0) == (["N3", "N4"], None)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (times("03/04/2024 10:00", "05/04/2024 10:00"), "row 2: .* day first or month first"),
        (times("2024-04-13 21:30:00", "yesterday"), "row 4: time 'yesterday' is not a time"),
        (CLEAN.replace("u1", "ü1").encode("latin-1"), "row 2: the text is not UTF-8"),
        (CLEAN.replace("8,u1", "007,u2"), "row 4: impression id 007 is repeated"),
        (CLEAN.replace(",13,", ",12,"), "row 3: impression 007 shows article 12 twice"),
        (CLEAN.replace(",13,0", ",13,"), "row 3: clicked is empty"),
        (CLEAN.replace(",13,0", ",13,maybe"), "row 3: clicked is 'maybe'"),
        (CLEAN.replace(",13,0", ",1,3,0"), "row 3: more fields"),
        (CLEAN.replace(",13,", ",1.2E+15,"), "row 3: .* lost digits"),
        (CLEAN.replace("user_id", "visitor"), "no column 'user_id'"),
        (MIND.replace("2\tU2", "1\tU2"), "row 2: impression id 1 is repeated"),
        (MIND.replace("N4-0", "N4"), "row 1: a candidate lacks"),
        (MIND.replace("\tN3-1 N4-0", ""), "row 1: .* with tabs between all its fields"),
        (MIND.replace("N4-0", "N4-0 " * 1000), "row 1: .* over 1,000 candidates"),
        ("", "empty"),
        (CLEAN.replace("8,u1", "8,\\N"), "row 4: user_id is empty, or a word such as NULL"),
        (CLEAN.replace("8,u1", "8,Anonymous"), "row 4: .* stands for many people"),
        (CLEAN.replace(",13,", ",9007199254740994.0,"), "row 3: .* lost digits"),
        (CLEAN + "9", "row 6: 1 of 6 fields"),
        (CLEAN.replace(",13,0,2", ",13,0"), "row 3: 5 of 6 fields"),
        (CLEAN.replace(",13,0,2", ",13,0,1"), "row 2: .* Number each slot"),
        (times("240413213000", "240414090500"), "row 2: .* is not a time"),
        (listed("[1, 2, ..., 9]"), "row 2: history is cut short"),
        (listed("array([1, 2])"), "row 2: history is no plain list"),
        (listed("[b'1']"), "row 2: history is no plain list"),
        (listed("1", clicks="0 1"), "row 2: .* lists article ids, not a 0 or 1"),
        (listed("a").replace("history", "shown"), "row 2: shown stands beside `candidates`"),
        ('[{"impression_id": 1},\n{"impression_id": 2},]', "row 2: not JSON"),
        (b"PK\x03\x04", "is an archive"),
    ],
)
def test_bad_input_is_refused_with_its_file_row_and_cause(content, cause):
    with pytest.raises(InputError, match=f"^log.csv.*{cause}"):
        read(content)


def test_the_layout_maps_columns_and_settles_times():
    saved = times("03/04/2024 23:30", "05/04/2024 10:00").replace("user_id", "Visitor")

    log = read(saved, columns={"user_id": "visitor"}, time_format="%d/%m/%Y %H:%M", timezone="Europe/Copenhagen")

    assert log["time"][0] == datetime(2024, 4, 3, 21, 30, tzinfo=UTC)


def test_a_folder_of_parts_may_cut_through_an_impression():
    header, *rows = CLEAN.splitlines(keepends=True)
    Path("parts").mkdir()
    Path("parts/_SUCCESS").touch()
    Path("parts/0.csv.gz").write_bytes(gzip.compress((header + rows[0]).encode()))
    pl.read_csv((header + "".join(rows[1:])).encode(), schema_overrides={"impression_id": pl.String}).write_parquet(
        "parts/1"
    )

    assert read_log("parts", Layout()).equals(read(CLEAN))


def test_histories_are_built_from_strictly_earlier_clicks():
    log = read(CLEAN)

    assert with_histories(log, clicks_of(log))["history"].to_list() == [[], ["12"]]


def test_a_later_ebnerd_history_file_leaves_earlier_impressions_as_they_were():
    days = [datetime(2023, 5, day) for day in range(1, 6)]
    shown = {"article_ids_inview": [[5, 6], [7, 8]], "article_ids_clicked": [[6, 6], [7]]}
    pl.DataFrame({"impression_id": [1, 2], "user_id": 9, "impression_time": days[1:4:2], **shown}).write_parquet(
        "b.parquet"
    )

    def histories(articles):
        stats = {"user_id": [9], "impression_time_fixed": [days[: len(articles)]], "article_id_fixed": [articles]}
        pl.DataFrame(stats).write_parquet("history.parquet")
        return read_log("b.parquet", Layout()).select("history", "clicked").rows()

    assert histories([1]) == [(["1"], [False, True]), (["1"], [True, False])]
    assert histories([1, 6, 2, 7, 3]) == [(["1"], [False, True]), (["1", "6", "2"], [True, False])]


def formats(table):
    table.write_parquet(parquet := io.BytesIO())
    spaced = table.with_columns(pl.selectors.list().cast(pl.List(pl.String)).list.join(" "))
    texts = [spaced.write_csv(separator=mark) for mark in ",;\t"]
    return [*texts, table.write_ndjson(), table.write_json(), gzip.compress(parquet.getvalue())]


ids = st.text("abcN0123456789_é", min_size=1, max_size=6).filter(lambda text: text.lower() not in ("na", "nan"))
impressions = st.fixed_dictionaries(
    {
        "user_id": ids,
        "seconds": st.integers(0, 10**7),
        "history": st.lists(ids, max_size=4),
        "slate": st.dictionaries(ids, st.booleans(), min_size=1, max_size=5),
    }
)


@settings(
    derandomize=True,
    deadline=None,
    max_examples=20,
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(impressions, min_size=1, max_size=5).filter(lambda rows: len(rows[0]["slate"]) > 1))
def test_any_log_survives_every_format(sample, rows):
    log = pl.DataFrame(
        {
            "impression_id": [str(number) for number in range(len(rows))],
            "user_id": [row["user_id"] for row in rows],
            "time": [datetime(2024, 1, 1, tzinfo=UTC) + timedelta(seconds=row["seconds"]) for row in rows],
            "history": pl.Series([row["history"] for row in rows], dtype=pl.List(pl.String)),
            "candidates": [list(row["slate"]) for row in rows],
            "clicked": [list(row["slate"].values()) for row in rows],
        }
    ).sort("time", "user_id", "impression_id")
    items = as_items(log.with_columns(positions=None))
    clicks = [[a for a, hit in zip(*pair, strict=True) if hit] for pair in log["candidates", "clicked"].rows()]
    whole = log.drop("clicked").with_columns(clicks=pl.Series(clicks, dtype=pl.List(pl.String)))

    for content in [*formats(items), *formats(whole), mind_files(sample.site.articles, log)["behaviors.tsv"]]:
        assert read(content).select(log.columns).equals(log)


@pytest.mark.parametrize("seed", range(5))
def test_any_log_with_pools_survives_every_format(seed):
    rng = np.random.default_rng(seed)
    pools = Groups(rng.integers(3, 9, size=6))
    shown = (pools.place == 1) | ((rng.random(len(pools.place)) < 0.5) & (pools.place > 0))
    drawn = {"clicked": rng.random(len(shown)) < 0.3, "position": pools.place * 2, "propensity": rng.random(len(shown))}
    items = pl.DataFrame({"impression_id": pools.owner.astype(str), "article_id": pools.place.astype(str), **drawn})
    items = items.with_columns(
        pl.when(pl.Series(shown)).then(pl.col(*drawn)), shown=shown, user_id=pl.lit("u"), time=1713043800
    )
    lists = {"candidates": "article_id", "clicked": "clicked", "positions": "position", "propensities": "propensity"}
    whole = items.group_by("impression_id", "user_id", "time", maintain_order=True).agg(
        **{name: pl.col(item).filter("shown") for name, item in lists.items()},
        clicks=pl.col("article_id").filter("clicked"),
        pool="article_id",
    )

    for content in [*formats(items), *formats(whole.drop("clicked"))]:
        assert read(content).select(*lists, "pool").rows() == whole.select(*lists, "pool").rows()


@pytest.mark.parametrize(
    ("path", "impressions"), [("mind/behaviors.tsv", 5000), ("ebnerd/train/behaviors.parquet", 24_724)]
)
def test_the_real_logs_are_read_whole(real_data, path, impressions):
    log = read_log(str(real_data / path), Layout())

    assert log.height == log["clicked"].list.any().sum() == impressions
    assert log["history_length"].median() > 10
    assert log["shuffled"].all()
