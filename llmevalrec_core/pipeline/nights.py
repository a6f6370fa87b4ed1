"""`nightly` and `backfill`: a row of nights, published in order."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from contextvars import copy_context
from copy import replace
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property
from typing import Self

from llmevalrec_core.errors import InputError
from llmevalrec_core.evaluation.results import CostPlan
from llmevalrec_core.llm.usage import Usage
from llmevalrec_core.nights.closing import close_night, name_assumptions, versions_of
from llmevalrec_core.nights.dataset import with_traffic
from llmevalrec_core.nights.dumps import Arrivals, Dumps, days_between, once_whole, settled
from llmevalrec_core.nights.memory import Memory
from llmevalrec_core.nights.results import BackfillSummary, NightSummary, SkippedNight
from llmevalrec_core.nights.series import Series
from llmevalrec_core.pipeline.inputs import embed_articles
from llmevalrec_core.pipeline.night import Night, NightResult, run_night, simulate_night
from llmevalrec_core.pipeline.outputs import Output, backfill_output, night_output, write_night
from llmevalrec_core.pipeline.runner import Runner
from llmevalrec_core.rankers.scoring import check_source, version_of
from llmevalrec_core.report.outputs import summary_in
from llmevalrec_core.settings.nights import DATE, BackfillSettings, NightlySettings, NightSettings
from llmevalrec_core.store.leases import Check, lease
from llmevalrec_core.store.results import Ref, digest

type Publish = Callable[[Output], object]


def nightly(
    run: Runner, settings: NightlySettings, day: date, publish: Publish
) -> NightSummary | SkippedNight | CostPlan:
    """One day, after any that it has to catch up on."""
    settings = with_traffic(settings, day)
    series = Series(settings)
    if day in settings.skip:
        series.skip(settings.skip)
        return SkippedNight(date=str(day), answer=f"{day} is left out on purpose.")
    # A path may be empty until tonight's dump comes, if old dumps are deleted or if the user says to wait.
    _check_paths(settings, [path for path in settings.awaited if not (settings.wait or series.has_read(path))])
    series.begin(day)
    tonight = _read(run, settings, day, (series.skipped | set(settings.skip)) - {day}, settings.patience)
    with Nights.held(run, settings) as nights:
        due = _missed(nights, settings, tonight)
        if due or nights.unfinished([day], Arrivals(settings)):
            due.append(tonight)
        if settings.dry_run:
            return nights.plan(due)
        nights.run_all(due)
        with nights.alerting(day) as alerts:
            publish(night_output(settings, nights.published(day), alerts))
        return nights.summary(day)


def backfill(run: Runner, settings: BackfillSettings, publish: Publish) -> BackfillSummary | CostPlan:
    """The nights of a range of days, except those that are finished."""
    settings = with_traffic(settings, settings.to)
    _check_paths(settings, settings.awaited)
    with Nights.held(run, settings) as nights:
        arrivals = settled(settings, *days_between(settings.from_, settings.to))
        days = _days(settings, arrivals, nights.series.skipped)
        skipped = nights.series.skipped - set(days)
        due = [Night.read(run, settings, day, skipped) for day in nights.unfinished(days, arrivals)]
        if settings.dry_run:
            return nights.plan(due)
        nights.run_all(due, settings.days_at_once)
        with nights.alerting(days[-1]) as alerts:
            publish(backfill_output(settings, {day: nights.published(day) for day in days}, alerts))
        return BackfillSummary.of({day: nights.summary(day) for day in days})


@dataclass(frozen=True)
class Nights:
    run: Runner
    settings: NightSettings
    series: Series
    check_lease: Check
    summaries: dict[date, NightSummary] = field(default_factory=dict)
    """Of the nights that this run finished, each with what this run paid for it."""

    @classmethod
    @contextmanager
    def held(cls, run: Runner, settings: NightSettings) -> Iterator[Self]:
        """One run at a time has a series. Another waits, and then finds the nights finished."""
        name = Series.name_of(settings)
        turn = lease(
            settings.store, f"nights/{name}", lambda: run.say(f"Waiting for another run of the series {name}.")
        )
        with nullcontext(lambda: None) if settings.dry_run else turn as check_lease:
            series = Series(settings)
            series.skip(settings.skip)
            name_assumptions(series, settings)
            yield cls(run, settings, series, check_lease)

    def unfinished(self, days: Sequence[date], arrivals: Arrivals) -> Sequence[date]:
        """The days from the first that is not finished, since each night's report builds on those before."""
        for place, day in enumerate(days):
            inputs = digest(arrivals.stamp(day), self._rankers)
            if self.settings.again or not self.series.is_finished(day, inputs, summary_in(self.settings.out_of(day))):
                return days[place:]
        return []

    def run_all(self, nights: Sequence[Night], at_once: int = 1) -> None:
        """A night whose readers remember has to wait for those before it, as has one that spends what they leave."""
        running = deque[Future[NightResult]]()
        with ThreadPoolExecutor(at_once) as pool:
            for night in nights:
                is_in_turn = at_once == 1 or night.remembers or self.settings.claude_roles
                while len(running) > (0 if is_in_turn else at_once - 1):
                    self._close(running.popleft().result())
                if is_in_turn:
                    self._close(self._run_one(night, len(nights) - len(self.summaries)))
                else:  # Embedded in order, so that no article is embedded twice.
                    self.run(embed_articles(night.dataset, self.settings.embedder))
                    running.append(pool.submit(copy_context().run, self._run_one, night))
            while running:
                self._close(running.popleft().result())

    def plan(self, nights: Sequence[Night]) -> CostPlan:
        self.run.nights_left = len(nights)
        for night in nights:
            simulate_night(self.run, self.settings, night, self._memory(night))
        return CostPlan(llm=self.run.settle())

    def published(self, day: date) -> NightSummary:
        """Its `llm` is all that the night has cost, in this run and in earlier ones."""
        return NightSummary.model_validate(summary_in(self.settings.out_of(day)))

    def summary(self, day: date) -> NightSummary:
        """Its `llm` is what the night cost in this run."""
        return self.summaries.get(day) or replace(own := self.published(day), llm=own.llm.replayed())

    @contextmanager
    def alerting(self, day: date) -> Iterator[bool]:
        """Yields whether the night's alerts are due. Once the block ends they are raised, for earlier nights too."""
        self.check_lease()
        yield self.series.records[day].owes_alerts
        for record in self.series.before(day + timedelta(1)):
            if record.owes_alerts:
                self.series.save(replace(record, owes_alerts=False))

    def _run_one(self, night: Night, nights_left: int = 1) -> NightResult:
        """The nights of a run share its `max_cost`."""
        with replace(self.run, prefix=f"{night.day}: ", nights_left=nights_left) as run:
            result = run_night(run, self.settings, night, self._memory(night))
        self.run.spent_before = run.claude.budget.spent
        return result

    def _close(self, finished: NightResult) -> None:
        night, series, day = finished.night, self.series, finished.night.day
        summary, record = close_night(
            series, day, finished.result.summary, finished.tallies, finished.windows, self._versions
        )
        earlier = summary_in(self.settings.out_of(day))
        llm = summary.llm + Usage(**earlier["llm"]).paid() if earlier.get("series") == series.name else summary.llm
        self.check_lease()
        write_night(self.settings, replace(summary, llm=llm), finished.result)
        key = series.key(day, digest(night.stamp, self._rankers))
        memory = finished.memory.folder if finished.memory else None
        series.save(replace(record, key=key, dumps=night.daily_stamps, memory=memory, owes_alerts=True))
        self.summaries[day] = summary
        self.run.say(f"{day} is done.")

    def _memory(self, night: Night) -> Ref[Memory] | None:
        return self.series.memory_before(night.day) if night.remembers else None

    @cached_property
    def _rankers(self) -> list[str]:
        return [version_of(spec) for spec in self.settings.other_rankers.rankers]

    @cached_property
    def _versions(self) -> dict[str, str]:
        return versions_of(self.settings)


