import numpy as np
import pytest

from llmevalrec_core.errors import RankerError
from llmevalrec_core.rankers import neural
from llmevalrec_core.rankers.builtin import BUILT_IN
from llmevalrec_core.rankers.contract import check_contract, made_up_slates
from llmevalrec_core.rankers.guard import checked


@pytest.fixture(scope="module")
def slates():
    return made_up_slates()


@pytest.mark.parametrize("name", [name for name in BUILT_IN if name not in neural.NAMES])
def test_built_in_rankers_keep_the_contract(name, slates):
    check_contract(name, slates)


@pytest.mark.parametrize(
    ("ranker", "complaint"),
    [
        (lambda slates: np.random.default_rng().random(len(slates.articles)), "Asked twice"),
        (lambda slates: np.bincount(slates.articles)[slates.articles], "other slates"),
        (lambda slates: slates.groups.place, "order of the candidates"),
        (
            lambda slates: [[len(ids[-1])] * len(own) for ids, own in slates.log["history", "candidates"].rows()],
            "no history",
        ),
        (lambda slates: [int(user[1:]) for user in slates.candidates["user_id"]], "never met"),
        (lambda slates: slates.candidates["clicked"], "NaN"),
        (lambda slates: slates.articles[1:], "479 scores for 480 candidates"),
        (lambda slates: [[1.0]] * len(slates), "1 scores for the 8 candidates of impression"),
        (lambda slates: slates.candidates["title"], "not a sequence of numbers"),
        (lambda slates: None, "NoneType"),
        (lambda slates: 1 / 0, r"ZeroDivisionError: division by zero \(test_contract.py, line"),
    ],
)
def test_a_broken_rule_is_named(ranker, complaint, slates):
    with pytest.raises(RankerError, match=complaint):
        check_contract(ranker, slates)


def test_scores_may_be_flat_or_by_slate(slates):
    flat = slates.articles.astype(float)
    nested = slates.groups.nest(flat)

    for answer in (flat.tolist(), flat[:, None], flat.reshape(len(slates), -1), nested, nested.to_list()):
        assert np.array_equal(checked(answer, slates), flat)
