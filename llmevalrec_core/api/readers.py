"""Readers who are simulated in this process: what flows/readers.py does with tasks, shards and the store."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from datetime import date
from typing import Any, Self

import polars as pl

from llmevalrec_core.agents.calibration import Calibration
from llmevalrec_core.agents.cast import Role, cast_agent, cast_profiler
from llmevalrec_core.data.catalogue import Catalogue
from llmevalrec_core.data.past import Past
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.data.tables import DAY, clicks_of
from llmevalrec_core.gues.split import without_seen
from llmevalrec_core.gues.versions import Prompts
from llmevalrec_core.llm.door import Door
from llmevalrec_core.llm.failures import check_whole_run
from llmevalrec_core.prompts import load_prompt
from llmevalrec_core.settings.abtest import ABTestSettings
from llmevalrec_core.settings.llm import LLMSettings
from llmevalrec_core.settings.simulate import SimulateSettings
from llmevalrec_core.simulation.checks import check_plan
from llmevalrec_core.simulation.day import answered, click
from llmevalrec_core.simulation.study import Study, read_study, with_personas
from llmevalrec_core.simulation.world import World
from llmevalrec_core.store import open_store
from llmevalrec_core.text.annotate import annotate
from llmevalrec_core.users.memory import remembering
from llmevalrec_core.users.personas import imagine_personas, read_personas
from llmevalrec_core.users.profiles import profiled

type Serve = Callable[[pl.DataFrame, Sequence[pl.DataFrame]], pl.DataFrame]


class LocalReaders:
    def __init__(self, study: Study, settings: SimulateSettings | ABTestSettings) -> None:
        self._door = Door(
            settings.store, LLMSettings.within(settings), expected=settings.questions_about(study.facts())
        )
        self._facts = {"agent": str(settings.agent)}
        self._profiler, self._agent = Role.of_profiler(settings), Role.of_agent(settings)
        if settings.agent == "claude":
            prompt = Prompts(settings.store).chosen(settings.prompt)
            study = without_seen(study, prompt.seen_until) if prompt.seen_until else study
            self._agent, self._facts["prompt"] = self._agent.with_template(prompt.text), prompt.name
        study = self._peopled(study, settings)
        self.world = World(study, Catalogue(annotate(study.articles, settings.embedder, open_store(settings.store))))
        real, signals = self.appraise(study.real, self.world.real_past)
        self.calibration = Calibration.fit(real, signals)
        self.real = real.log.with_columns(probability=real.groups.nest(self.calibration.probabilities(real, signals)))

    @classmethod
    def of(cls, settings: SimulateSettings | ABTestSettings) -> Self:
        study = read_study(settings.inputs, settings.seed, settings.scenario)
        check_plan(study, settings)
        return cls(study, settings)

    def settle(self) -> dict[str, Any]:
        """What the summary says about the agent and its cost. Raises if too many questions failed."""
        check_whole_run(self._door.usage, self._door.settings.max_failures)
        return {**self._facts, "llm": asdict(self._door.usage)}

    def appraise(self, log: pl.DataFrame, past: Past) -> tuple[Slates, pl.DataFrame]:
        profiles = profiled(Slates(log, past.catalogue), cast_profiler(self._profiler, self._door))
        slates = Slates(profiles, past.catalogue)
        return answered(slates, cast_agent(self._agent, past, self._door).appraise(slates))

    def simulate(self, seed: int, serve: Serve | None) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The simulated log, and Claude's grades if it is the agent."""
        study, days, grades = self.world.study, list[pl.DataFrame](), []
        for day in study.facts()["days"]:
            log = study.slates.filter(DAY.eq(date.fromisoformat(day)))
            log = remembering(log, clicks_of(pl.concat(days).filter("remembers"))) if days else log
            slates, signals = self.appraise(serve(log, days) if serve else log, self.world.simulated_past)
            days.append(click(slates, signals, self.calibration, seed))
            grades.append(signals.select("^(grade|place)$"))
        return pl.concat(days), pl.concat(grades)

    def _peopled(self, study: Study, settings: SimulateSettings | ABTestSettings) -> Study:
        if settings.persona_file:
            personas = read_personas(settings.persona_file, settings)
        elif settings.personas == "claude":
            personas = imagine_personas(study.articles, self._door, settings.models.profiler, load_prompt("personas"))
        else:
            return study
        return with_personas(study, personas, settings.embedder, open_store(settings.store), settings.seed)