def _check_paths(settings: NightSettings, awaited: Sequence[str]) -> None:
    """Raises for a mistyped path or ranker, which no later dump could mend."""
    for path in filter(None, [*awaited, settings.clicks]):
        if not Dumps(path).until(date.max):
            raise InputError(f"{path} matches no file{', on any day' if DATE in path else ''}.")
    for spec in settings.other_rankers.rankers:
        check_source(spec)


def _read(run: Runner, settings: NightlySettings, day: date, skipped: set[date], minutes: float = 0) -> Night:
    return once_whole(settings, day, minutes, lambda: Night.read(run, settings, day, skipped), run.say)


def _missed(nights: Nights, settings: NightlySettings, tonight: Night) -> list[Night]:
    """A gap holds tonight up only if its readers would have had something to remember."""
    missed = []
    for day in nights.series.to_catch_up(tonight.day, settings.catch_up, Arrivals(settings)):
        try:
            missed.append(_read(nights.run, settings, day, nights.series.skipped))
            nights.run.say(f"Catching up on {day}.")
        except InputError as error:
            if tonight.remembers and nights.series.lacks(day):
                raise InputError(
                    f"Readers' memory carries over from {day}, which cannot run: {error} "
                    f"Mend that, or leave the day out with --skip {day}."
                ) from error
            nights.run.say(f"Cannot catch up on {day}: {error}")
    return missed


def _days(settings: BackfillSettings, arrivals: Arrivals, skipped: set[date]) -> list[date]:
    """Lists all that is missing at once. A day that an earlier run skipped is taken up if its dumps have come."""
    faults = {day: arrivals.missing(day) for day in days_between(settings.from_, settings.to)}
    if lacking := [day for day in faults if faults[day] and day not in skipped]:
        named = " ".join(map(str, lacking))
        causes = "; ".join(dict.fromkeys(fault for day in lacking for fault in faults[day]))
        raise InputError(f"{causes}. To go on without these days, add --skip {named}")
    if days := [day for day in faults if not faults[day] and day not in settings.skip]:
        return days
    raise InputError("Every day of the range is skipped.")
