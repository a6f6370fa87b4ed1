import json
import re

import numpy as np
import polars as pl
import pytest

from llmevalrec_core.data.export import mind_files
from llmevalrec_core.data.logs import read_clicks
from llmevalrec_core.data.predictions import read_predictions
from llmevalrec_core.errors import InputError
from llmevalrec_core.settings.inputs import Layout

LOG = pl.DataFrame({"impression_id": ["1", "2"], "candidates": [["a", "b"], ["b", "c"]]})


@pytest.fixture
def scores(tmp_path):
    def scores(content, whole=True):
        (tmp_path / "file").write_text(content)
        return read_predictions(str(tmp_path / "file"), Layout()).scores(LOG, whole=whole)

    return scores


@pytest.mark.parametrize(
    "content",
    [
        "2 [1,2]\n9 [1]\n1 [2,1]\n",
        "1 [2.0, 1.0]\n2 [1 2]\n",
        "impression_id,article_id,score\n2,c,-2\n2,b,-1\n1,b,-1\n1,a,-2\n",
        "Score;Article ID;Impression ID\n-2,0;c;2\n-1,0;b;2\n-1,0;b;1\n-2,0;a;1\n",
    ],
)
def test_scores_are_matched_by_id(scores, content):
    assert scores(content).tolist() == [-2, -1, -1, -2]


def test_the_real_log_may_be_covered_in_part(scores):
    np.testing.assert_array_equal(scores("2 [1,2]\n", whole=False), [np.nan, np.nan, -1, -2])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("1 [2,1]\n", "misses 1 of 2 impressions.* impression 2"),
        ("1 [2,1]\n2 [1,2,3]\n", "row 2: 3 ranks for the 2 candidates"),
        ("1 [2,1]\n1 [1,2]\n", "row 2: impression id 1 is repeated"),
        ("1 [0,1]\n2 [1,0]\n", "row 1: the brackets hold no ranks"),
        ("1 [0.9,2.5]\n2 [1,2]\n", "row 1: the brackets hold no ranks"),
        ("1 [2,1]\n2 [502,501]\n", "row 2: the brackets hold no ranks"),
        ("1 [nan,1]\n2 [1,2]\n", "row 1: a rank is not a number"),
        ("impression_id,article_id,score\n1,a,NaN\n", "row 2: score is empty, or not a finite"),
        ("impression_id,article_id,score\n1,a,1\n1,a,2\n", "row 3: a second score"),
        ("impression_id;article_id;score\n1;a;1,234\n", "row 2: score 1,234 is ambiguous"),
    ],
)
def test_bad_predictions_are_refused(scores, content, cause):
    with pytest.raises(InputError, match=cause):
        scores(content)


def test_newsreclib_can_read_the_export_and_its_scores_find_their_articles(sample, tmp_path):
    files = {name: data.decode() for name, data in mind_files(sample.site.articles, sample.log).items()}
    news = {row[0]: row for row in (line.split("\t") for line in files["dev/news.tsv"].splitlines())}
    vectors = {line.split("\t")[0] for line in files["dev/entity_embedding.vec"].splitlines()}
    entities = {entity["WikidataId"] for row in news.values() for entity in json.loads(row[6])}
    assert entities
    assert entities <= vectors
    scored = {}
    for _, user, _, history, shown in (line.split("\t") for line in files["dev/behaviors.tsv"].splitlines()):
        assert re.fullmatch(r"U[1-9]\d{0,17}( N[1-9]\d{0,17}){1,50}", f"{user} {history}")
        articles = [item.split("-")[0] for item in shown.split()]
        scored.setdefault(user, {}).update({article: len(news[article][3]) for article in articles})
    (tmp_path / "scores.json").write_text(json.dumps(scored))
    (tmp_path / "dev.tsv").write_text(files["dev/behaviors.tsv"])
    file, dev = (
        read_predictions(str(tmp_path / "scores.json"), Layout()),
        read_clicks(str(tmp_path / "dev.tsv"), Layout()),
    )

    own = sample.log.join(dev, on="impression_id", how="semi", maintain_order="left")
    titles = own["candidates"].explode().replace_strict(*sample.site.articles["article_id", "title"])
    assert file.scores(own, whole=True).tolist() == titles.str.len_chars().to_list()
    assert file.scores(dev, whole=True).sum() == titles.str.len_chars().sum()
