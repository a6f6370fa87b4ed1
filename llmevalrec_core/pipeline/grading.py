"""Claude as the reader. It grades as much of an embedded simulation as is of use, and as the money covers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain, zip_longest
from typing import Self

import numpy as np
import polars as pl

from llmevalrec_core.agents.spec import AgentSpec
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.data.tables import NO_LABELS, among
from llmevalrec_core.errors import InputError
from llmevalrec_core.evaluation.grading import claude_share, draw, summarize_grading, with_grades
from llmevalrec_core.evaluation.results import Graded
from llmevalrec_core.gues.split import was_seen
from llmevalrec_core.gues.versions import Prompts, Version
from llmevalrec_core.llm.prices import BATCH_DISCOUNT
from llmevalrec_core.llm.questions import Question
from llmevalrec_core.llm.requests import Request
from llmevalrec_core.pipeline.inputs import EnvironmentRef
from llmevalrec_core.pipeline.readers import (
    Agents,
    Calibrated,
    Readers,
    Shard,
    Signals,
    Simulation,
    calibrate,
    joined,
    read_slates,
)
from llmevalrec_core.pipeline.runner import Runner
from llmevalrec_core.pipeline.steps import Context, step
from llmevalrec_core.settings.llm import LLMSettings
from llmevalrec_core.settings.readers import ReaderSettings
from llmevalrec_core.simulation.day import click
from llmevalrec_core.store.results import Ref

FIRST_SIZE = 1000
"""Impressions of each log. The size doubles for as long as grading the rest would be worth it."""
WORTHWHILE = 0.1
"""The share by which that must narrow an interval."""
SMALLEST_SIZE = 50
PLANNED = 0.9
"""The share of the money that is planned for. The rest covers replies that have to be asked for again."""


def grade(run: Runner, simulation: Simulation, settings: ReaderSettings) -> Simulation:
    grader, wanted = Grader.of(run, simulation.readers, simulation.simulated, settings), FIRST_SIZE
    if settings.grade == "all":
        return grader.grade_all(simulation)
    while True:
        size, price = grader.affordable(wanted)
        graded = grader.grade(simulation, size, price)
        # A sample that is smaller than wanted has used up the money or the logs.
        is_last = max(grader.sizes(size)) < wanted or run.is_out_of_money or settings.dry_run
        if is_last or not graded.grading or graded.grading.narrowing < WORTHWHILE:
            return graded
        wanted *= 2


def claude_readers(run: Runner, readers: Readers, settings: ReaderSettings) -> Readers:
    """For a closed loop, in which each day builds on Claude's own clicks, and so it has to read every slate."""
    grader, slates = Grader.of(run, readers, None, settings), readers.environment.dataset.value.slates
    sample = grader.sample(None if settings.grade == "all" else FIRST_SIZE)
    run.claude.failures.expected = settings.claude_roles * (sample.value.real.height + settings.arms * slates.height)
    shards = Shard.split(sample, "real", settings.shard_size)
    real = run(calibrate(readers.environment, run.map([read_slates(shard, grader.agents) for shard in shards])))
    return grader.readers(real, share=1)


@dataclass(frozen=True)
class Sample:
    real: pl.DataFrame
    slates: pl.DataFrame


