"""What a deployment's parameters must not be. Each rule is a JSON schema that matches the bad values."""

import re
from collections.abc import Mapping
from typing import Any, Literal, TypedDict

from llmevalrec_core.errors import InputError
from llmevalrec_core.settings.rankers import HIDDEN


class Rule(TypedDict):
    description: str
    type: Literal["string"]
    pattern: str


SECRET = Rule(
    description="Whoever opens the UI could read an address with a password or a query. "
    "Put the token in the worker's LLMEVALREC_HEADER_<NAME>.",
    type="string",
    pattern=r"://[^/]*:[^/]*@|[hH][tT][tT][pP][sS]?://[\s\S]*[@?#]",
)
TEMPORARY_FOLDER = Rule(
    description="Runs work in a temporary folder, and a relative path would be deleted with it. "
    "Give s3://... or an absolute path.",
    type="string",
    pattern=r"^(?!\s*(s3://|/|~))",
)


def no_shared_disk(mounted: str | None) -> Rule:
    """For a pool that starts a container or a machine for each run."""
    return Rule(
        description="The runs of this pool share no disk, so a local path would be lost. "
        "Give s3://..., or an absolute path inside a volume that was deployed as the working folder.",
        type="string",
        pattern=rf"^(?!\s*(s3://{f'|{re.escape(mounted.rstrip("/"))}/' if mounted else ''}))",
    )


def check(fields: Mapping[str, Any], rule: Rule) -> None:
    if names := _breaking(fields, rule):
        raise InputError(f"{names[0]}: {rule['description']}")


def without_secrets(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {**fields, **dict.fromkeys(_breaking(fields, SECRET), HIDDEN)}


def _breaking(fields: Mapping[str, Any], rule: Rule) -> list[str]:
    texts = {name: value if isinstance(value, list) else [value] for name, value in fields.items() if name != "note"}
    return [name for name in texts if any(re.search(rule["pattern"], str(text)) for text in texts[name])]
