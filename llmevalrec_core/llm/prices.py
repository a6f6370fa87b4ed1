"""What tokens cost, by the genai-prices list or by `--prices`."""

import re
from dataclasses import dataclass
from functools import cache
from math import ceil

from llmevalrec_core.errors import InputError
from llmevalrec_core.settings.llm import LLMSettings

TIER = 100_000
"""Some models charge more for a prompt above a multiple of this many tokens."""
BATCH_DISCOUNT = 0.5
FINER_TOKENS = 1.35
"""From version 4.7 on, the same text takes up to this many times the tokens."""
BEDROCK_IDS = {
    "claude-haiku-4-5": "claude-haiku-4-5-20251001-v1:0",
    "claude-sonnet-4-5": "claude-sonnet-4-5-20250929-v1:0",
    "claude-opus-4-5": "claude-opus-4-5-20251101-v1:0",
    "claude-opus-4-6": "claude-opus-4-6-v1",
}
"""Later models go by their plain names."""


@dataclass(frozen=True)
class Rates:
    """Dollars a token."""

    input: float
    output: float
    cache_read: float
    cache_write: float


def cost_of(settings: LLMSettings, model: str, prompt: int, output: int, read: int = 0, written: int = 0) -> float:
    """Dollars for a call. Of its `prompt` tokens, some may be `read` from or `written` to the prompt cache."""
    rates = _rates(model, settings.provider, settings.prices.get(model), prompt // TIER)
    cached = read * rates.cache_read + written * rates.cache_write
    cost = (prompt - read - written) * rates.input + cached + output * rates.output
    return cost * BATCH_DISCOUNT if settings.batch else cost


def check_price(settings: LLMSettings, model: str) -> None:
    """Raises for a model with no known price, which would otherwise slip past `max_cost`."""
    cost_of(settings, model, 0, 0)


def model_id(model: str, provider: str) -> str:
    """Bedrock takes an inference profile. A plain name stands for its global one."""
    if provider != "bedrock" or not model.startswith("claude-"):
        return model
    return "global.anthropic." + BEDROCK_IDS.get(re.sub(r"-\d{8}$", "", model), model)


def count_tokens(text: str, model: str) -> int:
    """An estimate, as the tokenizer is not public: a token for up to five letters, three digits or one sign."""
    count = len(re.findall(r"[A-Za-z]{1,5}|\d{1,3}|[\u0370-\u052f]{1,2}|[^ ]", text))
    return count if re.search(r"claude-3|-4-[0-6](?!\d)", model) else ceil(count * FINER_TOKENS)


@cache
def _rates(model: str, provider: str, given: str | None, tier: int) -> Rates:
    if given:
        read, write = (float(price) / 1e6 for price in given.split("/"))
        return Rates(read, write, read / 10, read * 1.25)
    import genai_prices  # slow to import

    size = tier * TIER + 1000

    def price(**cached: int) -> genai_prices.types.PriceCalculation:
        usage = genai_prices.Usage(input_tokens=size, output_tokens=size, **cached)
        seller = "aws" if provider == "bedrock" else provider
        return genai_prices.calc_price(usage, model_id(model, provider), provider_id=seller)

    try:
        plain, reading, writing = price(), price(cache_read_tokens=size), price(cache_write_tokens=size)
    except LookupError:
        raise InputError(
            f"No price is known for the model {model!r}. If its name is right, add --prices {model}=INPUT/OUTPUT, "
            "in dollars for a million tokens."
        ) from None
    totals = plain.input_price, plain.output_price, reading.input_price, writing.input_price
    return Rates(*(float(total / size) for total in totals))
