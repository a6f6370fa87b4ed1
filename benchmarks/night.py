"""What does orchestration cost? A whole `simulate` run against a bare SDK loop over the same requests.

The run starts on an empty store, and includes embedding, calibration, verdicts and the report. Imports are outside
both timings. The stand-in has a process of its own. It proves speed, and says nothing of Claude's answers.
"""

import argparse
import asyncio
import importlib
import json
import multiprocessing
import os
import time
from contextlib import contextmanager

import anthropic

from benchmarks.processes import folder_and_server
from flows.server import send_the_rest
from llmevalrec_core.data.sample import Site
from llmevalrec_core.settings.simulate import SimulateSettings
from tests.support.standin import StandIn

LATENCY = 0.5
IN_FLIGHT = 256
LAZY_IMPORTS = ["fastembed", "genai_prices", "sklearn.feature_extraction.text", "sklearn.linear_model"]


def serve(pipe):
    with StandIn(latency=LATENCY) as standin:
        pipe.send(standin.url)
        while pipe.recv():
            pipe.send((standin.requests, standin.most_in_flight))


@contextmanager
def standin_apart():
    """Yields a function that gives the requests so far, and the most that were in flight."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    context.Process(target=serve, args=(theirs,), daemon=True).start()
    os.environ["ANTHROPIC_BASE_URL"] = ours.recv()
    yield lambda: ours.send(True) or ours.recv()
    ours.send(False)


def our_run(folder, users, days):
    from flows.simulate import simulate

    for module in LAZY_IMPORTS:
        importlib.import_module(module)
    for name, data in Site(users=users, days=days).log().files(real_days=1).items():
        (folder / name).write_bytes(data)
    paths = {"news": "news.csv", "clicks": "clicks.csv", "store": "store", "out": "out"}
    settings = SimulateSettings(
        **{name: str(folder / path) for name, path in paths.items()},
        users=users,
        days=days,
        ranker=["random", "similarity"],
        agent="claude",
        grade="all",
        profiler="claude",
        in_flight=IN_FLIGHT,
    )
    return lambda: simulate(settings)


async def bare_loop(requests):
    slots = asyncio.Semaphore(IN_FLIGHT)
    async with anthropic.AsyncAnthropic(http_client=anthropic.DefaultAioHttpClient()) as client:

        async def call(request):
            async with slots:
                return await client.messages.create(**request)

        await asyncio.gather(*map(call, requests))


def task_per_call(requests, folder):
    """The literal design: each call is a Prefect task, with a stored result."""
    from prefect import flow, task
    from prefect.settings import PREFECT_LOCAL_STORAGE_PATH, temporary_settings
    from prefect.task_runners import ThreadPoolTaskRunner

    client = anthropic.Anthropic()

    @task(persist_result=True, result_serializer="json")
    def call(request):
        return client.messages.create(**json.loads(request)).content[0].text

    @flow(task_runner=ThreadPoolTaskRunner(IN_FLIGHT))
    def literal():
        call.map([json.dumps(request) for request in requests]).result()

    with temporary_settings({PREFECT_LOCAL_STORAGE_PATH: folder / "literal"}):
        literal()


def timed(title, work):
    start = time.perf_counter()
    work()
    seconds = time.perf_counter() - start
    print(f"{title:<24}{seconds:7.1f} s", flush=True)
    return round(seconds, 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=1000)
    parser.add_argument("--days", type=int, default=7)
    parser.add_argument("--no-literal", action="store_true", help="Leave out the literal design, which takes minutes.")
    options = parser.parse_args()
    os.environ["PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"] = "CRITICAL"
    with folder_and_server() as folder, standin_apart() as seen:
        seconds = {"ours": timed("LLMEvalRec", our_run(folder, options.users, options.days))}
        requests, most = seen()
        seconds["bare"] = timed("Bare SDK loop", lambda: asyncio.run(bare_loop(requests)))
        if not options.no_literal:
            seconds["literal"] = timed("A task for each call", lambda: task_per_call(requests, folder))
        send_the_rest()
    ratio = round(seconds["ours"] / seconds["bare"], 2)
    print(json.dumps({"calls": len(requests), "most_in_flight": most, "seconds": seconds, "ratio": ratio}))


if __name__ == "__main__":
    main()
