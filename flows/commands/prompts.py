"""`llmevalrec prompts`"""

from typing import Any, Self

from pydantic import model_validator

from flows.commands import Command
from flows.terminal import stdout, table
from llmevalrec_core.report.words import signed
from llmevalrec_core.settings.base import StoreSettings


class PromptsSettings(StoreSettings):
    show: str | None = None
    """Print the text of this prompt."""
    use: str | None = None
    """Promote this prompt, so that runs use it unless they name another."""
    undo: bool = False
    """Undo the last promotion."""

    @model_validator(mode="after")
    def _asks_one_thing(self) -> Self:
        if sum(map(bool, (self.show, self.use, self.undo))) > 1:
            raise ValueError("Give only one of --show, --use and --undo")
        return self


def run(settings: PromptsSettings) -> dict[str, Any]:
    from llmevalrec_core.gues.versions import Prompts

    prompts = Prompts(settings.store)
    if settings.show:
        return prompts.chosen(settings.show).model_dump(mode="json")
    if settings.use:
        prompts.promote(settings.use)
    if settings.undo:
        prompts.undo()
    versions = [version.model_dump(mode="json") for version in prompts.all()]
    return {"promoted": prompts.promotions().current, "prompts": versions}


def show(summary: dict[str, Any]) -> None:
    if "text" in summary:
        stdout.print(summary["text"], soft_wrap=True)
        return
    listed = table("Prompt", "Parent", "Found", "Held-out gain", "Verdict")
    for version in summary["prompts"]:
        if test := version["test"]:
            loss = version["loss"]
            gain = f"{signed(test['figures'][loss]['difference']['value'])} {loss.upper()}"
            listed.add_row(version["name"], version["parent"], version["created"][:10], gain, test["verdict"])
        else:
            listed.add_row(version["name"])
    stdout.print(listed)
    stdout.print(f"The promoted prompt is {summary['promoted']}.", style="bold")


COMMAND = Command("[--show NAME | --use NAME | --undo]", PromptsSettings, run, show)
