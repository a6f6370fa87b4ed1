import polars as pl

from llmevalrec_core.settings.llm import LLMSettings
from llmevalrec_core.store.results import Result, forget, stored


@stored
def answer(store, *, said, llm=None, keep=True):
    return Result({"said": pl.DataFrame({"said": [said]})}, keep=keep)


@stored
def derive(store, ref):
    return Result(facts={"said": ref.table("said").item()})


def said(store, **how):
    return derive(str(store), answer(str(store), **how)).facts["said"]


def test_nothing_derived_from_a_dry_run_is_served_again(tmp_path):
    assert said(tmp_path, said="example", llm=LLMSettings(dry_run=True)) == "example"
    assert said(tmp_path, said="half cached", llm=LLMSettings(dry_run=True)) == "half cached"
    assert said(tmp_path, said="real", llm=LLMSettings()) == "real"
    assert said(tmp_path, said="not computed", llm=LLMSettings()) == "real"


def test_a_result_that_is_not_to_be_kept_is_computed_again(tmp_path):
    assert said(tmp_path, said="fault", keep=False) == "fault"
    assert said(tmp_path, said="fine") == "fine"


def test_what_was_derived_from_a_forgotten_result_is_not_taken_for_its_successor(tmp_path):
    assert said(tmp_path, said="first", llm=LLMSettings()) == "first"
    forget(answer(str(tmp_path), said="not computed"))

    assert said(tmp_path, said="second", llm=LLMSettings()) == "second"
