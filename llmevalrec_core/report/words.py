"""Figures and verdicts in words, the same on the terminal, in the report and in the Prefect UI."""

import re
from typing import Any

from llmevalrec_core.evaluation.wording import METRIC_NAMES, MISSING, percent, signed, three_places

__all__ = ["METRIC_NAMES", "MISSING", "as_markdown_text", "percent", "remark", "signed", "three_places"]


def remark(comparison: dict[str, Any]) -> str:
    """What goes with a verdict: why it is withheld, or what would settle it."""
    if more := comparison.get("more_impressions"):
        return f"about {more:,} more real impressions would settle it"
    return str(comparison.get("reason", ""))


def as_markdown_text(text: str) -> str:
    """Keeps users' text from being read as Markdown or HTML."""
    return re.sub(r"[\\`*_\[\]<>|#&!~:@]", lambda mark: f"&#{ord(mark[0])};", " ".join(text.split()))
