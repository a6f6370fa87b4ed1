"""Readers who are simulated in this process: what flows/readers.py does with tasks, shards and the store."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from datetime import date
from typing import Any, Self

import polars as pl

from llmevalrec_core.agents.calibration import Calibration
from llmevalrec_core.agents.spec import AgentSpec, make_agent, make_profiler
from llmevalrec_core.data.article_stats import ArticleStats
from llmevalrec_core.data.catalogue import Catalogue
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.data.tables import DAY, clicks_of
from llmevalrec_core.gues.split import without_seen
from llmevalrec_core.gues.versions import Prompts
from llmevalrec_core.llm.door import Door
from llmevalrec_core.llm.failures import check_whole_run
from llmevalrec_core.prompts import load_prompt
from llmevalrec_core.settings.llm import LLMSettings
from llmevalrec_core.settings.simulate import ABTestSettings, SimulateSettings
from llmevalrec_core.simulation.dataset import Dataset, read_dataset, with_personas
from llmevalrec_core.simulation.day import answered, click
from llmevalrec_core.simulation.environment import Environment
from llmevalrec_core.simulation.inspection import check_plan
from llmevalrec_core.store import open_store
from llmevalrec_core.text.annotate import annotate
from llmevalrec_core.users.memory import remembering
from llmevalrec_core.users.profiles import profiled
from llmevalrec_core.users.synthetic import imagine_personas, read_personas

type Serve = Callable[[pl.DataFrame, Sequence[pl.DataFrame]], pl.DataFrame]


class LocalReaders:
    def __init__(self, dataset: Dataset, settings: SimulateSettings | ABTestSettings) -> None:
        self._door = Door(
            settings.store, LLMSettings.within(settings), expected=settings.questions_about(dataset.facts())
        )
        self._facts = {"agent": str(settings.agent)}
        self._profiler, self._agent = AgentSpec.of_profiler(settings), AgentSpec.of_agent(settings)
        if settings.agent == "claude":
            prompt = Prompts(settings.store).chosen(settings.prompt)
            dataset = without_seen(dataset, prompt.seen_until) if prompt.seen_until else dataset
            self._agent, self._facts["prompt"] = self._agent.with_template(prompt.text), prompt.name
        dataset = self._peopled(dataset, settings)
        self.environment = Environment(
            dataset, Catalogue(annotate(dataset.articles, settings.embedder, open_store(settings.store)))
        )
        real, signals = self.signals(dataset.real, self.environment.real_stats)
        self.calibration = Calibration.fit(real, signals)
        self.real = real.log.with_columns(probability=real.groups.nest(self.calibration.probabilities(real, signals)))

    @classmethod
    def of(cls, settings: SimulateSettings | ABTestSettings) -> Self:
        dataset = read_dataset(settings.inputs, settings.seed, settings.scenario)
        check_plan(dataset, settings)
        return cls(dataset, settings)

    def settle(self) -> dict[str, Any]:
        """What the summary says about the agent and its cost. Raises if too many questions failed."""
        check_whole_run(self._door.usage, self._door.settings.max_failures)
        return {**self._facts, "llm": asdict(self._door.usage)}

    def signals(self, log: pl.DataFrame, stats: ArticleStats) -> tuple[Slates, pl.DataFrame]:
        profiles = profiled(Slates(log, stats.catalogue), make_profiler(self._profiler, self._door))
        slates = Slates(profiles, stats.catalogue)
        return answered(slates, make_agent(self._agent, stats, self._door).signals(slates))

    def simulate(self, seed: int, serve: Serve | None) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The simulated log, and Claude's grades if it is the agent."""
        dataset, days, grades = self.environment.dataset, list[pl.DataFrame](), []
        for day in dataset.facts()["days"]:
            log = dataset.slates.filter(DAY.eq(date.fromisoformat(day)))
            log = remembering(log, clicks_of(pl.concat(days).filter("remembers"))) if days else log
            slates, signals = self.signals(serve(log, days) if serve else log, self.environment.simulated_stats)
            days.append(click(slates, signals, self.calibration, seed))
            grades.append(signals.select("^(grade|place)$"))
        return pl.concat(days), pl.concat(grades)

    def _peopled(self, dataset: Dataset, settings: SimulateSettings | ABTestSettings) -> Dataset:
        if settings.persona_file:
            personas = read_personas(settings.persona_file, settings)
        elif settings.personas == "claude":
            personas = imagine_personas(dataset.articles, self._door, settings.models.profiler, load_prompt("personas"))
        else:
            return dataset
        return with_personas(dataset, personas, settings.embedder, open_store(settings.store), settings.seed)
