import numpy as np
import polars as pl
import pytest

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
        ("1 [nan,1]\n2 [1,2]\n", "row 1: a rank is not a number"),
        ("impression_id,article_id,score\n1,a,NaN\n", "row 2: score is empty, or not a finite"),
        ("impression_id,article_id,score\n1,a,1\n1,a,2\n", "row 3: a second score"),
        ("impression_id;article_id;score\n1;a;1,234\n", "row 2: score 1,234 is ambiguous"),
    ],
)
def test_bad_predictions_are_refused(scores, content, cause):
    with pytest.raises(InputError, match=cause):
        scores(content)
