"""The commands. Each imports what it needs only when it runs, so that `--help` answers at once."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from flows import terminal
from flows.options import read_config
from llmevalrec_core.settings.base import RunSettings, Settings
from llmevalrec_core.settings.dialogues import ConverseSettings, JudgeSettings
from llmevalrec_core.settings.housekeeping import (
    DeploySettings,
    PromptsSettings,
    PruneSettings,
    RunsSettings,
    ServeSettings,
)
from llmevalrec_core.settings.nights import BackfillSettings, NightlySettings, above_dates
from llmevalrec_core.settings.optimize import OptimizeSettings
from llmevalrec_core.settings.rankers import ScoreSettings
from llmevalrec_core.settings.simulate import (
    ABTestSettings,
    DemoSettings,
    InspectSettings,
    SimulateSettings,
    ValidateSettings,
)
from llmevalrec_core.settings.verdicts import GateSettings

if TYPE_CHECKING:
    from llmevalrec_core.evaluation.results import Section


@dataclass(frozen=True)
class Command:
    purpose: str
    usage: str
    settings: type[Settings]
    run: Callable[[Any], Section | dict[str, Any]]
    show: Callable[[Any], None] = terminal.show_summary
    """Prints what `run` returned, for people."""

    @property
    def gives_verdicts(self) -> bool:
        return self.show is terminal.show_summary


def _flow(name: str, check: str | None = None) -> Callable[[RunSettings], Section]:
    """`check` is the pipeline's function that reads the flow's inputs. Bad ones need not wait for a Prefect server."""

    def run(settings: RunSettings) -> Section:
        from flows.server import server_unless_set
        from llmevalrec_core.pipeline.runner import Runner

        with server_unless_set(settings):
            flow: Callable[[RunSettings], Section] = resolve_name(f"flows.{name}:{name}")
            if check:
                resolve_name(f"llmevalrec_core.pipeline.{check}")(Runner(settings), settings)
            return flow(settings)

    return run


def _demo(settings: DemoSettings) -> Section:
    from llmevalrec_core.data.sample import Site
    from llmevalrec_core.store import open_store

    site = Site(users=1500, impressions_per_day=1000, seed=settings.seed).log()
    folder = f"{settings.out}/made-up-sample"
    production = site.ranker("production", 1.5)
    rankers = {"production": production, "challenger": production + site.ranker("challenger", 1)}
    for name, data in site.displayed_by(production, 0.5, slots=4).files(real_days=3, **rankers).items():
        open_store(folder).put(name, data)
    return (_flow("simulate") if "PREFECT_API_URL" in os.environ or settings.dask else _simulate_here)(
        SimulateSettings(
            **dict(settings),
            news=f"{folder}/news.csv",
            clicks=f"{folder}/clicks.csv",
            impressions=f"{folder}/impressions.csv",
            ranker=[*(f"{name}={folder}/{name}.csv" for name in rankers), "similarity", "popularity", "random"],
            note="The site, its headlines, its readers and its real clicks are all made up.",
        )
    )


def _simulate_here(settings: SimulateSettings) -> Section:
    """Without Prefect, whose temporary server would be half of the demo's time."""
    from llmevalrec_core.pipeline.outputs import output_of
    from llmevalrec_core.pipeline.runner import threaded_runner
    from llmevalrec_core.pipeline.schedules import placed
    from llmevalrec_core.pipeline.simulate import SimulationResult, simulate

    with threaded_runner(settings) as run, terminal.stderr.status("Simulating"):
        if not isinstance(result := simulate(run, settings, objects={}), SimulationResult):
            return result
    output_of("simulate", placed(settings), result).write()
    return result.summary


def _inspect(settings: InspectSettings) -> dict[str, Any]:
    from llmevalrec_core.simulation.inspection import inspect_inputs

    return inspect_inputs(settings)


def _score(settings: ScoreSettings) -> Section:
    from llmevalrec_core.pipeline.score import score

    summary = score(settings)
    if settings.out:
        from llmevalrec_core.report.outputs import report_file, write_out

        write_out(settings.out, summary, report_file(summary))
    return summary


def _prompts(settings: PromptsSettings) -> dict[str, Any]:
    from llmevalrec_core.gues.versions import Prompts

    prompts = Prompts(settings.store)
    if settings.show:
        return prompts.chosen(settings.show).model_dump(mode="json")
    if settings.use:
        prompts.promote(settings.use)
    if settings.undo:
        prompts.undo()
    return {"promoted": prompts.promotions().current, "prompts": [own.model_dump(mode="json") for own in prompts.all()]}


def _deploy(settings: DeploySettings) -> dict[str, Any]:
    from deployments.register import register

    return register(settings, read_config(settings.config, all_settings()) if settings.config else {})


