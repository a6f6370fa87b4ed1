"""`llmevalrec demo`"""

from typing import Any

from flows.commands import Command
from flows.terminal import show_rankers
from llmevalrec_core.settings.base import RunSettings
from llmevalrec_core.settings.readers import ReaderSettings
from llmevalrec_core.settings.simulate import SimulateSettings


class DemoSettings(ReaderSettings, RunSettings):
    pass


def run(settings: DemoSettings) -> dict[str, Any]:
    from flows.simulate import simulate
    from llmevalrec_core.data.sample import Site
    from llmevalrec_core.store import open_store

    sample, folder = Site(seed=settings.seed).log(), f"{settings.out}/made-up-sample"
    rankers = {"production": sample.ranker("production", 3.0), "challenger": sample.ranker("challenger", 0.8)}
    for name, data in sample.files(real_days=3, **rankers).items():
        open_store(folder).put(name, data)
    return simulate(
        SimulateSettings(
            **dict(settings),
            news=f"{folder}/news.csv",
            clicks=f"{folder}/clicks.csv",
            impressions=f"{folder}/impressions.csv",
            ranker=[
                *(f"{name}={folder}/{name}.csv" for name in rankers),
                "similarity",
                "popularity",
                "random",
            ],
            note="The site, its headlines, its readers and its real clicks are all made up.",
        )
    ).model_dump()


COMMAND = Command("", DemoSettings, run, show_rankers)
