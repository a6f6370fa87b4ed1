"""Giving synthetic readers the interests of personas."""

from dataclasses import asdict

from llmevalrec_core.llm.door import Door
from llmevalrec_core.settings.inputs import Layout
from llmevalrec_core.settings.llm import LLMSettings
from llmevalrec_core.simulation.dataset import with_personas
from llmevalrec_core.store import open_store
from llmevalrec_core.store.results import Ref, Result
from llmevalrec_core.users.synthetic import imagine_personas, read_personas
from tasks.loading import load_dataset
from tasks.step import step


@step("Read the personas")
def store_personas(store: str, path: str, layout: Layout, content: str) -> Result:
    return Result({"personas": read_personas(path, layout)})


@step("Have Claude write personas")
def write_personas(store: str, dataset: Ref, model: str, prompt: str, *, llm: LLMSettings) -> Result:
    door = Door(store, llm)
    personas = imagine_personas(load_dataset(dataset).articles, door, model, prompt)
    return Result({"personas": personas}, {"llm": asdict(door.usage)})


@step("Give readers their personas")
def deal_personas(store: str, dataset: Ref, personas: Ref, embedder: str, seed: int) -> Result:
    dealt = with_personas(load_dataset(dataset), personas.table("personas"), embedder, open_store(store), seed)
    return Result(dealt.tables(), dealt.facts())