@dataclass(frozen=True)
class Grader:
    run: Runner
    embedded: Readers
    simulated: Ref[Signals] | None
    agents: Agents
    prompt: Version
    settings: ReaderSettings
    _samples: dict[int | None, Ref[Sample]] = field(default_factory=dict)

    @classmethod
    def of(cls, run: Runner, embedded: Readers, simulated: Ref[Signals] | None, settings: ReaderSettings) -> Self:
        prompt = Prompts(run.settings.store).chosen(settings.prompt)
        specs = AgentSpec.of_profiler(settings), AgentSpec.of_agent(settings, prompt.text)
        return cls(run, embedded, simulated, Agents(embedded.environment, *specs), prompt, settings)

    def sample(self, size: int | None) -> Ref[Sample]:
        if size not in self._samples:
            self._samples[size] = self.run(draw_sample(self.embedded, self.simulated, size, self.prompt.seen_until))
        return self._samples[size]

    def sizes(self, size: int | None) -> list[int]:
        return [self.sample(size).value.real.height, self.sample(size).value.slates.height]

    def price(self, size: int) -> float:
        """Of an impression of that sample, without a batch. Cached replies count as if they were to be paid for."""
        prices = LLMSettings(provider=self.run.llm.provider, prices=self.run.llm.prices)
        total = self.run(price_sample(self.sample(size), self.agents, prices)).load()
        return total / max(sum(self.sizes(size)), 1)

    @property
    def money(self) -> float:
        """To plan for, at the prices of live calls."""
        return PLANNED * self.run.allowance / (BATCH_DISCOUNT if self.run.llm.batch else 1)

    def affordable(self, size: int) -> tuple[int, float]:
        """The largest size up to this that the money covers, and its price. A rerun finds the same size."""
        while True:
            price, sizes = self.price(size), self.sizes(size)
            cost, is_smallest = price * sum(sizes), max(sizes) <= SMALLEST_SIZE
            # Once an earlier night has spent, a verdict from too few grades is better than none.
            if cost <= self.money or (is_smallest and self.run.spent_before):
                return size, price
            if is_smallest:
                raise self._too_little(cost)
            size = max(int(max(sizes) * self.money / cost), SMALLEST_SIZE)

    def grade_all(self, simulation: Simulation) -> Simulation:
        """If the money will not last, an even sample of both logs goes first, as one log's grades alone are no use."""
        price = self.price(FIRST_SIZE)
        if price * sum(self.sizes(None)) > self.money and not self.settings.dry_run:
            self.grade(simulation, int(self.money / price / 2), price)
        return self.grade(simulation, None, price)

    def grade(self, simulation: Simulation, size: int | None, price: float) -> Simulation:
        run, environment, sample = self.run, self.embedded.environment, self.sample(size)
        run.claude.failures.expected = self.settings.claude_roles * (
            sample.value.real.height + sample.value.slates.height
        )
        # In turns, so that both logs have their part if the money runs out after all.
        each = (Shard.split(sample, table, self.settings.shard_size) for table in ("real", "slates"))
        shards = list(filter(None, chain(*zip_longest(*each))))
        read = run.map_within_budget([read_slates(shard, self.agents) for shard in shards])
        real, slates = (
            [own for own, shard in zip(read, shards, strict=True) if shard.table == table]
            for table in ("real", "slates")
        )
        calibrated, logs = (
            run(calibrate(environment, real)),
            (self.embedded.real.value.log, simulation.simulated.value.log),
        )
        share = claude_share(
            Graded(graded=calibrated.value.log.height, of=logs[0].height),
            Graded(graded=sum(own.value.log.height for own in slates), of=int(logs[1]["scored"].sum())),
            is_logged=environment.dataset.value.is_logged,
        )
        readers, seed = self.readers(calibrated, share), run.settings.seed
        simulated = run(click_by_grades(readers, simulation.simulated, slates, share, seed))
        grading = summarize_grading(readers.real.value.log, simulated.value.log, share, price, seed)
        return Simulation(readers, simulated, simulation.server, grading)

    def _too_little(self, cost: float) -> InputError:
        needed = cost / PLANNED * (BATCH_DISCOUNT if self.run.llm.batch else 1)
        return InputError(
            f"--max-cost {self.run.llm.max_cost:g} is too little for Claude to be of any use: the smallest sample "
            f"needs ${needed:.3f}{' a night' * (self.run.nights_left > 1)}. Raise it, or leave out --agent claude."
        )

    def readers(self, graded: Ref[Calibrated], share: float) -> Readers:
        real = self.run(add_real_grades(self.embedded.environment, self.embedded.real, graded, share))
        return Readers(self.agents, real, self.prompt.name)


@step("Draw the impressions for Claude")
def draw_sample(
    _: Context, readers: Readers, simulated: Ref[Signals] | None, size: int | None, seen_until: datetime | None
) -> Sample:
    """Claude is not asked about impressions whose clicks the search for its prompt may have seen."""
    dataset = readers.environment.dataset.value
    real = dataset.real.filter(~was_seen(dataset.real, seen_until))
    slates = (
        simulated.value.log.filter("scored").select(dataset.slates.columns) if simulated else dataset.slates.clear()
    )
    slates = slates.filter(~(was_seen(slates, seen_until) & among(slates, dataset.live)))
    return Sample(draw(real, size), draw(slates, size).with_columns(NO_LABELS))


@dataclass
class PriceList:
    """A model that answers with examples, and notes what each question would have cost."""

    settings: LLMSettings
    dollars: dict[str, float] = field(default_factory=dict)

    def ask[T](self, questions: Sequence[Question[T]]) -> list[T | None]:
        for question in questions:
            request = Request.of(question)
            self.dollars[request.key] = request.planned(self.settings, question.example).cost_usd
        return [question.parse(question.example) for question in questions]


@step("Price the sample")
def price_sample(_: Context, sample: Ref[Sample], agents: Agents, settings: LLMSettings) -> float:
    prices = PriceList(settings)
    agents.signals(prices, sample.value.real, is_real=True)
    agents.signals(prices, sample.value.slates)
    return sum(prices.dollars.values())


@step("Add Claude's grades to the real log")
def add_real_grades(
    _: Context, environment: EnvironmentRef, embedded: Ref[Calibrated], graded: Ref[Calibrated], share: float
) -> Calibrated:
    whole, part = (Signals(own.value.log, own.value.signals) for own in (embedded, graded))
    both = _together(environment, whole, part, share)
    return Calibrated(both.log, graded.value.calibration, both.signals)


@step("Click by Claude's grades")
def click_by_grades(
    _: Context, readers: Readers, embedded: Ref[Signals], shards: list[Ref[Signals]], share: float, seed: int
) -> Signals:
    slates, signals = joined(readers.environment, shards)
    graded = Signals(click(slates, signals, readers.real.value.calibration, seed), signals)
    return _together(readers.environment, embedded.value, graded, share)


def _together(environment: EnvironmentRef, whole: Signals, graded: Signals, share: float) -> Signals:
    """The signals gain `grade` and `place`, which are null where Claude was not asked. Both logs are in one order."""
    pools = Slates(whole.log, environment.value.catalogue).pools.groups
    rows = np.flatnonzero(pools.spread(among(whole.log, graded.log).to_numpy()))
    grades = [
        pl.repeat(None, int(pools.sizes.sum()), dtype=own.dtype, eager=True).scatter(rows, own).alias(own.name)
        for own in graded.signals.select("grade", "place")
    ]
    return Signals(with_grades(whole.log, graded.log, share), pl.DataFrame([*whole.signals, *grades]))
