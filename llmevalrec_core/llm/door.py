"""Claude, through the anthropic SDK."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from llmevalrec_core.errors import ModelError
from llmevalrec_core.llm.questions import Question, T
from llmevalrec_core.llm.usage import Usage
from llmevalrec_core.settings.llm import LLMSettings

if TYPE_CHECKING:
    from anthropic import AsyncAnthropic


@dataclass
class Door:
    """One task's way to the model. `settings` holds that task's share of the budget and of the calls in flight."""

    store: str
    settings: LLMSettings
    usage: Usage = field(default_factory=Usage)

    def ask(self, questions: Sequence[Question[T]]) -> list[T | None]:
        import anthropic  # slow to import

        async def ask_all() -> list[T | None]:
            slots = asyncio.Semaphore(self.settings.in_flight)
            async with anthropic.AsyncAnthropic(http_client=anthropic.DefaultAioHttpClient()) as client:
                return await asyncio.gather(*(self._ask(client, slots, question) for question in questions))

        try:
            return asyncio.run(ask_all())
        except anthropic.AnthropicError as error:
            raise ModelError(f"Claude cannot be used: {error}") from error

    async def _ask(self, client: "AsyncAnthropic", slots: asyncio.Semaphore, question: Question[T]) -> T | None:
        import genai_prices

        async with slots:
            if self.usage.cost_usd >= self.settings.max_cost:
                raise ModelError("The run has reached --max-cost.")
            message = await client.messages.create(
                model=question.model,
                system=question.system,
                messages=[{"role": "user", "content": question.prompt}],
                max_tokens=question.max_tokens,
                output_config={"format": {"type": "json_schema", "schema": question.schema}},
            )
        read, written = message.usage.input_tokens, message.usage.output_tokens
        tokens = genai_prices.Usage(input_tokens=read, output_tokens=written)
        cost = genai_prices.calc_price(tokens, question.model, provider_id="anthropic").total_price
        self.usage += Usage(calls=1, input_tokens=read, output_tokens=written, cost_usd=float(cost))
        try:
            return question.parse(json.loads("".join(part.text for part in message.content if part.type == "text")))
        except (ValueError, TypeError, LookupError):
            self.usage += Usage(failed=1)
            return None
