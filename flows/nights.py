"""The part of a flow that plays a row of nights, and publishes them in order."""

import json
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from contextvars import copy_context
from dataclasses import asdict, dataclass, field
from datetime import date
from functools import cached_property
from typing import Any, Self

from prefect import get_run_logger

from flows.night import Played, play_night, simulate_night
from flows.stages import Stages
from flows.terminal import stderr
from llmevalrec_core.evaluation.results import SimulationSummary
from llmevalrec_core.llm.usage import Usage
from llmevalrec_core.nights.closing import close_night, versions_of
from llmevalrec_core.nights.dumps import Arrivals
from llmevalrec_core.nights.series import Series
from llmevalrec_core.rankers.scoring import version_of
from llmevalrec_core.report.outputs import check_out
from llmevalrec_core.settings.llm import LLMSettings
from llmevalrec_core.settings.nights import NightSettings
from llmevalrec_core.store import open_store
from llmevalrec_core.store.leases import lease
from llmevalrec_core.store.results import Ref, digest
from tasks.inputs import set_scene
from tasks.mornings import report_night
from tasks.nights import Night


def say(line: str) -> None:
    """On the terminal, and in the run's log."""
    stderr.print(line, style="dim", soft_wrap=True)
    get_run_logger().info(line)


@dataclass(frozen=True)
class Nights:
    settings: NightSettings
    series: Series
    summaries: dict[date, dict[str, Any]] = field(default_factory=dict)
    """Of the nights that this run has played."""

    @classmethod
    @contextmanager
    def held(cls, settings: NightSettings) -> Iterator[Self]:
        """One run at a time has a series. Another waits, and then finds the nights finished."""
        check_out(settings.out, [settings.news, settings.clicks, settings.impressions])
        name = Series.name_of(settings)
        turn = lease(settings.store, f"nights/{name}", lambda: say(f"Waiting for another run of the series {name}."))
        with nullcontext() if settings.dry_run else turn:
            series = Series(settings)
            series.skip(settings.skip)
            yield cls(settings, series)

    def unfinished(self, days: Sequence[date], arrivals: Arrivals) -> Sequence[date]:
        """The days from the first that is not finished, since each night's report builds on those before."""
        for place, day in enumerate(days):
            inputs = digest(arrivals.stamp(day), self._rankers)
            if self.settings.again or not self.series.is_finished(day, inputs, self._published(day)):
                return days[place:]
        return []

    def play(self, night: Night) -> None:
        """The nights of a run share its `max_cost`."""
        spent = sum(summary["llm"]["cost_usd"] for summary in self.summaries.values())
        self._publish(play_night(self.settings, night, self._memory(night), spent))

    def play_side_by_side(self, nights: Sequence[Night], at_once: int) -> None:
        """A night whose readers remember has to wait for those before it, as has one that spends what they leave."""
        running = deque[Future[Played]]()
        with ThreadPoolExecutor(at_once) as pool:
            for night in nights:
                is_in_turn = night.remembers or self.settings.claude_roles
                while len(running) > (0 if is_in_turn else at_once - 1):
                    self._publish(running.popleft().result())
                if is_in_turn:
                    self.play(night)
                    continue
                # In order, for a vector's last digit depends on the batch that it is computed in.
                set_scene(self.settings.store, night.dataset, self.settings.embedder)
                running.append(pool.submit(copy_context().run, play_night, self.settings, night, None, 0))
            while running:
                self._publish(running.popleft().result())

    def rehearse(self, nights: Sequence[Night]) -> dict[str, Any]:
        """A dry run's summary."""
        stages = Stages(self.settings.store, LLMSettings.within(self.settings))
        for night in nights:
            simulate_night(self.settings, night, self._memory(night), stages)
        return {"llm": asdict(stages.usage)}

    def summary(self, day: date) -> dict[str, Any]:
        if day in self.summaries:
            return self.summaries[day]
        summary = self._published(day)
        return summary | {"llm": asdict(Usage(**summary["llm"]).replayed())}

    def _publish(self, played: Played) -> None:
        night, series = played.night, self.series
        alone = SimulationSummary(**played.summary)
        closed, record = close_night(series, night.day, alone, played.tallies.facts, self._versions)
        summary = closed.model_dump()
        report_night(self.settings.out_of(night.day), summary, played.simulation)
        key = series.key(night.day, digest(night.stamp, self._rankers))
        series.save(record.model_copy(update={"key": key, "dumps": night.daily_stamps, "memory": played.memory}))
        self.summaries[night.day] = summary
        say(f"{night.day} is done.")

    def _memory(self, night: Night) -> Ref | None:
        return self.series.memory_before(night.day) if night.remembers else None

    def _published(self, day: date) -> dict[str, Any]:
        return dict(json.loads(open_store(self.settings.out_of(day)).get("summary.json") or b"{}"))

    @cached_property
    def _rankers(self) -> list[str]:
        return [version_of(spec) for spec in self.settings.other_rankers.rankers]

    @cached_property
    def _versions(self) -> dict[str, str]:
        return versions_of(self.settings.rankers)