def _serve(settings: ServeSettings) -> dict[str, Any]:
    from llmevalrec_core.report.serving import report_server

    with report_server(above_dates(settings.out), settings.host, settings.port) as server:
        terminal.stderr.print(f"Serving the reports in {settings.out} at http://{settings.host}:{settings.port}/")
        server.serve_forever()
    return {}


def _runs(settings: RunsSettings) -> dict[str, Any]:
    from llmevalrec_core.store.housekeeping import past_runs

    def row(manifest: dict[str, Any]) -> dict[str, Any]:
        summary = manifest["summary"]
        parts = list(summary["days"].values()) if manifest["command"] == "backfill" else [summary]
        return {
            "finished": manifest["finished"],
            "command": manifest["command"],
            "cost_usd": sum(part.get("llm", {}).get("cost_usd", 0) for part in parts),
            "out": manifest["settings"]["out"],
            "answer": parts[-1].get("answer", ""),
        }

    return {"runs": [row(manifest) for manifest in past_runs(settings.store, settings.last)]}


def _prune(settings: PruneSettings) -> dict[str, Any]:
    from llmevalrec_core.store.housekeeping import prune

    return {"dry_run": settings.dry_run, "removed": prune(settings)}


LOGS = "--news P [--clicks P] [--impressions P]"
COMMANDS = {
    "demo": Command("Run `simulate` on a made-up sample, with no key and no server.", "", DemoSettings, _demo),
    "inspect": Command(
        "Say what is read from the inputs of `simulate`, and what is wrong with them.",
        f"{LOGS} [--ranker R...]",
        InspectSettings,
        _inspect,
        terminal.show_inputs,
    ),
    "simulate": Command(
        "Simulate readers, and say which rankers beat the first.",
        f"{LOGS} --ranker R...",
        SimulateSettings,
        _flow("simulate", "inputs:checked_dataset"),
    ),
    "score": Command(
        "Measure prediction files on a labelled log. Nothing is simulated.",
        "--clicks P --ranker NAME=FILE...",
        ScoreSettings,
        _score,
    ),
    "validate": Command(
        "Hide the later labels of a log, simulate them, and compare.",
        "--news P --clicks P --split DATE [--labels N]",
        ValidateSettings,
        _flow("validate", "inputs:checked_hidden_dataset"),
    ),
    "abtest": Command(
        "Simulate an A/B test, in which each ranker serves its own slates.",
        "--news P [--clicks P] --ranker R...",
        ABTestSettings,
        _flow("abtest", "inputs:checked_dataset"),
    ),
    "optimize": Command(
        "Learn the Claude agent's prompt from real clicks, by Guided Episodic Search.",
        "--news P --clicks P --agent claude",
        OptimizeSettings,
        _flow("optimize", "optimize:checked_cases"),
    ),
    "prompts": Command(
        "List the Claude agent's prompts, promote one, or undo a promotion.",
        "[--show NAME | --use NAME | --undo]",
        PromptsSettings,
        _prompts,
        terminal.show_prompts,
    ),
    "nightly": Command(
        "Simulate one day from daily dumps, and add it to the cumulative verdict. Paths may hold {date}.",
        f"[--date DATE] {LOGS} --ranker R...",
        NightlySettings,
        _flow("nightly"),
    ),
    "backfill": Command(
        "Run `nightly` for a range of days, both ends included.",
        f"--from DATE --to DATE {LOGS} --ranker R...",
        BackfillSettings,
        _flow("backfill"),
    ),
    "deploy": Command(
        "Register a deployment of each flow with the server at PREFECT_API_URL.",
        "[--config FILE]",
        DeploySettings,
        _deploy,
        terminal.show_deployments,
    ),
    "serve": Command("Serve the reports in --out to a browser, until Ctrl-C.", "", ServeSettings, _serve, print),
    "runs": Command("List the runs that have finished in a store.", "", RunsSettings, _runs, terminal.show_runs),
    "prune": Command(
        "Remove old cached results. Paid replies and readers' memory go only if named.",
        "--older-than DAYS",
        PruneSettings,
        _prune,
        terminal.show_pruned,
    ),
    "converse": Command(
        "Have a simulated seeker talk with recommenders, and write the dialogues for `judge`.",
        "--openings P [--system S...]",
        ConverseSettings,
        _flow("converse", "dialogues:checked_openings"),
    ),
    "judge": Command(
        "Have Claude score dialogues with recommenders, and say which systems beat the first.",
        "--dialogues P",
        JudgeSettings,
        _flow("judge", "dialogues:checked_dialogues"),
    ),
}


def all_settings() -> list[type[Settings]]:
    return [GateSettings, *(command.settings for command in COMMANDS.values())]
