"""The one test that reaches Claude. It costs less than a cent: LLMEVALREC_TEST_KEY=sk-ant-... pytest THIS_FILE"""

import os

import pytest

from llmevalrec_core.agents.spec import AgentSpec, make_agent, make_profiler
from llmevalrec_core.data.article_stats import ArticleStats, ClickCounts
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.llm.model import Claude
from llmevalrec_core.settings.readers import ReaderSettings
from llmevalrec_core.users.profiles import profiled

pytestmark = pytest.mark.skipif("LLMEVALREC_TEST_KEY" not in os.environ, reason="LLMEVALREC_TEST_KEY holds no API key")


@pytest.mark.parametrize("batch", [False, True], ids=["live", "batch"])
def test_claude_profiles_readers_and_grades_their_slates(sample, catalogue, tmp_path, monkeypatch, batch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", os.environ["LLMEVALREC_TEST_KEY"])
    monkeypatch.setenv("ANTHROPIC_BASE_URL", os.environ.get("LLMEVALREC_TEST_URL", "https://api.anthropic.com"))
    settings = ReaderSettings(agent="claude", batch=batch, max_cost=0.05)
    model, clicks = Claude(str(tmp_path), settings).model(), ClickCounts(sample.log, catalogue)

    log = profiled(Slates(sample.log.head(10), catalogue), make_profiler(AgentSpec.of_profiler(settings), model))
    agent = make_agent(AgentSpec.of_agent(settings), ArticleStats(catalogue, sample.log, clicks, clicks), model)
    grades = agent.signals(Slates(log, catalogue))["grade"]

    assert not grades.has_nulls()
    assert grades.n_unique() > 1
    model.claude.close()
    assert model.claude.budget.paid.cost_usd > 0
