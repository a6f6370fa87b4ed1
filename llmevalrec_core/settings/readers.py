"""Who plays the readers."""

from typing import Literal

from pydantic import Field

from llmevalrec_core.settings.llm import LLMSettings

AgentName = Literal["embedded", "claude", "similarity", "random"]
ProfilerName = Literal["embedded", "claude"]

DEFAULT_EMBEDDER = "Xenova/all-MiniLM-L6-v2"


class ReaderSettings(LLMSettings):
    agent: AgentName = "embedded"
    """Who plays the readers. `embedded` needs no key; `similarity` and `random` are baselines."""
    profiler: ProfilerName | None = None
    """Who writes the readers' profiles. By default Claude does when it is the agent."""
    embedder: str = DEFAULT_EMBEDDER
    """Sentence embedding model: one that fastembed lists, or a Hugging Face name with onnx/model.onnx."""
    shard_size: int = Field(250, ge=1)
    """Users in a task. Results do not depend on it."""

    @property
    def profiled_by(self) -> ProfilerName:
        return self.profiler or ("claude" if self.agent == "claude" else "embedded")
