"""The checks that a proposal must pass before any reader sees it."""

from collections import Counter
from string import Formatter


def flaw_of(proposal: str, prompt: str, max_length: int) -> str | None:
    """Why `proposal` cannot take the place of `prompt`, if it cannot."""
    try:
        wanted, found = placeholders(prompt), placeholders(proposal)
    except ValueError:
        return "has a stray brace"
    flaws = {
        "loses a placeholder": wanted - found,
        "adds a placeholder": found - wanted,
        "is too long": len(proposal) > max_length,
        "changes nothing": proposal == prompt,
    }
    return next((flaw for flaw, present in flaws.items() if present), None)


def placeholders(template: str) -> Counter[str]:
    """As written, so that `{history!r}` and `{history:>9999}` are not taken for `{history}`."""
    return Counter(
        f"{{{name}{f'!{conversion}' if conversion else ''}{f':{spec}' if spec else ''}}}"
        for _, name, spec, conversion in Formatter().parse(template)
        if name is not None
    )
